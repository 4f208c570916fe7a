"""The experts that a forecaster mixes. `Expert` says how to write another."""

from collections.abc import Callable
from functools import partial

from quatlearn.forecast.experts.analogues import Analogues
from quatlearn.forecast.experts.base import Expert
from quatlearn.forecast.experts.linear import DESIGNS, LinearBank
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
