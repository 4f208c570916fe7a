"""Carrying a forecaster from one recording to the next."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from quatlearn.cli.workflow.request import Channels, Request
from quatlearn.errors import InputError
from quatlearn.forecast import Forecaster
from quatlearn.io.models import load_with_context, save
from quatlearn.io.table import Notes

_LONGEST_GAP = 1000  # beyond the horizon; the forecaster has long since settled by then


def _date(time: pd.Index | None, row: int) -> float | None:
    """A row's time as a number, if it is a date or an epoch and so means the same in another file."""
    if time is None or pd.isna(time[row]):
        return None
    if isinstance(time, pd.DatetimeIndex):
        return float(time[row].timestamp())
    units = (1.0, 1e-3, 1e-6, 1e-9) if time.dtype.kind in "iuf" else ()
    return next((float(time[row] * unit) for unit in units if 6e8 < time[row] * unit < 4e9), None)


@dataclass
class Carried:
    """A forecaster, and what must stay the same for it to go on."""

    forecaster: Forecaster
    channels: Channels
    rate: float | None
    last_date: float | None = None

    @property
    def horizons(self) -> list[int]:
        return np.atleast_1d(self.forecaster.horizon).tolist()

    @property
    def longest_gap(self) -> int:
        return max(self.horizons) + _LONGEST_GAP

    def follow(self, time: pd.Index | None, notes: Notes) -> None:
        """Bridge the time between the forecaster's last sample and the first of `time`."""
        first = _date(time, 0)
        if first is None or self.last_date is None:
            return
        if first <= self.last_date:
            raise InputError("the resumed model has already seen this time or a later one; give the next file")
        if self.rate and (missing := round((first - self.last_date) * self.rate) - 1) > 0:
            notes.add(f"{missing:,} samples lie between the resumed model and these rows, and count as a gap.")
            shape = self.channels.to_signal(np.zeros((1, len(self.channels.names)))).shape[1:]
            self.forecaster.run(np.full((min(missing, self.longest_gap), *shape), np.nan))

    def reach(self, time: pd.Index | None) -> None:
        self.last_date = _date(time, -1)

    def save(self, path: Path) -> None:
        save(self.forecaster, path, {"channels": asdict(self.channels), "rate": self.rate, "last_date": self.last_date})


def start(
    request: Request, names: list[str], values: np.ndarray, rate: float | None, resume: Path | None, notes: Notes
) -> Carried:
    """A new forecaster for these columns, or the saved one if it fits them."""
    channels = request.channels(names, values, notes)
    if resume is None:
        horizons = request.horizons_at(rate, notes)
        return Carried(
            Forecaster(horizons[0] if len(horizons) == 1 else horizons, channels.orientation), channels, rate
        )
    model, context = load_with_context(resume)
    if not isinstance(model, Forecaster) or "channels" not in context:
        raise InputError(f"{resume} was not written by quatlearn forecast --save, so its columns are unknown")
    carried = Carried(model, Channels(**context["channels"]), rate or context["rate"], context["last_date"])
    if carried.channels.names != names:
        raise InputError(
            f"{resume} was trained on the columns {', '.join(carried.channels.names)}, not {', '.join(names)}"
        )
    if carried.channels != channels:
        raise InputError(
            f"{resume} groups these columns otherwise; give --columns, --scalar and --orientation as before"
        )
    if request.horizons and (horizons := request.horizons_at(carried.rate, notes)) != carried.horizons:
        raise InputError(f"{resume} was trained for the horizon {model.horizon}, not {', '.join(map(str, horizons))}")
    if rate and context["rate"] and abs(rate / context["rate"] - 1) > 0.05:
        raise InputError(f"{resume} was trained at {context['rate']:.4g} Hz, but these rows come at {rate:.4g} Hz")
    return carried
