"""One sample's way through the guard."""

import math

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.parts import Learnt, Matrix, Padded, Scratch, Vector
from quatlearn._core.simd import LANES, fma, lane, load, load_four, padded_zeros, splat, store, store_four, total
from quatlearn._core.structs import call
from quatlearn.learners.base import FilterStage, Learner, apply, copy_rows
from quatlearn.learners.guard.gate import OUTLIER, TRACKING, Gate
from quatlearn.learners.guard.hold import REVIEW, STARVED, Hold
from quatlearn.learners.guard.means import Means
from quatlearn.learners.guard.symmetry import Symmetry
from quatlearn.stream.delay_line import DelayLine, put_quaternion, quaternion_in
from quatlearn.stream.level import WARM_UP, follow

HUGE = 1e280  # a power whose sums could overflow: the sample is treated as missing
LOUD = 100.0  # a regressor with this many times the usual energy is an outlier
RESOLUTION = 1e-24  # a power this small beside the others is rounding


class Guard(FilterStage):
    learner: Learner
    symmetry: Symmetry
    means: Means
    gate: Gate
    hold: Hold
    initial_weights: Padded[Matrix]
    seen: Learnt[int]  # usable samples
    count: Learnt[int]  # those learnt from since the last fresh start
    levels: Learnt[Vector]  # of each input channel
    peaks: Learnt[Vector]
    regressor: Scratch[Vector]  # centred, like the target
    target: Scratch[Vector]

    def __init__(
        self,
        line: DelayLine,
        width: int,
        leakage: float,
        learner: Learner,
        symmetry: Symmetry,
        means: Means,
        gate: Gate,
    ) -> None:
        super().__init__(line, width, leakage)
        self.learner, self.symmetry, self.means, self.gate, self.hold = learner, symmetry, means, gate, Hold(learner)
        self.initial_weights = padded_zeros(*learner.weights.shape)
        self.initial_weights[...] = self.hold.weights[...] = learner.weights
        self.levels, self.peaks = np.zeros(line.lags.channels), np.zeros(line.lags.channels)
        self.regressor, self.target = padded_zeros(len(line.mask)), padded_zeros(len(learner.weights))

    def weights_in_use(self) -> Array:
        return self.hold.weights

    def centre(self, row: int) -> tuple[float, float]:
        """Fill in the regressor and the target. Returns the raw energy of the one and the centred of the other."""
        line, means, shift = self.line, self.means, splat(-1.0 * self.means.is_on)
        start, energy, power = line.lags.start(self.port.now + row), splat(0.0), splat(0.0)
        for slot in range(0, len(self.regressor), LANES):
            raw = load(line.lags.values, start + slot) * load(line.mask, slot)
            energy = fma(raw, raw, energy)
            store(self.regressor, slot, fma(shift, load(means.regressor, slot), raw))
        for first in range(0, len(self.target), 4):
            goal = quaternion_in(self.port.targets, row, first // 4, self.width)
            deviation = fma(shift, load_four(means.target, first), goal)
            store_four(self.target, first, deviation)
            power = fma(deviation, deviation, power)
        return total(energy), total(power) / 2

    def distrust(self, first: int) -> None:
        """A channel is far louder than ever. Unless its weights have shown their worth, do not amplify them."""
        weights, gate, tied, contribution = self.hold.weights, self.gate, len(self.symmetry.signs), 0.0
        for row in weights:
            for start in range(first, len(self.regressor), len(self.levels)):
                for slot in range(start, start + tied):
                    contribution += row[slot] ** 2 * self.peaks[first]
        useless = not self.hold.is_on and gate.error_power > 0.9 * gate.target_power
        if useless or contribution < 0.5 * gate.error_power:
            self.hold.begin()
            for start in range(first, len(self.regressor), len(self.levels)):
                weights[:, start : start + tied] = 0.0

    def follow_levels(self) -> None:
        is_young, powers, inverse_levels = self.count <= WARM_UP, splat(0.0), self.learner.lesson.inverse_levels
        for first in range(0, len(self.levels), 4):
            mean, z = load_four(self.means.regressor, first), load_four(self.regressor, first)
            powers = powers + fma(mean, mean, z * z if is_young else load_four(self.levels, first))
        floor = max(RESOLUTION * total(powers) / 2, 1e-290)
        for first in range(0, len(self.levels), 4):
            z, level = load_four(self.regressor, first), load_four(self.levels, first)
            power = self.symmetry.pool(z * z)
            for c in range(0, 4, len(self.symmetry.signs)):
                if not is_young and lane(power, c) > OUTLIER * self.peaks[first + c]:
                    self.distrust(first + c)
            level = max(follow(level, power, power if is_young else OUTLIER * level, self.count, TRACKING), floor)
            store_four(self.levels, first, level)
            store_four(self.peaks, first, level if is_young else max(load_four(self.peaks, first), level))
            for slot in range(first, len(inverse_levels), len(self.levels)):
                store_four(inverse_levels, slot, 1.0 / level)

    def emit(self, row: int) -> float:
        """Write the output, and return its squared error."""
        port, squares = self.port, splat(0.0)
        for first in range(0, len(self.target), 4):
            y = splat(math.nan) if self.line.is_incomplete[row] else apply(self.hold.weights, first, self.regressor)
            error = load_four(self.target, first) - y
            y = fma(splat(1.0 * self.means.is_on), load_four(self.means.target, first), y)
            squares = fma(error, error, squares)
            put_quaternion(port.outputs, row, first // 4, self.width, y)
            goal = quaternion_in(port.targets, row, first // 4, self.width)
            put_quaternion(port.errors, row, first // 4, self.width, goal - y)
        return total(squares) / 2

    def pose(self, unit: int) -> float:
        """Make the lesson the sample times a unit, and return the learner's squared error on it."""
        lesson, squares = self.learner.lesson, splat(0.0)
        for slot in range(0, len(self.regressor), LANES):
            z = load(self.regressor, slot)
            store(lesson.regressor, slot, self.symmetry.turn(z, unit) if unit else z)
        for first in range(0, len(self.target), 4):
            goal = load_four(self.target, first)
            error = (self.symmetry.turn(goal, unit) if unit else goal) - apply(
                self.learner.weights, first, lesson.regressor
            )
            store_four(lesson.error, first, error)
            squares = fma(error, error, squares)
        lesson.is_copy = unit > 0
        return total(squares) / 2

    def learn(self, shown_loss: float, target_power: float) -> None:
        lesson, gate, hold, size = self.learner.lesson, self.gate, self.hold, len(self.regressor)
        energy, loss = splat(0.0), self.pose(0)
        for slot in range(0, size, LANES):
            z = load(self.regressor, slot)
            energy = fma(z * z, load(lesson.inverse_levels, slot), energy)
        lesson.loudness, lesson.count = total(energy), self.count
        if lesson.loudness > LOUD * size:
            weight = size / lesson.loudness
            if loss * weight > gate.error_power > 0:
                weight = gate.error_power / loss
        else:
            weight = gate.weigh(loss, target_power, self.count)
            if hold.is_on and weight > 1 / OUTLIER:
                hold.compare(loss, shown_loss)
        if self.means.seeks_offset and not self.means.is_on:
            self.means.watch(self.regressor, self.target, self.count, weight)
        lesson.weight = self.means.follow(self.regressor, self.target, max(weight, 1 / HUGE))
        lesson.unexplained = min(gate.error_power / gate.target_power, 1.0) if gate.target_power > 0 else 0.0
        for unit in range(len(self.symmetry.signs)):
            if unit:
                self.pose(unit)
            call(self.learner, 1)
        if self.keep < 1:
            self.leak(self.learner.weights)
        if self.count == 1:
            for slot in range(size):
                hold.best_information[slot] = -STARVED * self.learner.prior[slot]

    def review(self) -> None:
        if self.hold.review():  # a louder input will now meet distrust
            for channel in range(len(self.levels)):
                self.peaks[channel] = self.levels[channel]
        if self.means.seeks_offset and not self.means.is_on:
            self.means.review()
            if self.means.is_on and self.count == REVIEW:  # the offset was there all along, and misled the start
                self.count, self.means.weight, self.hold.is_on = 0, 0.0, False
                copy_rows(self.initial_weights, self.learner.weights)
                self.hold.best_information[:] = 0.0

    def record(self, row: int) -> None:
        trace, means = self.trace[self.port.now + row - self.trace_start], self.means
        copy_rows(self.hold.weights, trace)
        for first in range(0, len(self.target), 4):
            offset = load_four(means.target, first) - apply(self.hold.weights, first, means.regressor)
            for c in range(4):
                trace[first + c, len(self.regressor)] = means.is_on * lane(offset, c)

    def run(self, n: int) -> None:
        for row in range(n):
            energy, target_power = self.centre(row)
            # Silence teaches nothing, so nothing is forgotten for it either.
            usable = not self.line.is_incomplete[row] and 0 < energy < HUGE and target_power < HUGE
            self.seen += usable
            # Beside an offset, the zeros that the line starts with are outliers.
            usable &= not self.means.is_on or self.seen >= self.line.taps
            sets_means = usable and self.means.is_on and not self.means.weight
            if usable and not sets_means:
                self.count += 1
                self.follow_levels()
            shown_loss = self.emit(row)
            if sets_means:
                self.means.follow(self.regressor, self.target, 1.0)
            elif usable:
                self.learn(shown_loss, target_power)
                if self.count % REVIEW == 0:
                    self.review()
                if not self.hold.is_on:
                    copy_rows(self.learner.weights, self.hold.weights)
            if len(self.trace):
                self.record(row)
