"""The forecaster's stages, wired together: intake, experts, mixers, corrector and intervals."""

from collections import defaultdict
from typing import Any

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import read_only
from quatlearn._core.simd import aligned_zeros, padded
from quatlearn.forecast.analogues import Analogues
from quatlearn.forecast.corrector import Corrector
from quatlearn.forecast.intake import TINY, Intake
from quatlearn.forecast.intervals import Widths
from quatlearn.forecast.linear import DESIGNS, LinearBank
from quatlearn.forecast.mixing import Mixer
from quatlearn.forecast.orientation import Unflipper, nearest_sign, unit
from quatlearn.forecast.simple import RunningMeans


class Ensemble:
    """Every stage forecasts the change from sample t to t + horizon, and keeps its arrays in `state`."""

    def __init__(self, horizons: Array, sensors: int, width: int, orientation: bool, coverage: float) -> None:
        channels = sensors * width
        self.experts: dict[str, Any] = {
            "means": RunningMeans(channels),
            "analogues": Analogues(horizons, channels),
            **{name: LinearBank(design, horizons, sensors, width) for name, design in DESIGNS.items()},
        }
        self.kinds = [kind for expert in self.experts.values() for kind in expert.kinds]
        self.unflipper = Unflipper(sensors) if orientation else None
        self.intake = Intake(horizons, channels)
        # No one memory suits every signal, so three mixes are mixed again.
        self.first = Mixer([(0.9, 4), (0.99, 8), (0.999, 32)], len(self.kinds), horizons, channels)
        self.second = Mixer([(0.99, 8)], 3, horizons, channels)
        self.corrector = Corrector(horizons, channels)
        self.last = Mixer([(0.997, 16)], 2, horizons, channels)
        self.widths = Widths(coverage, horizons, channels)

        names = ["intake", "first", "second", "corrector", "last", "widths", *["unflipper"] * orientation]
        stages = self.experts | {name: getattr(self, name) for name in names}
        self.state = {f"{name}.{key}": array for name, stage in stages.items() for key, array in stage.state.items()}
        # A block's forecasts stay in the cache, and its refits keep Ctrl-C waiting for moments only.
        self.block = max(4096 // (len(horizons) * channels * sensors**2), 1)
        self._forecasts = aligned_zeros(self.block, len(horizons), channels, padded(len(self.kinds)))

    def run(self, samples: Array, start: int) -> tuple[Array, Array]:
        """Forecasts and half-widths (n, horizons, sensors, width) for at most `block` samples."""
        if self.unflipper:
            samples, latest = self.unflipper.run(samples)
        block = self.intake.run(read_only(samples.reshape(len(samples), -1)), start)
        forecasts, first = self._forecasts[: len(samples)], 0
        for expert in self.experts.values():
            expert.run(block, forecasts, first)
            first += len(expert.kinds)
        mixed = self.second.run(block, self.first.run(block, forecasts))
        self.corrector.run(block, mixed)
        ahead = block.value[:, None] + self.last.run(block, mixed)[..., 0]
        shaped = ahead.reshape(*ahead.shape[:2], *samples.shape[1:])
        if self.unflipper:
            shaped[...] = unit(shaped)
        widths = self.widths.run(block, ahead).reshape(shaped.shape)
        return nearest_sign(shaped, latest[:, None]) if self.unflipper else shaped, widths

    def shares(self) -> dict[str, float]:
        # The corrected forecast contains the plain one, so the network is credited with the error it removes.
        plain_error, corrected_error = np.moveaxis(self.last.state["scores"][0, ..., :2] + TINY, -1, 0)
        network = self.last.weights[0, ..., 1] * np.maximum(1 - corrected_error / plain_error, 0)
        weights = np.einsum("mhck,hcm,hc->k", self.first.weights, self.second.weights[0], 1 - network) / network.size
        shares: dict[str, float] = defaultdict(float)
        for kind, weight in zip(self.kinds, weights.tolist(), strict=True):
            shares[kind] += weight
        return {**shares, "network": float(network.mean())}
