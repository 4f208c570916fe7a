"""The compiled loop of Jahanchahi's rule (27). Each pass applies one update and makes the next output."""

import math

from quatlearn._checks import Array
from quatlearn._compile import inlined, kernel
from quatlearn._simd import LANES, fma, load, splat, store, swap, total
from quatlearn.filters.delay_line import (
    BATCH,
    DONE,
    copy_weights,
    move_on,
    padding_mask,
    put,
    refuses,
    take_in,
    target_of,
)

Quaternion = tuple[float, float, float, float]

SPOILT, ENERGY = 0, 1  # `tally`: the delay line's count, then each output's target energy so far
_NOTHING = (0.0, 0.0, 0.0, 0.0)

# A stable rule keeps |y|^2 below a few times the target's energy so far, since mu |x|^2 < 8/3 and
# |w|^2 <= |w(0)|^2 + mu sum |d|^2. Far above that, it has diverged.
RUNAWAY = 1e4


@inlined
def _real_pass(w: Array, line: Array, old: int, new: int, size: int, e: Quaternion) -> Quaternion:
    """Wide iQLMS is real LMS on the four rows of a matrix. `e` is already multiplied by the step."""
    e0, e1, e2, e3 = splat(e[0]), splat(e[1]), splat(e[2]), splat(e[3])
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
    return total(y0), total(y1), total(y2), total(y3)


@inlined
def _quaternion_pass(
    w: Array, line: Array, old: int, new: int, size: int, e: Quaternion, rule: Array
) -> Quaternion:
    """Component c of any product sums terms p[a] q[a XOR c]; `rule` holds their coefficients."""
    y0 = y1 = y2 = y3 = splat(0.0)
    for m in range(len(w)):
        e0, e1 = splat(e[0]) * load(rule, (m, 0, 0)), splat(e[1]) * load(rule, (m, 1, 0))
        e2, e3 = splat(e[2]) * load(rule, (m, 2, 0)), splat(e[3]) * load(rule, (m, 3, 0))
        s0 = s1 = s2 = s3 = splat(0.0)
        mask = padding_mask(w.shape[1], size)
        for slot in range(0, w.shape[1], LANES):
            before, now, mask = load(line, old + slot) * mask, load(line, new + slot), splat(1.0)
            weight = fma(e1, swap(before, 1), fma(e0, before, load(w, (m, slot))))
            weight = fma(e3, swap(before, 3), fma(e2, swap(before, 2), weight))
            store(w, (m, slot), weight)
            s0, s1 = fma(weight, now, s0), fma(weight, swap(now, 1), s1)
            s2, s3 = fma(weight, swap(now, 2), s2), fma(weight, swap(now, 3), s3)
        y0, y1 = fma(s0, load(rule, (m, 4, 0)), y0), fma(s1, load(rule, (m, 5, 0)), y1)
        y2, y3 = fma(s2, load(rule, (m, 6, 0)), y2), fma(s3, load(rule, (m, 7, 0)), y3)
    return total(y0), total(y1), total(y2), total(y3)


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
    """Returns DONE, or the row at which the output ran away. An empty `rule` means real LMS."""
    if refuses(x, d):
        return 0
    channels, window = 4 * x.shape[1], weights.shape[2]
    size = channels * taps
    batch = 1 if len(trace) else BATCH
    for start in range(0, len(x), batch):
        count = min(batch, len(x) - start)
        spoilt = take_in(x[start : start + count], line, window, taps, tally[SPOILT], missing)
        for sensor in range(len(weights)):
            w, energy, pending = weights[sensor], tally[ENERGY + sensor], _NOTHING
            for t in range(count + 1):  # the last pass only applies the last update
                old, new = max(t - 1, 0) * channels, t * channels
                if len(rule):
                    y = _quaternion_pass(w, line, old, new, size, pending, rule)
                else:
                    y = _real_pass(w, line, old, new, size, pending)
                if t == count:
                    break
                if missing[t]:
                    y = (math.nan, math.nan, math.nan, math.nan)
                goal = target_of(d, start + t, sensor)
                e = (goal[0] - y[0], goal[1] - y[1], goal[2] - y[2], goal[3] - y[3])
                put(output, start + t, sensor, y)
                put(error, start + t, sensor, e)
                power = (goal[0] ** 2 + goal[1] ** 2) + (goal[2] ** 2 + goal[3] ** 2)
                if missing[t] or math.isnan(power):
                    pending = _NOTHING
                    continue
                energy += power
                if not (y[0] ** 2 + y[1] ** 2) + (y[2] ** 2 + y[3] ** 2) <= RUNAWAY * energy:
                    return start + t
                pending = (step * e[0], step * e[1], step * e[2], step * e[3])
                if keep < 1:
                    for row in range(len(w)):
                        for slot in range(0, window, LANES):
                            store(w, (row, slot), load(w, (row, slot)) * splat(keep))
            tally[ENERGY + sensor] = energy
        tally[SPOILT] = spoilt
        move_on(line, window, channels, count)
        if len(trace):
            copy_weights(weights, trace[start])
    return DONE
