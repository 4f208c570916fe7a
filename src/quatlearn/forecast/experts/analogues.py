"""The nearest-neighbour expert: do what the signal did the last times that it looked like this.

It suits motion that repeats without being a sum of tones, such as gait and breathing.
"""

from typing import Any

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined
from quatlearn._core.parts import Matrix, Padded, Scratch, Vector, Working
from quatlearn._core.simd import LANES, fma, load, padded_zeros, smallest, splat, store, total
from quatlearn.forecast.experts.base import Expert
from quatlearn.stream.level import TINY
from quatlearn.stream.rings import at
from quatlearn.stream.stream import Stream

REACH = 2048  # how far back a match may lie, in samples
_STRIDE = 2  # matches are sought at every second sample, and followed in between
_MEMORY = 0.93**_STRIDE  # a match spans about the last 15 samples
_CUTOFF = 0.3  # a match counts if its squared distance is within 1 / _CUTOFF of the best
_GROUP = 4 * LANES


@inlined
def _compare(past: Array, now: int, scales: Array, distances: Array, nearest: Array) -> None:
    """Bring the distance to each earlier moment up to date, and note the least in each group of lags."""
    keep, floor = splat(_MEMORY), splat(1e-12)  # below the floor, rounding would rank the matches
    for lag in range(0, REACH, _GROUP):
        d0, d1 = (fma(keep, load(distances, lag), floor), fma(keep, load(distances, lag + LANES), floor))
        d2, d3 = (
            fma(keep, load(distances, lag + 2 * LANES), floor),
            fma(keep, load(distances, lag + 3 * LANES), floor),
        )
        for c in range(len(past)):
            scale, at = splat(scales[c]), now + 1 + lag
            shift = splat(-scales[c] * past[c, now])
            e0, e1 = fma(load(past, (c, at)), scale, shift), fma(load(past, (c, at + LANES)), scale, shift)
            e2, e3 = (
                fma(load(past, (c, at + 2 * LANES)), scale, shift),
                fma(load(past, (c, at + 3 * LANES)), scale, shift),
            )
            d0, d1, d2, d3 = fma(e0, e0, d0), fma(e1, e1, d1), fma(e2, e2, d2), fma(e3, e3, d3)
        store(distances, lag, d0)
        store(distances, lag + LANES, d1)
        store(distances, lag + 2 * LANES, d2)
        store(distances, lag + 3 * LANES, d3)
        nearest[lag // _GROUP] = smallest(min(min(d0, d1), min(d2, d3)))


@inlined
def _weight(best: float, distances: Array, lag: int) -> Any:
    """It falls to zero at the cutoff, so that rounding cannot make a forecast jump."""
    closeness = splat(best) / load(distances, lag)
    closeness = closeness * closeness
    return max(fma(closeness, closeness, splat(-(_CUTOFF**4))), splat(0.0))


@inlined
def _sequel(past: Array, channel: int, at: int, horizon: int) -> Any:
    return load(past, (channel, at - horizon)) - load(past, (channel, at))


@inlined
def _follow_matches(
    past: Array, now: int, horizon: int, end: int, distances: Array, nearest: Array, sums: Array
) -> float:
    """Sum, into `sums`, what followed the good matches. distances[k] is for the moment k + 1 samples ago."""
    first = (horizon + _GROUP - 2) // _GROUP  # the first whole group whose sequel is known
    best = np.inf
    for group in range(first, end // _GROUP):
        best = min(best, nearest[group])
    weights = splat(0.0)
    for c in range(len(past)):
        store(sums, (c, 0), splat(0.0))
    for group in range(first, end // _GROUP):
        if _CUTOFF * nearest[group] < best:
            lag, at = group * _GROUP, now + 1 + group * _GROUP
            w0, w1 = _weight(best, distances, lag), _weight(best, distances, lag + LANES)
            w2, w3 = _weight(best, distances, lag + 2 * LANES), _weight(best, distances, lag + 3 * LANES)
            weights = weights + ((w0 + w1) + (w2 + w3))
            for c in range(len(past)):
                low = fma(w0, _sequel(past, c, at, horizon), w1 * _sequel(past, c, at + LANES, horizon))
                high = fma(
                    w2, _sequel(past, c, at + 2 * LANES, horizon), w3 * _sequel(past, c, at + 3 * LANES, horizon)
                )
                store(sums, (c, 0), load(sums, (c, 0)) + (low + high))
    return total(weights)


class Analogues(Expert):
    past: Working[Matrix]
    moments: Working[Matrix]
    distances: Working[Vector]
    nearest: Working[Vector]
    scales: Scratch[Vector]
    sums: Scratch[Padded[Matrix]]

    def __init__(self, stream: Stream, horizon: int) -> None:
        super().__init__(stream, horizon, ["analogue"])
        channels = stream.channels
        self.past, self.moments = np.zeros((channels, 2 * (REACH + LANES))), np.zeros((2, channels))
        self.distances, self.nearest = padded_zeros(REACH), np.zeros(REACH // _GROUP)
        self.scales, self.sums = np.zeros(channels), padded_zeros(channels, LANES)

    def run(self, n: int) -> None:
        past, moments, length = self.past, self.moments, self.past.shape[1] // 2
        for t in self.stream.samples(n):
            now = length - 1 - t % length  # the ring runs backwards and is written twice, so lags are contiguous
            path = at(self.stream.path, t)
            for c in range(len(past)):
                rate = 1 - self.stream.keep(t, c, 0.998)
                past[c, now] = past[c, now + length] = path[c]
                moments[0, c] += rate * (path[c] - moments[0, c])
                moments[1, c] += rate * ((path[c] - moments[0, c]) ** 2 - moments[1, c]) + TINY
                self.scales[c] = 1 / np.sqrt(moments[1, c] + 1e-20 * moments[0, c] ** 2)
            if t % _STRIDE == 0:
                _compare(past, now, self.scales, self.distances, self.nearest)
            weight = _follow_matches(
                past, now, self.horizon, min(t - 8, REACH), self.distances, self.nearest, self.sums
            )
            for c in range(len(past)):
                self.issue(t, c, 0, total(load(self.sums, (c, 0))) / weight if weight else 0.0)
