"""The compiled loop of Jahanchahi's rule (27). Each pass applies one update and makes the next output."""

import math
from typing import Any

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined, kernel
from quatlearn._core.simd import (
    LANES,
    all_within,
    fma,
    four_totals,
    lane,
    load,
    load_four,
    prefetch,
    splat,
    store,
    store_four,
    swap,
    total,
)
from quatlearn.filters.delay_line import (
    BATCH,
    DONE,
    copy_weights,
    has_infinity,
    move_on,
    padding_mask,
    put,
    take_in,
    target_of,
)

SPOILT, ENERGY = 0, 1  # `tally`: the delay line's count, then each target channel's energy so far

# A stable rule keeps |y|^2 below a few times the target's energy so far, since mu |x|^2 < 8/3 and
# |w|^2 <= |w(0)|^2 + mu sum |d|^2. Far above that, it has diverged.
RUNAWAY = 1e4


@inlined
def _real_pass(w: Array, line: Array, old: int, new: int, size: int, e: Any) -> Any:
    """Wide iQLMS is real LMS on the four rows of a matrix. `e` is already multiplied by the step."""
    e0, e1, e2, e3 = splat(lane(e, 0)), splat(lane(e, 1)), splat(lane(e, 2)), splat(lane(e, 3))
    y0 = y1 = y2 = y3 = splat(0.0)
    mask = padding_mask(w.shape[1], size)
    for slot in range(0, w.shape[1], LANES):
        before, now, mask = load(line, old + slot) * mask, load(line, new + slot), splat(1.0)
        w0, w1 = fma(e0, before, load(w, (0, slot))), fma(e1, before, load(w, (1, slot)))
        w2, w3 = fma(e2, before, load(w, (2, slot))), fma(e3, before, load(w, (3, slot)))
        store(w, (0, slot), w0)
        store(w, (1, slot), w1)
        store(w, (2, slot), w2)
        store(w, (3, slot), w3)
        y0, y1, y2, y3 = fma(w0, now, y0), fma(w1, now, y1), fma(w2, now, y2), fma(w3, now, y3)
    return four_totals(y0, y1, y2, y3)


@inlined
def _quaternion_pass(w: Array, line: Array, old: int, new: int, size: int, e: Any, rule: Array) -> Any:
    """Component c of any product sums terms p[a] q[a XOR c]; `rule` holds their coefficients."""
    y0 = y1 = y2 = y3 = splat(0.0)
    for m in range(len(w)):
        e0, e1 = splat(lane(e, 0)) * load(rule, (m, 0, 0)), splat(lane(e, 1)) * load(rule, (m, 1, 0))
        e2, e3 = splat(lane(e, 2)) * load(rule, (m, 2, 0)), splat(lane(e, 3)) * load(rule, (m, 3, 0))
        s0 = s1 = s2 = s3 = splat(0.0)
        mask = padding_mask(w.shape[1], size)
        for slot in range(0, w.shape[1], LANES):
            before, now, mask = load(line, old + slot) * mask, load(line, new + slot), splat(1.0)
            weight = fma(e1, swap(before, 1), fma(e0, before, load(w, (m, slot))))
            weight = weight + fma(e3, swap(before, 3), e2 * swap(before, 2))
            store(w, (m, slot), weight)
            s0, s1 = fma(weight, now, s0), fma(weight, swap(now, 1), s1)
            s2, s3 = fma(weight, swap(now, 2), s2), fma(weight, swap(now, 3), s3)
        y0, y1 = fma(s0, load(rule, (m, 4, 0)), y0), fma(s1, load(rule, (m, 5, 0)), y1)
        y2, y3 = fma(s2, load(rule, (m, 6, 0)), y2), fma(s3, load(rule, (m, 7, 0)), y3)
    return four_totals(y0, y1, y2, y3)


@kernel
def run_lms(
    x: Array,
    d: Array,
    output: Array,
    error: Array,
    trace: Array,
    line: Array,
    missing: Array,
    tally: Array,
    weights: Array,
    rule: Array,
    taps: int,
    step: float,
    keep: float,
) -> int:
    """Returns DONE, or the row at which infinity or a runaway output stopped it. An empty `rule` means real LMS."""
    channels, window = 4 * x.shape[1], weights.shape[2]
    size = channels * taps
    batch = 1 if len(trace) else BATCH
    for start in range(0, len(x), batch):
        count = min(batch, len(x) - start)
        if has_infinity(x[start : start + count]) or has_infinity(d[start : start + count]):
            return start
        spoilt = take_in(x[start : start + count], line, window, taps, tally[SPOILT], missing)
        for sensor in range(len(weights)):
            w, energy, pending = weights[sensor], load_four(tally, ENERGY + 4 * sensor), splat(0.0)
            harmless = splat(RUNAWAY * total(energy) / (2 * LANES))
            for t in range(count + 1):  # the last pass only applies the last update
                old, new = max(t - 1, 0) * channels, t * channels
                if len(rule):
                    y = _quaternion_pass(w, line, old, new, size, pending, rule)
                else:
                    y = _real_pass(w, line, old, new, size, pending)
                if t == count:
                    break
                prefetch(x, (start + t + BATCH, 0, 0))
                prefetch(d, (start + t + BATCH, sensor, 0))
                goal = target_of(d, start + t, sensor)
                if missing[t]:
                    y = splat(math.nan)
                pending = fma(y, splat(-step), goal * splat(step))
                put(output, start + t, sensor, y)
                put(error, start + t, sensor, goal - y)
                if not all_within(fma(y, y, goal - goal), harmless):  # NaN, or an output that needs a closer look
                    if missing[t] or math.isnan(total(goal - goal)):
                        pending = splat(0.0)
                        continue
                    if not total(y * y) <= RUNAWAY * total(fma(goal, goal, energy)):
                        return start + t
                energy = fma(goal, goal, energy)
                if keep < 1:
                    for row in range(len(w)):
                        for slot in range(0, window, LANES):
                            store(w, (row, slot), load(w, (row, slot)) * splat(keep))
            store_four(tally, ENERGY + 4 * sensor, energy)
        tally[SPOILT] = spoilt
        move_on(line, window, channels, count)
        if len(trace):
            copy_weights(weights, trace[start])
    return DONE
