"""The stages that forecast one stream at one horizon, wired together: experts, mixers and the corrector."""

from collections.abc import Iterator, Mapping

import numpy as np

from quatlearn._core.chains import Chain, Stage
from quatlearn._core.checks import Array
from quatlearn.forecast.corrector import Corrector
from quatlearn.forecast.experts import Recipe
from quatlearn.forecast.experts.base import Panel
from quatlearn.forecast.mixing import Mix, Mixer
from quatlearn.stream.level import TINY
from quatlearn.stream.stream import Stream


class Ensemble:
    def __init__(self, stream: Stream, horizon: int, recipes: Mapping[str, Recipe], is_light: bool = False) -> None:
        """A light one only mixes its experts."""
        experts = {name: recipe(stream, horizon) for name, recipe in recipes.items()}
        self.stream, panel = stream, Panel(stream, horizon, experts, taken=["persistence"])
        # No one memory suits every signal, so three mixes are mixed again.
        mixes = [Mix(0.99, 8)] if is_light else [Mix(0.9, 4), Mix(0.99, 8), Mix(0.999, 32)]
        self.first = self.second = self.last = Mixer(stream, horizon, panel, mixes)
        stages: dict[str, Stage] = {**experts, "first": self.first}
        if not is_light:
            self.second = Mixer(stream, horizon, Panel(stream, horizon, {"mix": self.first}), [Mix(0.99, 8)])
            corrector = Corrector(stream, horizon)
            rivals = Panel(stream, horizon, {"plain": self.second, "corrected": corrector})
            self.last = Mixer(stream, horizon, rivals, [Mix(0.997, 16)])
            stages |= {"second": self.second, "corrector": corrector, "last": self.last}
        self.result, self.chain = Panel(stream, horizon, {"result": self.last}), Chain(stages)

    def shares(self, channels: slice) -> Iterator[tuple[str, Array]]:
        """The kind of each expert, with its weight in each of these channels."""
        weights = self.first.weights[0]
        if self.last is not self.first:
            # The corrected forecast contains the plain one, so the network is credited with the error it removes.
            plain_error, corrected_error = (self.last.scores[0] + TINY).T
            network = self.last.weights[0, :, 1] * np.maximum(1 - corrected_error / plain_error, 0)
            weights = np.einsum("mck,cm,c->ck", self.first.weights, self.second.weights[0], 1 - network)
            yield "network", network[channels]
        yield from zip(self.first.sources.kinds, weights[channels].T, strict=True)
