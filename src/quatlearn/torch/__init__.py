"""Quaternion layers, exact derivatives and Levenberg-Marquardt training for PyTorch."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError('quatlearn.torch needs the torch extra; in the checkout, run: pip install ".[torch]"')

from quatlearn.torch.calculus import derivative, gradient, jacobians, multiply
from quatlearn.torch.layers import QuaternionLinear, to_module
from quatlearn.torch.training import fit

__all__ = ["QuaternionLinear", "derivative", "fit", "gradient", "jacobians", "multiply", "to_module"]
