"""The intercept, kept as the means of the regressor and the target."""

from quatlearn._core.checks import Array
from quatlearn._core.parts import Learnt, Part, Vector
from quatlearn._core.simd import LANES, fma, load, padded_zeros, splat, store

OFFSET = 4.0  # a mean of this many standard deviations switches the intercept on
OFFSET_RATE = 0.001


class Means(Part):
    forgetting: float
    seeks_offset: bool
    is_on: Learnt[bool]
    weight: Learnt[float]  # of the samples behind the means
    regressor: Learnt[Vector]
    target: Learnt[Vector]
    averages: Learnt[Vector]  # of each input channel and then each target channel, over about 1,000 samples
    variances: Learnt[Vector]

    def __init__(self, size: int, inputs: int, outputs: int, forgetting: float, intercept: bool | str) -> None:
        self.forgetting, self.seeks_offset, self.is_on = forgetting, intercept == "auto", intercept is True
        self.regressor, self.target = padded_zeros(size), padded_zeros(outputs)
        self.averages, self.variances = padded_zeros(inputs + outputs), padded_zeros(inputs + outputs)

    def follow(self, regressor: Array, target: Array, weight: float) -> float:
        """Welford's update. Returns the weight that makes the centred sample exact in least squares."""
        earlier = self.forgetting * self.weight
        self.weight = earlier + weight
        rate = weight / self.weight
        for means, values in ((self.regressor, regressor), (self.target, target)):
            for slot in range(0, len(means), LANES):
                mean = load(means, slot)
                store(means, slot, fma(splat(rate), fma(splat(self.is_on - 1.0), mean, load(values, slot)), mean))
        return earlier * rate if self.is_on else weight

    def watch(self, regressor: Array, target: Array, count: int, weight: float) -> None:
        rate, inputs = weight * max(1 / count, OFFSET_RATE), len(self.averages) - len(target)
        for channel in range(len(self.averages)):
            deviation = (regressor[channel] if channel < inputs else target[channel - inputs]) - self.averages[channel]
            self.averages[channel] += rate * deviation
            self.variances[channel] = (1 - rate) * (self.variances[channel] + rate * deviation**2)

    def review(self) -> None:
        for channel in range(len(self.averages)):
            self.is_on |= self.averages[channel] ** 2 > OFFSET**2 * self.variances[channel]
