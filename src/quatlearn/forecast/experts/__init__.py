"""The experts that a forecaster mixes. `Expert` says how to write another."""

from collections.abc import Callable
from functools import partial

from quatlearn.forecast.experts.analogues import Analogues
from quatlearn.forecast.experts.base import Expert
from quatlearn.forecast.experts.linear import DESIGNS, Design, LinearBank
from quatlearn.forecast.experts.long import LongLags
from quatlearn.forecast.experts.means import RunningMeans
from quatlearn.forecast.experts.motion import Lattice, Velocity
from quatlearn.stream.stream import Stream

# Makes an expert for a stream and a horizon.
Recipe = Callable[[Stream, int], Expert]

# The names are part of the model files.
RECIPES: dict[str, Recipe] = {
    "means": RunningMeans,
    **{name: partial(LinearBank, design=design) for name, design in DESIGNS.items()},
    "long": LongLags,
    "analogues": partial(Analogues, reach=8128, memories=(0.7, 0.9, 0.98)),
    "near analogues": partial(Analogues, reach=1984, memories=(0.93,)),
}
PRESETS = {"full": ("means", *DESIGNS, "long", "analogues"), "fast": ("means", *DESIGNS, "near analogues")}
DEFAULT_EXPERTS = PRESETS["full"]

# These are of use after a handful of samples. Every forecaster has them, to start with and to fall back on.
SIMPLE_RECIPES: dict[str, dict[str, Recipe]] = {
    "full": {
        "velocity": Velocity,
        "means": RunningMeans,
        **{f"lattice {order}": partial(Lattice, order=order, forgetting=0.99) for order in (1, 2, 4)},
        "lattice 8": partial(Lattice, order=8, forgetting=0.997),
    },
    "fast": {"velocity": Velocity},
    "pose": {"velocity": Velocity, **{f"lattice {n}": partial(Lattice, order=n, forgetting=0.99) for n in (1, 3)}},
}

# What a sensor and the partners that it has picked among many are forecast with.
PARTNER_RECIPES: dict[str, Recipe] = {
    "linear": partial(LinearBank, design=Design(0.999, 0.03, 128, {"wide": (1, 3, 8, 16)}, haste=1 / 4))
}
