"""The nonlinear expert: a small real network that learns, as it goes, what the others get wrong.

It sees the level, the last step and the others' forecast, and trains by RMSprop on samples replayed from
the recent past. A Levenberg-Marquardt step would cost as much as a thousand samples of all the rest.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined, kernel
from quatlearn._core.simd import LANES, aligned_zeros, fma, load, splat, sqrt, store, total
from quatlearn.forecast.intake import TINY, Block

_HIDDEN = 4 * LANES
_REPLAY = 2048  # samples kept
_EVERY, _BATCH = 4, 16  # a step on _BATCH replayed samples after _EVERY new ones
_RATE, _DECAY, _AVERAGING = 0.015, 0.02, 0.05
_LIMIT = 5.0  # on inputs and errors, in standard deviations
WEIGHTS, AVERAGED, GRADIENT, GRADIENT_POWER = range(4)


class _Arrays(NamedTuple):
    """Each has the horizon first. A row of samples is the inputs, 1, then what concerns the outputs."""

    layers: Array  # (4, inputs + outputs, hidden): a row of weights for each input and each output
    waiting: Array  # a ring of the inputs, base forecasts and error scales whose outcome is not yet known
    replay: Array
    powers: Array  # of each input, and then of each channel's error
    levels: Array  # the running mean, and the last value
    counts: Array  # samples seen, and samples put into `replay`


@inlined
def _softsign(value: Any) -> tuple[Any, Any]:
    """v / (1 + |v|), which saturates like tanh at a fraction of its cost, and its slope."""
    inverse = splat(1.0) / (splat(1.0) + max(value, splat(0.0) - value))
    return value * inverse, inverse * inverse


@inlined
def _hidden(w: Array, sample: Array, inputs: int) -> tuple[Any, ...]:
    v0 = v1 = v2 = v3 = splat(0.0)
    for i in range(inputs):
        x = splat(sample[i])
        v0, v1 = fma(x, load(w, (i, 0)), v0), fma(x, load(w, (i, LANES)), v1)
        v2, v3 = fma(x, load(w, (i, 2 * LANES)), v2), fma(x, load(w, (i, 3 * LANES)), v3)
    return _softsign(v0), _softsign(v1), _softsign(v2), _softsign(v3)


@inlined
def _output(w: Array, row: int, hidden: tuple[Any, ...]) -> float:
    low = fma(load(w, (row, 0)), hidden[0][0], load(w, (row, LANES)) * hidden[1][0])
    return total(low + fma(load(w, (row, 2 * LANES)), hidden[2][0], load(w, (row, 3 * LANES)) * hidden[3][0]))


@inlined
def _add_row(gradient: Array, row: int, factor: float, parts: tuple[Any, ...]) -> None:
    for part in range(4):
        at = row, part * LANES
        store(gradient, at, fma(splat(factor), parts[part], load(gradient, at)))


@kernel
def _train(layers: Array, replay: Array, inputs: int, stored: int) -> None:
    w, gradient = layers[WEIGHTS], layers[GRADIENT]
    for draw in range(stored * _BATCH, (stored + 1) * _BATCH):
        sample = replay[int(draw * 0.6180339887498949 % 1 * min(stored, _REPLAY))]  # spread evenly, and repeatable
        hidden = _hidden(w, sample, inputs)
        d0 = d1 = d2 = d3 = splat(0.0)
        for row in range(inputs, len(w)):
            error = min(max(sample[row] - _output(w, row, hidden), -_LIMIT), _LIMIT)
            _add_row(gradient, row, error, (hidden[0][0], hidden[1][0], hidden[2][0], hidden[3][0]))
            d0, d1 = fma(splat(error), load(w, (row, 0)), d0), fma(splat(error), load(w, (row, LANES)), d1)
            d2, d3 = (
                fma(splat(error), load(w, (row, 2 * LANES)), d2),
                fma(splat(error), load(w, (row, 3 * LANES)), d3),
            )
        deltas = d0 * hidden[0][1], d1 * hidden[1][1], d2 * hidden[2][1], d3 * hidden[3][1]
        for row in range(inputs):
            _add_row(gradient, row, sample[row], deltas)
    tracking = splat(max(_EVERY / stored, 0.01))
    for row in range(len(w)):
        for unit in range(0, _HIDDEN, LANES):
            # The constant keeps the weights of a silent input from decaying to subnormal numbers.
            slope, power = (load(gradient, (row, unit)) + splat(1e-30), load(layers, (GRADIENT_POWER, row, unit)))
            power = fma(tracking, slope * slope - power, power)
            weight = fma(
                splat(_RATE), slope / sqrt(power + splat(1e-12)), splat(1 - _RATE * _DECAY) * load(w, (row, unit))
            )
            average = load(layers, (AVERAGED, row, unit))
            store(w, (row, unit), weight)
            store(layers, (AVERAGED, row, unit), fma(splat(_AVERAGING), weight - average, average))
            store(layers, (GRADIENT_POWER, row, unit), power)
            store(gradient, (row, unit), splat(0.0))


@inlined
def _scale(powers: Array, slot: int, value: float, count: float, learn: bool) -> float:
    """The running RMS of a series, which one outlier can hardly lift."""
    if learn:
        power = value**2 if count < 8 or powers[slot] <= TINY else min(value**2, _LIMIT**2 * powers[slot])
        powers[slot] += max(1 / count, 0.002) * (power - powers[slot])
    return math.sqrt(powers[slot] + TINY)


@inlined
def _on_grid(value: float, limit: float) -> float:
    """Training magnifies the last bit of its data. On a grid, a change of unit leaves the data the same."""
    return math.floor(min(max(value, -limit), limit) * 64 + 0.5) / 64


@kernel
def _run_corrector(block: Block, horizons: Array, arrays: _Arrays, forecasts: Array) -> None:
    channels = block.path.shape[1]
    inputs = 3 * channels + 1
    for index in range(len(horizons)):
        layers, waiting, replay = arrays.layers[index], arrays.waiting[index], arrays.replay[index]
        powers, levels, counts = arrays.powers[index], arrays.levels[index], arrays.counts[index]
        for t in range(len(forecasts)):
            now = (block.start + t) % len(waiting)
            if block.known[t, index]:
                origin, sample = waiting[now - horizons[index]], replay[int(counts[1]) % _REPLAY]
                counts[1] += 1
                for i in range(inputs):
                    sample[i] = origin[i]
                for c in range(channels):
                    error = block.change[t, index, c] - origin[inputs + c]
                    scale = _scale(powers, inputs + c, error, counts[1], True)
                    sample[inputs + c] = _on_grid(error / scale, 100.0)
                if counts[1] % _EVERY == 0:
                    _train(layers, replay, inputs, int(counts[1]))

            sample, usable = waiting[now], block.usable[t] > 0
            counts[0] += usable
            for c in range(channels):
                path, base = block.path[t, c], forecasts[t, index, c, 0]
                levels[0, c] += max(1 / (block.start + t + 1), 0.003) * (path - levels[0, c])
                for part, value in enumerate((path - levels[0, c], path - levels[0, c] + base, path - levels[1, c])):
                    scale = _scale(powers, part * channels + c, value, counts[0], usable)
                    sample[part * channels + c] = _on_grid(value / scale, _LIMIT)
                levels[1, c], sample[inputs + c] = path, base
            sample[inputs - 1] = 1.0
            hidden = _hidden(layers[AVERAGED], sample, inputs)
            for c in range(channels):
                correction = _output(layers[AVERAGED], inputs + c, hidden) * math.sqrt(powers[inputs + c])
                forecasts[t, index, c, 1] = forecasts[t, index, c, 0] + correction


class Corrector:
    def __init__(self, horizons: Array, channels: int) -> None:
        count, inputs = len(horizons), 3 * channels + 1
        self._horizons = horizons
        self._arrays = _Arrays(
            layers=aligned_zeros(count, 4, inputs + channels, _HIDDEN),
            waiting=np.zeros((count, horizons.max() + 1, inputs + channels)),
            replay=np.zeros((count, _REPLAY, inputs + channels)),
            powers=np.zeros((count, inputs + channels)),
            levels=np.zeros((count, 2, channels)),
            counts=np.zeros((count, 2)),
        )
        first_weights = np.random.default_rng(0).normal(0, inputs**-0.5, (inputs, _HIDDEN))
        self._arrays.layers[:, [WEIGHTS, AVERAGED], :inputs] = first_weights
        self.state = self._arrays._asdict()

    def run(self, block: Block, forecasts: Array) -> None:
        """Put the corrected `forecasts[..., 0]` into `forecasts[..., 1]`."""
        _run_corrector(block, self._horizons, self._arrays, forecasts)
