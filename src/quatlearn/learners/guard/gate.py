"""Outliers in the error are weighted down to the size of an ordinary sample."""

import math

from quatlearn._core.parts import Learnt, Part
from quatlearn.stream.level import WARM_UP, ceiling_of, follow

OUTLIER = 900.0  # a power this many times the usual one: 30 standard deviations
TRACKING = 0.01  # running levels span about 100 samples


class Gate(Part):
    huber: float  # squared; infinite for none
    error_power: Learnt[float]
    target_power: Learnt[float]

    def __init__(self, huber: float | None) -> None:
        self.huber = math.inf if huber is None else huber**2

    def weigh(self, loss: float, target_power: float, count: int) -> float:
        """How much a sample with this squared error counts."""
        usual, weight = self.error_power, 1.0
        if count > WARM_UP and usual > 0:
            if loss > OUTLIER * usual:
                weight = usual / loss
            elif loss > self.huber * usual:
                weight = math.sqrt(self.huber * usual / loss)
        # Under the Huber weight the level of the error is itself robust.
        self.error_power = follow(usual, loss, ceiling_of(usual, count, min(OUTLIER, 4 * self.huber)), count, TRACKING)
        ceiling = ceiling_of(self.target_power, count, OUTLIER)
        self.target_power = follow(self.target_power, target_power, ceiling, count, TRACKING)
        return weight
