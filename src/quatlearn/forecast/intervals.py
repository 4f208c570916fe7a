"""Prediction intervals from past errors.

The half-width is the recent size of the errors times a multiplier. That grows with every miss and
shrinks with every hit, so the share of misses settles at the one asked for, whatever the errors' law.
"""

import math

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import kernel
from quatlearn.forecast.intake import Block

_FEWEST = 8  # errors before an interval is given
SIZE, MULTIPLIER, COUNT = range(3)


@kernel
def _run_widths(
    block: Block, horizons: Array, coverage: float, ahead: Array, widths: Array, issued: Array, tracks: Array
) -> None:
    for index, horizon in enumerate(horizons):
        pace = 1 / math.sqrt(horizon)  # a long horizon reports its misses late and in runs
        for t in range(len(ahead)):
            now = (block.start + t) % len(issued)
            for c in range(ahead.shape[2]):
                track, earlier = tracks[index, c], issued[now - horizon, index, c]
                error = abs(block.value[t, c] - earlier[0])
                if not block.age[t, c] and error >= 0:
                    track[COUNT] += 1
                    if earlier[1] > 0 and (error or track[MULTIPLIER] > 1):
                        rate = pace * min(max(2 / track[COUNT], 0.015), 0.1)
                        factor = math.exp(rate * ((error > earlier[1]) - (1 - coverage)))
                        track[MULTIPLIER] = min(max(track[MULTIPLIER] * factor, 1e-3), 1e3)
                    if track[COUNT] > _FEWEST and track[SIZE] > 0:
                        error = min(error, 30 * track[SIZE])
                    track[SIZE] += max(1 / track[COUNT], 0.1 * pace) * (error - track[SIZE])
                    track[SIZE] *= track[SIZE] > 1e-150
                width = track[SIZE] * track[MULTIPLIER] * math.sqrt(1 + block.age[t, c] / horizon)
                widths[t, index, c] = width if track[COUNT] >= _FEWEST else math.nan
                issued[now, index, c, 0], issued[now, index, c, 1] = ahead[t, index, c], widths[t, index, c]


class Widths:
    def __init__(self, coverage: float, horizons: Array, channels: int) -> None:
        self._coverage, self._horizons = coverage, horizons
        self.state = {
            "issued": np.full((horizons.max() + 1, len(horizons), channels, 2), np.nan),
            "tracks": np.zeros((len(horizons), channels, 3)),
        }
        self.state["tracks"][..., MULTIPLIER] = -math.log(1 - coverage)  # right for Laplace's law

    def run(self, block: Block, ahead: Array) -> Array:
        """The half-widths for the forecasts `ahead`, (n, horizons, channels)."""
        widths = np.empty_like(ahead)
        _run_widths(block, self._horizons, self._coverage, ahead, widths, **self.state)
        return widths
