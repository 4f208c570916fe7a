"""The delay line that the filter kernels read their regressors from.

The line holds the samples in time order, so a regressor is a window on it and nothing is shifted per
sample. A window is padded at its old end to whole vectors; the weights there stay zero. Kernels take
in BATCH samples at a time.
"""

import math
from typing import Any

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined
from quatlearn._core.simd import LANES, load, load_four, pack, smallest, splat, store, store_four, total, unpack

BATCH = 256
DONE = -1  # what a kernel returns, unless it stops at a row
_MASKS = np.array([0.0] * 4 + [1.0] * LANES)


@inlined
def padding_mask(window: int, size: int) -> Any:
    """The vector that zeroes the padding in the first lanes of a window around `size` numbers."""
    return load(_MASKS, 4 if window == size else 0)


@inlined
def has_infinity(signal: Array) -> bool:
    """Looking here, a batch at a time, saves reading the whole signal from memory twice."""
    whole, lowest = signal.size // LANES * LANES, splat(0.0)
    for at in range(0, whole, LANES):
        values = load(signal, (0, 0, at))
        lowest = min(min(values, splat(0.0) - values), lowest)  # NaN loses every comparison
    found = smallest(lowest) == -math.inf
    for at in range(whole, signal.size):
        found |= math.isinf(signal.flat[at])
    return found


@inlined
def take_in(x: Array, line: Array, window: int, taps: int, spoilt: float, missing: Array) -> float:
    """Append samples behind the history, with 0 for NaN, and mark the regressors that lack a value.

    `spoilt` counts the coming regressors that an earlier NaN reaches. Returns its new value.
    """
    sensors, width = x.shape[1], x.shape[2]
    if width == 4 and x.size % LANES == 0 and not spoilt:  # most batches are a plain copy
        probe = splat(0.0)
        for at in range(0, x.size, LANES):
            values = load(x, (0, 0, at))
            store(line, window - 4 * sensors + at, values)
            probe = probe + (values - values)
        if total(probe) == 0:
            missing[: len(x)] = 0.0
            return 0.0
    for t in range(len(x)):
        for sensor in range(sensors):
            end = window + 4 * (t * sensors - sensors + sensor + 1)
            line[end - 4] = 0.0
            for component in range(width):
                value = x[t, sensor, component]
                if math.isnan(value):
                    value, spoilt = 0.0, taps
                line[end - width + component] = value
        missing[t] = spoilt
        spoilt = max(spoilt - 1, 0.0)
    return spoilt


@inlined
def move_on(line: Array, window: int, channels: int, count: int) -> None:
    """Make the end of the batch the history of the next."""
    for slot in range(window - channels):
        line[slot] = line[slot + count * channels]


@inlined
def target_of(d: Array, t: int, sensor: int) -> Any:
    """One sample of a signal of width 3 or 4, as a quaternion in lanes."""
    if d.shape[2] == 4:
        return load_four(d, (t, sensor, 0))
    return pack((0.0, d[t, sensor, 0], d[t, sensor, 1], d[t, sensor, 2]))


@inlined
def put(signal: Array, t: int, sensor: int, q: Any) -> None:
    """The reverse of `target_of`."""
    if signal.shape[2] == 4:
        store_four(signal, (t, sensor, 0), q)
    else:
        signal[t, sensor, 0], signal[t, sensor, 1], signal[t, sensor, 2] = unpack(q)[1:]


@inlined
def copy_weights(source: Array, destination: Array) -> None:
    for sensor in range(source.shape[0]):
        for slot in range(0, source.shape[2], LANES):
            for row in range(source.shape[1]):
                store(destination, (sensor, row, slot), load(source, (sensor, row, slot)))
