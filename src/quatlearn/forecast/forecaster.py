"""The default forecaster."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.chains import Stage
from quatlearn._core.checks import Array, as_floats, as_vectors, one_of, real_number, refuse_large, whole_number
from quatlearn._core.memory import check_memory
from quatlearn.errors import InputError
from quatlearn.forecast.ensemble import Ensemble
from quatlearn.forecast.experts import DEFAULT_EXPERTS, RECIPES, Recipe
from quatlearn.forecast.intervals import Outlet
from quatlearn.stream.engine import Engine, Feed, Port, Recent, succeeds
from quatlearn.stream.intake import Intake
from quatlearn.stream.layout import Shapes
from quatlearn.stream.model import StreamModel
from quatlearn.stream.orientation import Entrance
from quatlearn.stream.stream import Stream

MAX_HORIZON = 100_000
MAX_HORIZONS = 100
MAX_SENSORS = 16
MAX_OUTPUTS = 1024  # horizons times channels
RECENT = 4096  # samples kept for a later release to replay
_LARGEST = 1e100  # squares of larger values could overflow in sums


class Intervals(NamedTuple):
    """Forecasts with the bounds of each component's prediction interval; those are NaN at the very start."""

    ahead: Array
    lower: Array
    upper: Array


def horizons_of(horizon: int | Sequence[int]) -> list[int]:
    """One or several horizons as a checked list."""
    given = list(horizon[: MAX_HORIZONS + 1]) if isinstance(horizon, Sequence | np.ndarray) else [horizon]
    horizons = [whole_number(value, "horizon", 1, MAX_HORIZON) for value in given]
    if not 0 < len(horizons) <= MAX_HORIZONS or len(set(horizons)) < len(horizons):
        raise InputError(f"give from 1 to {MAX_HORIZONS} horizons, and none twice")
    return horizons


class Forecaster(StreamModel):
    """Forecasts a stream as it comes, from its past alone, with nothing to tune.

    It mixes some two dozen experts by their recent errors. A signal is (n, 3), (n, 4) or (n, sensors, 3 or 4),
    and each channel may have its own unit. NaN marks a gap, which is bridged.

    Args:
        horizon: How many samples ahead. A list forecasts several horizons in one pass.
        orientation: The samples are unit quaternions, so q and -q are alike. A forecast then has unit
            norm, and the sign nearest to the sample that it starts from.
        coverage: The share of outcomes that the intervals of `run_intervals` should hold.
        experts: In the place of `DEFAULT_EXPERTS`: their names, and your own subclasses of `Expert`.

    Attributes:
        samples_seen: The number of rows taken in so far.
    """

    ADJUSTABLE = ("coverage",)

    def __init__(
        self,
        horizon: int | Sequence[int] = 1,
        orientation: bool = False,
        coverage: float = 0.9,
        *,
        experts: Sequence[str | Recipe] | None = None,
    ) -> None:
        self._horizons = horizons_of(horizon)
        self.horizon = list(self._horizons) if np.ndim(horizon) else self._horizons[0]
        self.orientation = bool(orientation)
        self.coverage = real_number(coverage, "coverage", 0.5, 0.999)
        self.experts = None if experts is None else tuple(experts)
        self._recipes = _recipes_of(DEFAULT_EXPERTS if self.experts is None else self.experts)
        super().__init__()

    def run(self, signal: ArrayLike) -> Array:
        """Row t forecasts sample t + horizon from the samples up to t. Continues the last call.

        The result is shaped like `signal`. With a list of horizons, they make a new second axis.
        """
        return self._run(signal, keep_widths=False)[0]

    def run_intervals(self, signal: ArrayLike) -> Intervals:
        """`run`, with prediction intervals from the errors made so far."""
        ahead, widths = self._run(signal, keep_widths=True)
        return Intervals(ahead, ahead - widths, ahead + widths)

    def update(self, sample: ArrayLike) -> Array:
        """`run` for a single sample, which has no time axis."""
        sample = as_floats(sample, "sample")
        with self._lock:
            if self._layout and sample.shape == self._layout.targets:
                held, ahead, feed = self._single or self._prepare_single()
                held[...] = sample
                if succeeds(feed.address):  # if not, `run` says why
                    return ahead.copy()
            return self.run(sample[None])[0]

    @property
    def shares(self) -> dict[str, float]:
        """How the weight is spread over the kinds of expert just now, averaged over channels and horizons."""
        with self._lock:
            if not self._engine:
                return {"persistence": 1.0}
            shares = Counter[str]()
            for ensemble in self._engine.ensembles:
                shares.update(ensemble.shares())
        return {kind: share / shares.total() for kind, share in shares.items()}

    def _prepare_single(self) -> tuple[Array, Array, Feed]:
        assert self._engine
        rows, shape = self._blank_rows(self._layout, 1), self._layout.targets
        ahead = rows.outputs.reshape(*np.shape(self.horizon), *shape)
        self._single = rows.targets.reshape(shape), ahead, Feed([self._engine], rows)
        return self._single

    def _layout_from(self, description: Any) -> Shapes:
        return Shapes.described(description)

    def _widths(self, layout: Shapes) -> tuple[int, int, int]:
        return 0, math.prod(layout.targets), len(self._horizons) * math.prod(layout.targets)

    def _explain(self, row: int, inputs: Array, targets: Array) -> Exception:
        refuse_large(targets, "signal", _LARGEST)
        return ArithmeticError(f"the forecaster stopped at sample {row}")

    def _build(self, layout: Shapes) -> Engine:
        shape, longest = layout.targets, max(self._horizons)
        sensors = whole_number(math.prod(shape[:-1]), "the number of sensors", 1, MAX_SENSORS)
        if self.orientation and shape[-1] != 4:
            raise InputError("orientation=True needs quaternions, with a last axis of 4")
        outputs = whole_number(self._widths(layout)[2], "horizons times channels", 1, MAX_OUTPUTS)
        size = 8 * outputs * (150 * longest + 25_000)
        check_memory(size, "a forecaster for these horizons", "use fewer or shorter ones, or fewer sensors")
        stream = Stream(port := Port(), sensors, shape[-1], longest + 1)
        entrance = Entrance(port, stream.channels, self.orientation)
        stages: dict[str, Stage] = {"entrance": entrance, "intake": Intake(stream, entrance.samples)}
        ensembles = [Ensemble(stream, horizon, self._recipes) for horizon in self._horizons]
        for index, (horizon, ensemble) in enumerate(zip(self._horizons, ensembles, strict=True)):
            outlet = Outlet(stream, entrance, ensemble.result, horizon, index * stream.channels, self.coverage)
            stages |= {f"ahead {horizon}": ensemble.chain, f"intervals {horizon}": outlet}
        work = 12_000 * outputs * sensors**2
        engine = Engine(Recent(port, RECENT, 0, stream.channels), stages, work, np.nextafter(_LARGEST, 0))
        engine.ensembles = ensembles
        return engine

    def _run(self, signal: ArrayLike, keep_widths: bool) -> tuple[Array, Array]:
        samples = as_vectors(signal, "signal", largest=_LARGEST)
        count, layout = len(samples), Shapes((0,), samples.shape[1:])
        with self._started(layout) as engine:
            _, channels, outputs = self._widths(layout)
            ahead, widths = np.empty((count, outputs)), np.empty((count * keep_widths, outputs))
            self._feed(engine, np.empty((count, 0)), samples.reshape(count, channels), ahead, widths)
        shape = *np.shape(self.horizon), *layout.targets
        return ahead.reshape(count, *shape), widths.reshape(len(widths), *shape)


def _recipes_of(experts: Sequence[str | Recipe]) -> dict[str, Recipe]:
    recipes = {}
    for expert in experts:
        name = getattr(expert, "__name__", "own") if callable(expert) else one_of(expert, "an expert", RECIPES)
        if name in recipes:
            raise InputError(f"experts has two of the name {name!r}")
        recipes[name] = expert if callable(expert) else RECIPES[name]
    return recipes
