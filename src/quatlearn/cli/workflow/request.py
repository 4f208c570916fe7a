"""What the user asked for, and what that means for a given table."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from quatlearn._core.checks import Array
from quatlearn.errors import InputError
from quatlearn.forecast.forecaster import horizons_of
from quatlearn.io.columns import choose_columns, find_column, parse_columns
from quatlearn.io.names import quaternion_order
from quatlearn.io.table import Notes, Table
from quatlearn.stream.orientation import is_orientation

DEFAULT_HORIZON = "10"
_SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}


@dataclass(frozen=True)
class Channels:
    """How the chosen columns, in the user's order, make a signal (n, sensors, width)."""

    names: list[str]
    order: list[int]  # the column behind each channel
    width: int
    orientation: bool

    def to_signal(self, values: Array) -> Array:
        return values[:, self.order].reshape(len(values), -1, self.width)

    def to_columns(self, signal: Array) -> Array:
        """From (..., sensors, width) back to (..., columns)."""
        return signal.reshape(*signal.shape[:-2], len(self.order))[..., np.argsort(self.order)]


@dataclass(frozen=True)
class Request:
    """The options of a forecast. Empty lists and None leave the choice to the data."""

    columns: list[str] = field(default_factory=list)  # one list of names for each sensor
    horizons: list[str] = field(default_factory=list)
    scalar: list[str] = field(default_factory=list)
    orientation: bool | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # the options of `read`

    def check(self, option: str = "--columns") -> None:
        """Refuse what is wrong whatever the file."""
        counts = [len(parse_columns(names)) for names in self.columns]
        if not set(counts) <= {3} and not set(counts) <= {4}:
            raise InputError(
                f"{option} needs 3 or 4 columns, and as many for each sensor, not {' and '.join(map(str, counts))}; "
                f"repeat {option} for several sensors"
            )
        for word in self._horizon_words():
            if _parse_horizon(word)[1] is None:
                horizons_of(int(word))

    def _horizon_words(self) -> list[str]:
        return [word.strip() for text in self.horizons or [DEFAULT_HORIZON] for word in text.split(",")]

    def choose(self, table: Table, notes: Notes) -> list[int]:
        names = [name for text in self.columns for name in parse_columns(text)]
        return choose_columns(table, names or None, notes)

    def horizons_at(self, rate: float | None, notes: Notes) -> list[int]:
        """The horizons in samples."""
        horizons = []
        for word in self._horizon_words():
            number, unit = _parse_horizon(word)
            if unit:
                if not rate:
                    raise InputError(
                        f"a horizon of {word} needs the sampling rate; give --rate, or a number of samples"
                    )
                number = round(min(number * unit * rate, 1e18))
                if number < 1:
                    raise InputError(f"a horizon of {word} is less than one sample at {rate:.4g} Hz; give a longer one")
                notes.add(f"A horizon of {word} is {number} samples at {rate:.4g} Hz.")
            horizons.append(int(number))
        return horizons_of(list(dict.fromkeys(horizons)))

    def channels(self, names: list[str], values: Array, notes: Notes) -> Channels:
        """Recognise unit quaternions, and put their scalar first."""
        width = len(names) // max(len(self.columns), 1)
        groups = [list(range(start, start + width)) for start in range(0, len(names), width)]
        if width == 3 and (self.orientation or self.scalar):
            raise InputError("--orientation and --scalar need 4 columns for each sensor")
        scalars = [find_column(names, name) for name in self.scalar]
        orders = [quaternion_order([names[at] for at in group]) if width == 4 else None for group in groups]
        # An accelerometer at rest has unit length too, roughly. So unless the names agree, it must be exact.
        tolerance = 0.02 if scalars or all(orders) else 0.002 if len(values) > 10 else 1e-4
        is_unit = is_orientation(values.reshape(len(values), -1, width), tolerance)
        if self.orientation and not is_unit and not is_orientation(values.reshape(len(values), -1, width), 0.5):
            raise InputError("--orientation needs quaternions of about unit length; leave it out for other signals")
        orientation = is_unit if self.orientation is None else self.orientation
        order: list[int] = []
        for group, by_name in zip(groups, orders, strict=True):
            own = [group[at] for at in by_name] if by_name and orientation else group
            order += sorted(own, key=lambda at: at not in scalars)
        if orientation:
            first = ", ".join(names[at] for at in order[::4])
            notes.add(
                f"These are unit quaternions, so they are forecast as orientations, with {first} as the scalar; "
                "--scalar and --no-orientation change that."
            )
        return Channels(names, order, width, orientation)


def _parse_horizon(word: str) -> tuple[float, float | None]:
    """A number, and the seconds in its unit if it has one."""
    if re.fullmatch(r"[-+]?\d{1,30}", word):
        return int(word), None
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(ms|s|min|h)", word):
        return float(match[1]), _SECONDS[match[2]]
    raise InputError(
        f"horizon must be a whole number of samples from 1 to 100,000, or a time such as 0.5s, not {word!r}"
    )
