"""Burg's lattice: a one-step predictor that continues a tone, lets noise die away, and cannot blow up."""

import numpy as np

from quatlearn._core.parts import Learnt, Matrix, Part, Working
from quatlearn.stream.level import TINY


class Lattices(Part):
    """One for each channel. Each array is (channels, order)."""

    forgetting: float
    products: Learnt[Matrix]  # twice the product of each stage's forward and backward errors
    energies: Learnt[Matrix]  # the sum of their squares
    backward: Working[Matrix]

    def __init__(self, channels: int, order: int, forgetting: float) -> None:
        self.forgetting = forgetting
        self.products, self.energies, self.backward = np.zeros((3, channels, order))

    def reflection(self, channel: int, stage: int) -> float:
        return self.products[channel, stage] / (self.energies[channel, stage] + TINY)

    def predict(self, channel: int) -> float:
        value = 0.0
        for stage in range(self.backward.shape[1]):
            value += self.reflection(channel, stage) * self.backward[channel, stage]
        return value

    def push(self, channel: int, value: float, learn: bool) -> None:
        forward = backward = value
        for stage in range(self.backward.shape[1]):
            at, earlier = (channel, stage), self.backward[channel, stage]
            if learn:
                self.products[at] = self.forgetting * self.products[at] + 2 * forward * earlier + TINY
                self.energies[at] = self.forgetting * self.energies[at] + forward**2 + earlier**2 + 2 * TINY
            reflection, self.backward[at] = self.reflection(channel, stage), backward
            forward, backward = forward - reflection * earlier, earlier - reflection * forward
