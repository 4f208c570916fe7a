"""Jahanchahi's rule (27), exactly and with no guard. Each pass applies one update and makes the next output."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.parts import Cube, Learnt, Matrix, Padded, Vector
from quatlearn._core.simd import (
    LANES,
    all_within,
    fma,
    four_totals,
    lane,
    load,
    load_four,
    padded_zeros,
    prefetch,
    splat,
    store,
    store_four,
    swap,
    total,
)
from quatlearn.algebra import INVOLUTION_SIGNS, UNITS, multiply
from quatlearn.learners.base import FilterStage, copy_rows
from quatlearn.stream.delay_line import DelayLine, put_quaternion, quaternion_in

# A stable rule keeps |y|^2 below a few times the target's energy so far, since mu |x|^2 < 8/3 and
# |w|^2 <= |w(0)|^2 + mu sum |d|^2. Far above that, it has diverged.
RUNAWAY = 1e4
_LOOK_AHEAD = 256  # rows, for fetching the caller's arrays into the cache


def _rule_table(coefficients: Sequence[float], involutions: int) -> Array:
    """For each involution, the factors of e[a] x[a XOR c] in the update, then of w[a] x[a XOR c] in y."""
    alpha, beta, gamma, delta = coefficients
    a, c = np.indices((4, 4))
    b = a ^ c
    signs = multiply(UNITS[a], UNITS[b])[a, c, c] * INVOLUTION_SIGNS[:involutions, b]
    factors = np.array([[alpha, -beta], [gamma, -delta]])[np.sign(c), np.sign(b)]  # (27)
    table = padded_zeros(involutions, 8, LANES)
    table[...] = np.tile(np.concatenate([signs * factors, signs.swapaxes(1, 2)], axis=1), LANES // 4)
    return table


def has_real_form(coefficients: Sequence[float], involutions: int) -> bool:
    """Wide iQLMS is real LMS on a matrix: its four involutions add up to one step of 4 alpha mu, which is 3 mu."""
    return involutions == 4 and len(set(coefficients)) == 1


class LmsRule(FilterStage):
    step: float
    rows: int  # of weights for each target sensor: its four components in real form, and otherwise the involutions
    rule: Cube  # empty in real form
    weights: Learnt[Padded[Matrix]]
    energy: Learnt[Vector]  # of each component of the target, so far

    def __init__(
        self,
        line: DelayLine,
        sensors: int,
        width: int,
        step: float,
        coefficients: Sequence[float],
        involutions: int,
        leakage: float,
    ) -> None:
        super().__init__(line, width, leakage)
        is_real = has_real_form(coefficients, involutions)
        self.step, self.rows = step * (4 * coefficients[0] if is_real else 1), involutions
        self.rule = np.zeros((0, 0, 0)) if is_real else _rule_table(coefficients, involutions)
        self.weights, self.energy = padded_zeros(sensors * involutions, len(line.mask)), np.zeros(4 * sensors)

    def weights_in_use(self) -> Array:
        return self.weights

    def real_pass(self, w: Array, old: int, new: int, e: Any) -> Any:
        """`old` and `new` are where the last regressor and this one start. `e` is already multiplied by the step."""
        line, mask = self.line.lags.values, self.line.mask
        e0, e1, e2, e3 = splat(lane(e, 0)), splat(lane(e, 1)), splat(lane(e, 2)), splat(lane(e, 3))
        y0 = y1 = y2 = y3 = splat(0.0)
        for slot in range(0, w.shape[1], LANES):
            before, now = load(line, old + slot) * load(mask, slot), load(line, new + slot)
            w0, w1 = fma(e0, before, load(w, (0, slot))), fma(e1, before, load(w, (1, slot)))
            w2, w3 = fma(e2, before, load(w, (2, slot))), fma(e3, before, load(w, (3, slot)))
            store(w, (0, slot), w0)
            store(w, (1, slot), w1)
            store(w, (2, slot), w2)
            store(w, (3, slot), w3)
            y0, y1, y2, y3 = fma(w0, now, y0), fma(w1, now, y1), fma(w2, now, y2), fma(w3, now, y3)
        return four_totals(y0, y1, y2, y3)

    def quaternion_pass(self, w: Array, old: int, new: int, e: Any) -> Any:
        """Component c of any product sums terms p[a] q[a XOR c]; `rule` holds their coefficients."""
        line, mask, rule = self.line.lags.values, self.line.mask, self.rule
        y0 = y1 = y2 = y3 = splat(0.0)
        for m in range(len(w)):
            e0, e1 = lane(e, 0) * load(rule, (m, 0, 0)), lane(e, 1) * load(rule, (m, 1, 0))
            e2, e3 = lane(e, 2) * load(rule, (m, 2, 0)), lane(e, 3) * load(rule, (m, 3, 0))
            s0 = s1 = s2 = s3 = splat(0.0)
            for slot in range(0, w.shape[1], LANES):
                before, now = load(line, old + slot) * load(mask, slot), load(line, new + slot)
                weight = fma(e1, swap(before, 1), fma(e0, before, load(w, (m, slot))))
                weight = weight + fma(e3, swap(before, 3), e2 * swap(before, 2))
                store(w, (m, slot), weight)
                s0, s1 = fma(weight, now, s0), fma(weight, swap(now, 1), s1)
                s2, s3 = fma(weight, swap(now, 2), s2), fma(weight, swap(now, 3), s3)
            y0, y1 = fma(s0, load(rule, (m, 4, 0)), y0), fma(s1, load(rule, (m, 5, 0)), y1)
            y2, y3 = fma(s2, load(rule, (m, 6, 0)), y2), fma(s3, load(rule, (m, 7, 0)), y3)
        return four_totals(y0, y1, y2, y3)

    def adapt(self, sensor: int, first: int, end: int) -> None:
        """One target sensor over these rows of the block."""
        port, line, step, width, now = self.port, self.line, self.step, self.width, self.port.now
        w = self.weights[sensor * self.rows : (sensor + 1) * self.rows]
        energy, pending, new = load_four(self.energy, 4 * sensor), splat(0.0), line.lags.start(now + first)
        harmless = splat(RUNAWAY * total(energy) / (2 * LANES))
        for row in range(first, end + 1):  # the last pass only applies the last update
            old, new = new, line.lags.start(now + row)
            y = self.quaternion_pass(w, old, new, pending) if len(self.rule) else self.real_pass(w, old, new, pending)
            if row == end:
                break
            prefetch(port.inputs, (row + _LOOK_AHEAD, 0))
            prefetch(port.targets, (row + _LOOK_AHEAD, width * sensor))
            goal = quaternion_in(port.targets, row, sensor, width)
            if line.is_incomplete[row]:
                y = splat(math.nan)
            pending = fma(y, splat(-step), goal * step)
            put_quaternion(port.outputs, row, sensor, width, y)
            put_quaternion(port.errors, row, sensor, width, goal - y)
            if not all_within(fma(y, y, goal - goal), harmless):  # NaN, or an output that needs a closer look
                if line.is_incomplete[row] or math.isnan(total(goal - goal)):
                    pending = splat(0.0)
                    continue
                if not total(y * y) <= RUNAWAY * total(fma(goal, goal, energy)):
                    port.fail(row)
                    return
            energy = fma(goal, goal, energy)
            if self.keep < 1:
                self.leak(w)
        store_four(self.energy, 4 * sensor, energy)

    def run(self, n: int) -> None:
        batch = 1 if len(self.trace) else n
        for first in range(0, n, batch):
            for sensor in range(len(self.energy) // 4):
                self.adapt(sensor, first, first + batch)
            if len(self.trace):
                copy_rows(self.weights, self.trace[self.port.now + first - self.trace_start])
