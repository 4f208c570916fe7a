"""Feedforward quaternion networks, trained as in Xu 2017."""

from quatlearn.networks.mlp import QuaternionMLP

__all__ = ["QuaternionMLP"]
