"""The stages that forecast one stream at one horizon, wired together: experts, mixers and the corrector."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from quatlearn._core.chains import Chain
from quatlearn.forecast.corrector import Corrector
from quatlearn.forecast.experts import Recipe
from quatlearn.forecast.experts.base import Panel
from quatlearn.forecast.mixing import Mix, Mixer
from quatlearn.stream.level import TINY
from quatlearn.stream.stream import Stream


class Ensemble:
    def __init__(self, stream: Stream, horizon: int, recipes: Mapping[str, Recipe]) -> None:
        experts = {name: recipe(stream, horizon) for name, recipe in recipes.items()}
        panel = Panel(stream, horizon, experts, taken=["persistence"])
        # No one memory suits every signal, so three mixes are mixed again.
        self.first = Mixer(stream, horizon, panel, [Mix(0.9, 4), Mix(0.99, 8), Mix(0.999, 32)])
        self.second = Mixer(stream, horizon, Panel(stream, horizon, {"mix": self.first}), [Mix(0.99, 8)])
        corrector = Corrector(stream, horizon)
        rivals = Panel(stream, horizon, {"plain": self.second, "corrected": corrector})
        self.last = Mixer(stream, horizon, rivals, [Mix(0.997, 16)])
        self.result = Panel(stream, horizon, {"result": self.last})
        self.chain = Chain(
            {**experts, "first": self.first, "second": self.second, "corrector": corrector, "last": self.last}
        )

    def shares(self) -> Counter[str]:
        """The weight of each kind of expert, summed over the channels."""
        # The corrected forecast contains the plain one, so the network is credited with the error it removes.
        plain_error, corrected_error = (self.last.scores[0] + TINY).T
        network = self.last.weights[0, :, 1] * np.maximum(1 - corrected_error / plain_error, 0)
        weights = np.einsum("mck,cm,c->k", self.first.weights, self.second.weights[0], 1 - network)
        shares = Counter[str]()
        for kind, weight in zip([*self.first.sources.kinds, "network"], [*weights, network.sum()], strict=True):
            shares[kind] += float(weight)  # type: ignore[assignment]
        return shares
