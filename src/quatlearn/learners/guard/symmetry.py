"""Tied weights for a learner of a free matrix: it is taught each sample's symmetric copies as well."""

from typing import Any

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.parts import Matrix, Part
from quatlearn._core.simd import LANES, load, swap


class Symmetry(Part):
    signs: Matrix  # for each unit that the weights commute with, the signs of a sample times that unit

    def __init__(self, signs: Array) -> None:
        self.signs = np.tile(signs.astype(float), LANES // 4)

    def turn(self, q: Any, unit: int) -> Any:
        """q times a unit other than 1, which moves component c XOR unit to c."""
        return (swap(q, 1) if unit == 1 else swap(q, 2) if unit == 2 else swap(q, 3)) * load(self.signs, (unit, 0))

    def pool(self, powers: Any) -> Any:
        """The mean over the components that are tied together."""
        if len(self.signs) > 1:
            powers = (powers + swap(powers, 1)) * 0.5
        if len(self.signs) > 2:
            powers = (powers + swap(powers, 2)) * 0.5
        return powers
