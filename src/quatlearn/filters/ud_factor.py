"""The covariance of RLS as P = U D U', which rounding cannot make indefinite. `factor` holds U's columns."""

import math
from typing import Any

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined, kernel
from quatlearn._core.simd import LANES, fma, fold, lane, load, splat, store, swap
from quatlearn.filters import guard
from quatlearn.filters.guard import BEST_INFORMATION, DIAGONAL, GAIN, INVERSE_LEVEL, PULL, SHARE

PRIOR = 1e-3  # RLS starts as if it had seen this much of a sample
_HAS_BIT = np.array([[float(at & bit > 0) for at in range(LANES)] for bit in (1, 2, 4)])


@kernel
def start(slots: Array, factor: Array, size: int) -> None:
    """P from the first sample. A channel that is zero in it borrows the quietest other's level."""
    window = slots.shape[1]
    factor[:] = 0.0
    loudest, quietest = math.inf, 0.0  # as inverse levels
    for slot in range(window - size, window):
        loudest = min(loudest, slots[INVERSE_LEVEL, slot])
    for slot in range(window - size, window):
        if slots[INVERSE_LEVEL, slot] * guard.RESOLUTION < 1e-4 * loudest:
            quietest = max(quietest, slots[INVERSE_LEVEL, slot])
    for slot in range(window - size, window):
        factor[slot, slot], slots[DIAGONAL, slot] = 1.0, min(slots[INVERSE_LEVEL, slot], quietest) / PRIOR
        slots[BEST_INFORMATION, slot] = -guard.STARVED / slots[DIAGONAL, slot]


@inlined
def forget(settings: Any, status: Any, slots: Array, size: int) -> None:
    """Inflate P, but not past what keeps the weights plausible and the arithmetic sound."""
    window, unexplained = slots.shape[1], 0.0
    if status.count > 4 * size and status.target_power > 0:  # before that P is large for want of data
        unexplained = min(status.error_power / status.target_power, 1.0)
    ceiling, growth = splat(1 / (0.1 * unexplained + 1e-7)), splat(1 / settings.forgetting)
    for slot in range(0, window, LANES):
        old = load(slots, (DIAGONAL, slot))
        limit = max(old, ceiling * load(slots, (INVERSE_LEVEL, slot)))
        store(slots, (DIAGONAL, slot), min(old * growth, limit))


@inlined
def _project(factor: Array, first: int, slots: Array, row: int) -> Any:
    """The products of the regressor with eight columns of U."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
    for slot in range(0, first + LANES, LANES):
        z = load(slots, (row, slot))
        s0, s1 = fma(load(factor, (first, slot)), z, s0), fma(load(factor, (first + 1, slot)), z, s1)
        s2, s3 = fma(load(factor, (first + 2, slot)), z, s2), fma(load(factor, (first + 3, slot)), z, s3)
        s4, s5 = fma(load(factor, (first + 4, slot)), z, s4), fma(load(factor, (first + 5, slot)), z, s5)
        s6, s7 = fma(load(factor, (first + 6, slot)), z, s6), fma(load(factor, (first + 7, slot)), z, s7)
    return fold(fold(fold(s0, s1, 1), fold(s2, s3, 1), 2), fold(fold(s4, s5, 1), fold(s6, s7, 1), 2), 4)


@inlined
def _sums_before(terms: Any) -> tuple[Any, Any]:
    """In each lane the sum of the lanes before it; and the sum of all, in every lane."""
    before, sums = load(_HAS_BIT, (0, 0)) * swap(terms, 1), terms + swap(terms, 1)
    before, sums = fma(load(_HAS_BIT, (1, 0)), swap(sums, 2), before), sums + swap(sums, 2)
    return fma(load(_HAS_BIT, (2, 0)), swap(sums, 4), before), sums + swap(sums, 4)


@inlined
def measure(slots: Array, row: int, factor: Array, weight: float) -> float:
    """Bierman's update for the regressor in `row`, eight columns at a time. The gain is GAIN times the result."""
    variance = splat(1 / weight)
    for first in range(0, len(factor), LANES):
        projected, diagonal = _project(factor, first, slots, row), load(slots, (DIAGONAL, first))
        share = diagonal * projected
        earlier, added = _sums_before(share * projected)
        before, variance = variance + earlier, variance + added
        store(slots, (SHARE, first), share)
        store(slots, (PULL, first), (splat(0.0) - projected) / before)
        store(slots, (DIAGONAL, first), diagonal * (before / fma(share, projected, before)))
        store(slots, (GAIN, first), splat(0.0))
    for first in range(0, len(factor), LANES):
        pulls, shares = load(slots, (PULL, first)), load(slots, (SHARE, first))
        for slot in range(0, first + LANES, LANES):
            gain = load(slots, (GAIN, slot))
            for column in range(LANES):
                old = load(factor, (first + column, slot))
                store(factor, (first + column, slot), fma(splat(lane(pulls, column)), gain, old))
                gain = fma(splat(lane(shares, column)), old, gain)
            store(slots, (GAIN, slot), gain)
    return 1 / lane(variance, 0)
