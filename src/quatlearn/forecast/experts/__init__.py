"""The experts that a forecaster mixes. `Expert` says how to write another."""

from collections.abc import Callable
from functools import partial

from quatlearn.forecast.experts.analogues import Analogues
from quatlearn.forecast.experts.base import Expert
from quatlearn.forecast.experts.linear import DESIGNS, Design, LinearBank
from quatlearn.forecast.experts.means import RunningMeans
from quatlearn.stream.stream import Stream

# Makes an expert for a stream and a horizon.
Recipe = Callable[[Stream, int], Expert]

# The names are part of the model files.
RECIPES: dict[str, Recipe] = {
    "means": RunningMeans,
    "analogues": Analogues,
    **{name: partial(LinearBank, design=design) for name, design in DESIGNS.items()},
}
DEFAULT_EXPERTS = tuple(RECIPES)

# What a sensor and the partners that it has picked among many are forecast with.
PARTNER_RECIPES: dict[str, Recipe] = {
    "linear": partial(LinearBank, design=Design(0.999, 0.03, 128, {"wide": (1, 3, 8, 16)}))
}
