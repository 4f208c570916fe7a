"""The default forecaster."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quatlearn._core.checks import Array, as_floats, as_vectors, real_number, whole_number
from quatlearn._core.memory import check_memory
from quatlearn._core.model import Model, State, fill_arrays
from quatlearn.errors import InputError
from quatlearn.forecast.ensemble import Ensemble

MAX_HORIZON = 100_000
MAX_HORIZONS = 100
MAX_SENSORS = 16
MAX_OUTPUTS = 1024  # horizons times channels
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


class Forecaster(Model):
    """Forecasts a stream as it comes, from its past alone, with nothing to tune.

    It mixes some two dozen experts by their recent errors. A signal is (n, 3), (n, 4) or (n, sensors, 3 or 4),
    and each channel may have its own unit. NaN marks a gap, which is bridged.

    Args:
        horizon: How many samples ahead. A list forecasts several horizons in one pass.
        orientation: The samples are unit quaternions, so q and -q are alike. A forecast then has unit
            norm, and the sign nearest to the sample that it starts from.
        coverage: The share of outcomes that the intervals of `run_intervals` should hold.

    Attributes:
        samples_seen: The number of rows taken in so far.
    """

    def __init__(self, horizon: int | Sequence[int] = 1, orientation: bool = False, coverage: float = 0.9) -> None:
        self._horizons = np.array(horizons_of(horizon))
        self.horizon = self._horizons.tolist() if np.ndim(horizon) else int(self._horizons[0])
        self.orientation = bool(orientation)
        self.coverage = real_number(coverage, "coverage", 0.5, 0.999)
        self.set_state({})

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
        return self.run(as_floats(sample, "sample")[None])[0]

    @property
    def shares(self) -> dict[str, float]:
        """How the weight is spread over the kinds of expert just now, averaged over channels and horizons."""
        return self._ensemble.shares() if self._ensemble else {"persistence": 1.0}

    def get_state(self) -> State:
        if not self._ensemble:
            return {}
        arrays = {name: array.copy() for name, array in self._ensemble.state.items()}
        return {"shape": list(self._shape), "samples_seen": self.samples_seen, **arrays}

    def set_state(self, state: State) -> None:
        ensemble = self._build(tuple(state["shape"])) if state else None
        if ensemble:
            fill_arrays(ensemble.state, state)
        self.samples_seen = whole_number(state.get("samples_seen", 0), "samples_seen", 0)
        self._ensemble, self._shape = ensemble, tuple(state.get("shape", ()))

    def _build(self, shape: tuple[int, ...]) -> Ensemble:
        sensors = whole_number(math.prod(shape[:-1]), "the number of sensors", 1, MAX_SENSORS)
        if self.orientation and shape[-1] != 4:
            raise InputError("orientation=True needs quaternions, with a last axis of 4")
        outputs = whole_number(len(self._horizons) * math.prod(shape), "horizons times channels", 1, MAX_OUTPUTS)
        size = 8 * outputs * (50 * int(self._horizons.max()) + 25_000)
        check_memory(size, "a forecaster for these horizons", "use fewer or shorter ones, or fewer sensors")
        return Ensemble(self._horizons, sensors, shape[-1], self.orientation, self.coverage)

    def _run(self, signal: ArrayLike, keep_widths: bool) -> tuple[Array, Array]:
        samples = as_vectors(signal, "signal", largest=_LARGEST)
        shape = samples.shape[1:]
        if self._ensemble is None:
            self._ensemble, self._shape = self._build(shape), shape
        if shape != self._shape:
            raise InputError(f"this forecaster takes samples shaped {self._shape}, not {shape}; reset() frees that")
        ahead = np.empty((len(samples), *np.shape(self.horizon), *shape))
        widths = np.empty_like(ahead if keep_widths else ahead[:0])
        block = self._ensemble.block
        before = self.get_state() if len(samples) >= 256 else None  # a copy would dwarf a short call
        try:
            for start in range(0, len(samples), block):
                rows = slice(start, start + block)
                piece = samples[rows].reshape(len(ahead[rows]), -1, shape[-1])
                forecasts, half_widths = self._ensemble.run(piece, self.samples_seen)
                self.samples_seen += len(piece)
                ahead[rows] = forecasts.reshape(ahead[rows].shape)
                if keep_widths:
                    widths[rows] = half_widths.reshape(ahead[rows].shape)
        except KeyboardInterrupt:  # the caller gets no forecasts, so nothing may be learnt
            if before is not None:
                self.set_state(before)
            raise
        return ahead, widths
