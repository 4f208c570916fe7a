"""Mixing forecasts by their recent errors."""

from collections.abc import Sequence

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import inlined, kernel
from quatlearn._core.simd import LANES, aligned_zeros, fma, load, padded, smallest, splat, store, total
from quatlearn.forecast.intake import TINY, Block

_POOLING = 0.3  # how much an expert's record on all channels counts beside that on the one in hand
_WARM_UP = 8  # errors before the first expert has to share the weight
_UNUSED = 1e280  # the error of the experts that only pad a vector


@inlined
def _score(scores: Array, issued: Array, change: Array, keep: float, floor: Array) -> None:
    for c in range(len(scores)):
        for k in range(0, scores.shape[1], LANES):
            error = load(issued, (c, k)) - splat(change[c])
            store(scores, (c, k), fma(splat(keep), load(scores, (c, k)), fma(error, error, load(floor, k))))


@inlined
def _weigh(scores: Array, alive: Array, squarings: int, weights: Array, pooled: Array) -> None:
    """Weights in proportion to a power of best error / own error."""
    experts, active = scores.shape[1], 0.0
    for c in range(len(alive)):
        active += alive[c]
    share = _POOLING / active
    for k in range(0, experts, LANES):
        store(pooled, k, splat(0.0))
    for c in range(len(scores)):
        least = splat(np.inf)
        for k in range(0, experts, LANES):
            least = min(least, load(scores, (c, k)))
        scale = splat(1 / smallest(least))
        for k in range(0, experts, LANES):
            ratio = min(load(scores, (c, k)) * scale, splat(1e8))
            store(weights, (c, k), ratio)
            # A stuck channel, on which persistence is perfect, has no say about the others.
            store(pooled, k, fma(splat(share * alive[c]), min(ratio, splat(10.0)), load(pooled, k)))
    for c in range(len(scores)):
        sums = splat(0.0)
        for k in range(0, experts, LANES):
            weight = splat(1.0) / (load(weights, (c, k)) + load(pooled, k))
            for _ in range(squarings):
                weight = weight * weight
            store(weights, (c, k), weight)
            sums = sums + weight
        scale = splat(1 / total(sums))
        for k in range(0, experts, LANES):
            store(weights, (c, k), load(weights, (c, k)) * scale)


@kernel
def _run_mixer(
    block: Block,
    horizons: Array,
    settings: Array,
    floor: Array,
    pooled: Array,
    forecasts: Array,
    mixed: Array,
    issued: Array,
    counts: Array,
    scores: Array,
    weights: Array,
) -> None:
    channels, experts = forecasts.shape[2:]
    for t in range(len(forecasts)):
        now = (block.start + t) % len(issued)
        for index in range(len(horizons)):
            if block.known[t, index]:
                counts[index] += 1
                for mix in range(len(settings)):
                    # Early on, the memory is shorter: the experts are still improving fast.
                    keep = min(settings[mix, 0], (counts[index] - 1) / (counts[index] + 1))
                    _score(
                        scores[mix, index], issued[now - horizons[index], index], block.change[t, index], keep, floor
                    )
                    if counts[index] >= _WARM_UP:
                        _weigh(scores[mix, index], block.alive[t], int(settings[mix, 1]), weights[mix, index], pooled)
            for c in range(channels):
                for k in range(0, experts, LANES):
                    store(issued, (now, index, c, k), load(forecasts, (t, index, c, k)))
                for mix in range(len(settings)):
                    sums = splat(0.0)
                    for k in range(0, experts, LANES):
                        sums = fma(load(weights, (mix, index, c, k)), load(forecasts, (t, index, c, k)), sums)
                    mixed[t, index, c, mix] = total(sums)


class Mixer:
    """Mixes the same experts in several ways at once, each a (memory, sharpness).

    Each expert's weight falls with its recent squared error to the power `sharpness`, one of 2, 4, ... 32.
    """

    def __init__(self, mixes: Sequence[tuple[float, int]], experts: int, horizons: Array, channels: int) -> None:
        self._settings = np.array([(memory, np.log2(sharpness)) for memory, sharpness in mixes])
        self._horizons, self._experts = horizons, experts
        shape = len(horizons), channels, padded(experts)
        self._floor = np.where(np.arange(shape[-1]) < experts, TINY, _UNUSED)
        self.state = {
            "issued": aligned_zeros(horizons.max() + 1, *shape),
            "counts": np.zeros(len(horizons)),
            "scores": aligned_zeros(len(mixes), *shape),
            "weights": aligned_zeros(len(mixes), *shape),
        }
        self.state["weights"][..., 0] = 1
        self._pooled = aligned_zeros(shape[-1])

    @property
    def weights(self) -> Array:
        """(mixes, horizons, channels, experts)."""
        return self.state["weights"][..., : self._experts]

    def run(self, block: Block, forecasts: Array) -> Array:
        """From (n, horizons, channels, experts) to (n, horizons, channels, mixes), both padded with zeros."""
        mixed = np.zeros((*forecasts.shape[:3], padded(len(self._settings))))
        _run_mixer(block, self._horizons, self._settings, self._floor, self._pooled, forecasts, mixed, **self.state)
        return mixed
