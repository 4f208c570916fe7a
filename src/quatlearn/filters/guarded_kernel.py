"""The compiled loop of NQLMS and QRLS.

Both learn a free real matrix. The strict and semi-wide forms come from teaching it each sample's
symmetric copies as well (see `linearity.symmetries`).
"""

import math
from typing import Any

from quatlearn._checks import Array
from quatlearn._compile import inlined, kernel
from quatlearn._simd import LANES, fma, load, splat, store, total
from quatlearn.filters import guard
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
from quatlearn.filters.guard import (
    CENTRED_GOAL,
    DIAGONAL,
    GAIN,
    GOAL,
    INVERSE_LEVEL,
    MEAN,
    PROJECTION,
    REGRESSOR,
    TURNED,
)

PRIOR = 1e-3  # RLS starts as if it had seen this much of a sample
_HUGE = 1e280  # a power whose sums could overflow: the sample is treated as missing


@inlined
def _apply(w: Array, slots: Array, row: int) -> tuple[float, float, float, float]:
    y0 = y1 = y2 = y3 = splat(0.0)
    for slot in range(0, w.shape[1], LANES):
        z = load(slots, (row, slot))
        y0, y1 = fma(load(w, (0, slot)), z, y0), fma(load(w, (1, slot)), z, y1)
        y2, y3 = fma(load(w, (2, slot)), z, y2), fma(load(w, (3, slot)), z, y3)
    return total(y0), total(y1), total(y2), total(y3)


@inlined
def _form_regressor(line: Array, start: int, slots: Array, size: int, centred: float) -> float:
    """Fill in REGRESSOR. Returns the energy of the window as it came."""
    energy, shift = splat(0.0), splat(-centred)
    mask = padding_mask(slots.shape[1], size)
    for slot in range(0, slots.shape[1], LANES):
        raw, mask = load(line, start + slot) * mask, splat(1.0)
        energy = fma(raw, raw, energy)
        store(slots, (REGRESSOR, slot), fma(shift, load(slots, (MEAN, slot)), raw))
    return total(energy)


@inlined
def _loudness(slots: Array) -> float:
    """The regressor's energy, each element measured by its channel's level."""
    energy = splat(0.0)
    for slot in range(0, slots.shape[1], LANES):
        z = load(slots, (REGRESSOR, slot))
        energy = fma(z * z, load(slots, (INVERSE_LEVEL, slot)), energy)
    return total(energy)


@inlined
def _follow_means(settings: Any, status: Any, slots: Array, targets: Array, weight: float) -> float:
    """Welford's update. Returns the weight that makes the centred sample exact in least squares."""
    earlier = settings.forgetting * status.mean_weight
    status.mean_weight = earlier + weight
    rate = weight / status.mean_weight
    for slot in range(0, slots.shape[1], LANES):
        mean = load(slots, (MEAN, slot))
        deviation = fma(splat(status.centred - 1), mean, load(slots, (REGRESSOR, slot)))
        store(slots, (MEAN, slot), fma(splat(rate), deviation, mean))
    for channel in range(targets.shape[1]):
        targets[MEAN, channel] += rate * (targets[GOAL, channel] - targets[MEAN, channel])
    return earlier * rate if status.centred else weight


@kernel
def _start_rls(slots: Array, factor: Array, size: int) -> None:
    """P = U D U' from the first sample. A channel that is zero in it borrows the quietest other's level."""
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


@inlined
def _forget(settings: Any, status: Any, slots: Array, size: int) -> None:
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
def _bierman(slots: Array, row: int, factor: Array, size: int, weight: float) -> float:
    """Take a regressor into P = U D U'. The gain is GAIN times the result; `factor` holds U's columns."""
    window = slots.shape[1]
    for column in range(window - size, window):
        projection = splat(0.0)
        for slot in range(0, column + 1, LANES):
            projection = fma(load(factor, (column, slot)), load(slots, (row, slot)), projection)
        slots[PROJECTION, column] = total(projection)
    slots[GAIN] = 0.0
    variance, precision = 1 / weight, weight
    for column in range(window - size, window):
        projected = slots[PROJECTION, column]
        spread = slots[DIAGONAL, column] * projected
        correction, share = splat(-projected * precision), splat(spread)
        before, variance = variance, variance + projected * spread
        precision = 1 / variance
        slots[DIAGONAL, column] *= before * precision
        for slot in range(0, column + 1, LANES):
            old, gain = load(factor, (column, slot)), load(slots, (GAIN, slot))
            store(factor, (column, slot), fma(correction, gain, old))
            store(slots, (GAIN, slot), fma(share, old, gain))
    return precision


@inlined
def _learn(
    settings: Any,
    turns: Array,
    learner: Array,
    slots: Array,
    targets: Array,
    factor: Array,
    size: int,
    weight: float,
    loudness: float,
) -> None:
    window = slots.shape[1]
    for copy in range(len(turns)):
        row = TURNED if copy else REGRESSOR
        if copy:
            for component in range(4):  # a unit moves component c XOR copy to c, with a sign
                sign = turns[copy, component, component ^ copy]
                for start in range(0, window, 4):
                    slots[TURNED, start + component] = sign * slots[REGRESSOR, start + (component ^ copy)]
        if len(factor):
            scale = _bierman(slots, row, factor, size, weight)
        else:
            scale = settings.step * weight / (loudness + 0.05 * size)
            for slot in range(0, window, LANES):
                store(slots, (GAIN, slot), load(slots, (row, slot)) * load(slots, (INVERSE_LEVEL, slot)))
        for sensor in range(len(learner)):
            w = learner[sensor]
            y = _apply(w, slots, row)
            keep = splat(1.0 if copy + 1 < len(turns) else settings.keep)
            for component in range(4):
                goal = (
                    turns[copy, component, component ^ copy]
                    * targets[CENTRED_GOAL, 4 * sensor + (component ^ copy)]
                )
                push = splat(scale * (goal - y[component]))
                for slot in range(0, window, LANES):
                    moved = fma(push, load(slots, (GAIN, slot)), load(w, (component, slot)))
                    store(w, (component, slot), moved * keep)


@inlined
def _loss(w: Array, slots: Array, targets: Array) -> float:
    loss = 0.0
    for sensor in range(len(w)):
        y = _apply(w[sensor], slots, REGRESSOR)
        for component in range(4):
            loss += (targets[CENTRED_GOAL, 4 * sensor + component] - y[component]) ** 2
    return loss


@inlined
def _error_weight(settings: Any, status: Any, loss: float, target_power: float) -> float:
    """How much a sample with this squared error counts. Also updates the running powers."""
    usual, weight = status.error_power, 1.0
    if status.count > guard.WARM_UP and usual > 0:
        if loss > guard.GATE * usual:
            weight = usual / loss
        elif loss > settings.huber_squared * usual:
            weight = math.sqrt(settings.huber_squared * usual / loss)
    # Under the Huber weight the level of the error is itself robust.
    status.error_power = guard.track(usual, loss, status.count, min(guard.GATE, 4 * settings.huber_squared))
    status.target_power = guard.track(status.target_power, target_power, status.count, guard.GATE)
    return weight


@kernel
def run_guarded(
    x: Array,
    d: Array,
    output: Array,
    error: Array,
    trace: Array,
    line: Array,
    missing: Array,
    all_settings: Any,
    statuses: Any,
    turns: Array,
    weights: Array,
    learner: Array,
    slots: Array,
    channels: Array,
    targets: Array,
    factor: Array,
) -> int:
    """`weights` make the output. They are a copy of `learner`, except while the guard holds them."""
    if refuses(x, d):
        return 0
    settings, status = all_settings[0], statuses[0]
    taps, inputs, window = int(settings.taps), 4 * x.shape[1], slots.shape[1]
    size = taps * inputs
    for t in range(len(x)):
        place = t % BATCH
        if place == 0:
            status.spoilt = take_in(x[t : t + BATCH], line, window, taps, status.spoilt, missing)
        energy = _form_regressor(line, place * inputs, slots, size, status.centred)
        target_power = 0.0
        for sensor in range(len(weights)):
            goal = target_of(d, t, sensor)
            for component in range(4):
                channel = 4 * sensor + component
                targets[GOAL, channel] = goal[component]
                targets[CENTRED_GOAL, channel] = goal[component] - status.centred * targets[MEAN, channel]
                target_power += targets[CENTRED_GOAL, channel] ** 2

        # Silence teaches nothing, so nothing is forgotten for it either.
        usable = not missing[place] and 0 < energy < _HUGE and target_power < _HUGE
        status.seen += usable
        if usable and status.centred and status.seen < taps:
            usable = False  # beside an offset, the zeros that the line starts with are outliers
        first_centred = usable and status.centred and not status.mean_weight
        if usable and not first_centred:
            status.count += 1
            guard.follow_levels(status, weights, slots, channels, inputs, len(turns), taps)

        for sensor in range(len(weights)):
            y, goal = _apply(weights[sensor], slots, REGRESSOR), target_of(d, t, sensor)
            mean, used = targets[MEAN, 4 * sensor :], math.nan if missing[place] else status.centred
            y = (y[0] + used * mean[0], y[1] + used * mean[1], y[2] + used * mean[2], y[3] + used * mean[3])
            put(output, t, sensor, y)
            put(error, t, sensor, (goal[0] - y[0], goal[1] - y[1], goal[2] - y[2], goal[3] - y[3]))

        if first_centred:
            _follow_means(settings, status, slots, targets, 1.0)
        elif usable:
            loudness, loss = _loudness(slots), _loss(learner, slots, targets)
            if loudness > guard.LOUD_REGRESSOR * size:
                weight = size / loudness
                if loss * weight > status.error_power > 0:
                    weight = status.error_power / loss
            else:
                weight = _error_weight(settings, status, loss, target_power)
            if status.holding and weight > 1 / guard.GATE and loudness <= guard.LOUD_REGRESSOR * size:
                status.compared += 1
                status.learner_loss += loss
                status.held_loss += _loss(weights, slots, targets)
            seeking = settings.seeks_offset and not status.centred
            if seeking:
                end = window + place * inputs
                guard.follow_offsets(status, line[end - inputs : end], targets[GOAL], channels, weight)
            if len(factor):
                if status.count == 1:
                    _start_rls(slots, factor, size)
                _forget(settings, status, slots, size)
            if weight > 1 / _HUGE:
                weight = _follow_means(settings, status, slots, targets, weight)
                _learn(settings, turns, learner, slots, targets, factor, size, weight, loudness)
            if status.count % guard.REVIEW == 0:
                guard.review_hold(status, weights, learner, slots, size, len(factor) > 0)
                if seeking:
                    guard.review_intercept(status, weights, learner, slots, channels)
            if not status.holding:
                copy_weights(learner, weights)

        if len(trace):
            copy_weights(weights, trace[t])
            for sensor in range(len(weights)):
                y = _apply(weights[sensor], slots, MEAN)
                for c in range(4):
                    trace[t, sensor, c, window] = status.centred * (targets[MEAN, 4 * sensor + c] - y[c])
        if place == BATCH - 1 or t == len(x) - 1:
            move_on(line, window, inputs, place + 1)
    return DONE
