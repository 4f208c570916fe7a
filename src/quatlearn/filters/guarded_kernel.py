"""The compiled loop of NQLMS and QRLS.

Both learn a free real matrix. The strict and semi-wide forms come from teaching it each sample's
symmetric copies as well (see `linearity.symmetries`).
"""

import math
from typing import Any

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined, kernel
from quatlearn._core.simd import (
    LANES,
    fma,
    four_totals,
    lane,
    load,
    load_four,
    splat,
    store,
    store_four,
    swap,
    total,
)
from quatlearn.filters import guard, ud_factor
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
from quatlearn.filters.guard import CENTRED_GOAL, GAIN, GOAL, INVERSE_LEVEL, MEAN, REGRESSOR, TURNED

_HUGE = 1e280  # a power whose sums could overflow: the sample is treated as missing


@inlined
def _apply(w: Array, slots: Array, row: int) -> Any:
    y0 = y1 = y2 = y3 = splat(0.0)
    for slot in range(0, w.shape[1], LANES):
        z = load(slots, (row, slot))
        y0, y1 = fma(load(w, (0, slot)), z, y0), fma(load(w, (1, slot)), z, y1)
        y2, y3 = fma(load(w, (2, slot)), z, y2), fma(load(w, (3, slot)), z, y3)
    return four_totals(y0, y1, y2, y3)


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
    for first in range(0, targets.shape[1], 4):
        mean = load_four(targets, (MEAN, first))
        store_four(targets, (MEAN, first), fma(splat(rate), load_four(targets, (GOAL, first)) - mean, mean))
    return earlier * rate if status.centred else weight


@inlined
def _turn(q: Any, turns: Array, unit: int) -> Any:
    """q times a unit, which moves component c XOR unit to c, with a sign."""
    if not unit:
        return q
    return (swap(q, 1) if unit == 1 else swap(q, 2) if unit == 2 else swap(q, 3)) * load(turns, (unit, 0))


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
            for slot in range(0, window, LANES):
                store(slots, (TURNED, slot), _turn(load(slots, (REGRESSOR, slot)), turns, copy))
        if len(factor):
            scale = ud_factor.measure(slots, row, factor, weight)
        else:
            scale = settings.step * weight / (loudness + 0.05 * size)
            for slot in range(0, window, LANES):
                store(slots, (GAIN, slot), load(slots, (row, slot)) * load(slots, (INVERSE_LEVEL, slot)))
        for sensor in range(len(learner)):
            w = learner[sensor]
            y = _apply(w, slots, row)
            keep = splat(1.0 if copy + 1 < len(turns) else settings.keep)
            push = splat(scale) * (_turn(load_four(targets, (CENTRED_GOAL, 4 * sensor)), turns, copy) - y)
            for slot in range(0, window, LANES):
                gain = load(slots, (GAIN, slot))
                for c in range(4):
                    store(w, (c, slot), fma(splat(lane(push, c)), gain, load(w, (c, slot))) * keep)


@inlined
def _loss(w: Array, slots: Array, targets: Array) -> float:
    squares = splat(0.0)
    for sensor in range(len(w)):
        e = load_four(targets, (CENTRED_GOAL, 4 * sensor)) - _apply(w[sensor], slots, REGRESSOR)
        squares = fma(e, e, squares)
    return total(squares) / 2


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
    spares: Array,
    slots: Array,
    channels: Array,
    targets: Array,
    factor: Array,
) -> int:
    """`weights` make the output. They are a copy of `learner`, except while the guard holds them."""
    settings, status, learner, initial = all_settings[0], statuses[0], spares[0], spares[1]
    taps, inputs, window = int(settings.taps), 4 * x.shape[1], slots.shape[1]
    size = taps * inputs
    for t in range(len(x)):
        place = t % BATCH
        if place == 0:
            if has_infinity(x[t : t + BATCH]) or has_infinity(d[t : t + BATCH]):
                return t
            status.spoilt = take_in(x[t : t + BATCH], line, window, taps, status.spoilt, missing)
        energy = _form_regressor(line, place * inputs, slots, size, status.centred)
        centred, squares = splat(status.centred), splat(0.0)
        for sensor in range(len(weights)):
            goal = target_of(d, t, sensor)
            deviation = goal - centred * load_four(targets, (MEAN, 4 * sensor))
            store_four(targets, (GOAL, 4 * sensor), goal)
            store_four(targets, (CENTRED_GOAL, 4 * sensor), deviation)
            squares = fma(deviation, deviation, squares)
        target_power = total(squares) / 2

        # Silence teaches nothing, so nothing is forgotten for it either.
        usable = not missing[place] and 0 < energy < _HUGE and target_power < _HUGE
        status.seen += usable
        if usable and status.centred and status.seen < taps:
            usable = False  # beside an offset, the zeros that the line starts with are outliers
        first_centred = usable and status.centred and not status.mean_weight
        if usable and not first_centred:
            status.count += 1
            guard.follow_levels(status, weights, slots, channels, inputs, len(turns), taps)

        squares = splat(0.0)
        for sensor in range(len(weights)):
            y = splat(math.nan) if missing[place] else _apply(weights[sensor], slots, REGRESSOR)
            e = load_four(targets, (CENTRED_GOAL, 4 * sensor)) - y
            y, squares = fma(centred, load_four(targets, (MEAN, 4 * sensor)), y), fma(e, e, squares)
            put(output, t, sensor, y)
            put(error, t, sensor, load_four(targets, (GOAL, 4 * sensor)) - y)
        shown_loss = total(squares) / 2

        if first_centred:
            _follow_means(settings, status, slots, targets, 1.0)
        elif usable:
            loudness, loss = (_loudness(slots), _loss(learner, slots, targets) if status.holding else shown_loss)
            if loudness > guard.LOUD_REGRESSOR * size:
                weight = size / loudness
                if loss * weight > status.error_power > 0:
                    weight = status.error_power / loss
            else:
                weight = _error_weight(settings, status, loss, target_power)
            if status.holding and weight > 1 / guard.GATE and loudness <= guard.LOUD_REGRESSOR * size:
                status.compared += 1
                status.learner_loss += loss
                status.held_loss += shown_loss
            seeking = settings.seeks_offset and not status.centred
            if seeking:
                end = window + place * inputs
                guard.follow_offsets(status, line[end - inputs : end], targets[GOAL], channels, weight)
            if len(factor):
                if status.count == 1:
                    ud_factor.start(slots, factor, size)
                ud_factor.forget(settings, status, slots, size)
            if weight > 1 / _HUGE:
                weight = _follow_means(settings, status, slots, targets, weight)
                if not len(factor):  # LMS divides by the levels, which a few samples may understate
                    weight *= min(status.count / guard.WARM_UP, 1.0) ** 2
                _learn(settings, turns, learner, slots, targets, factor, size, weight, loudness)
            if status.count % guard.REVIEW == 0:
                guard.review_hold(status, weights, learner, slots, channels, size, len(factor) > 0)
                if seeking:
                    guard.review_intercept(status, initial, learner, slots, channels)
            if not status.holding:
                copy_weights(learner, weights)

        if len(trace):
            copy_weights(weights, trace[t])
            for sensor in range(len(weights)):
                offset = load_four(targets, (MEAN, 4 * sensor)) - _apply(weights[sensor], slots, MEAN)
                for c in range(4):
                    trace[t, sensor, c, window] = status.centred * lane(offset, c)
        if place == BATCH - 1 or t == len(x) - 1:
            move_on(line, window, inputs, place + 1)
    return DONE
