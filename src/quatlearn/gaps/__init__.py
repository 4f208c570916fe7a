"""Filling the gaps in a recording, from both sides."""

from quatlearn.gaps.filling import Filled, fill, fill_table

__all__ = ["Filled", "fill", "fill_table"]
