"""Time columns: finding one, and reading its spelling."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from quatlearn._core.checks import Array
from quatlearn._core.names import plain, split_unit
from quatlearn.io.cells import IS_CLOCK, IS_DATE, IS_STAMP
from quatlearn.io.table import Notes, Table

TIME_NAME = re.compile(
    r"time|stamp|elapsed|(?:^|[\W_])(?:n?secs?|(?:nano)?seconds|millis|micros|epoch|utc|date|zeit)(?:$|[\W_])|^t(?:_?[mun]?s)(?<!^ts)$"
)
_UNITS = {
    1e-9: r"ns|nsecs?|nanos(?:econds?)?",
    1e-6: r"[uµμ]s|usecs?|micros(?:econds?)?",
    1e-3: r"ms|msecs?|millis(?:econds?)?",
    1.0: r"s|secs?|seconds?",
    60.0: r"min|minutes?",
    3600.0: r"h|hours?",
    86400.0: r"days?",
}


@dataclass
class Clock:
    """Which columns tell the time, and how to read them.

    Attributes:
        positions: One column, a date and a time of day, or seconds and nanoseconds.
        unit: Seconds in one unit of a numeric column; 0 for dates and times of day.
        digits: 12 or 14 where a number spells a date, as 202401311230 does, and 6 for hhmmss.
        assumption: What was guessed about a number that has no unit, to follow the column's name in a note.
    """

    positions: list[int]
    unit: float = 0.0
    dayfirst: bool | None = None
    digits: int = 0
    assumption: str = ""

    def reconsider(self, frame: pd.DataFrame) -> None:
        """Check a guessed unit against all rows. Counted plainly, hhmmss would leap at every full minute."""
        numbers = frame[self.positions[0]].dropna().to_numpy(float) if self.assumption else np.empty(0)
        could_be = (numbers >= 0) & (numbers < 240_000) & (numbers % 100 < 60) & (numbers % 10_000 < 6000)
        if len(numbers) > 2 and could_be.all() and _leaps(_from_hhmmss(numbers)) < _leaps(numbers):
            self.unit, self.digits, self.assumption = 0.0, 6, "is taken as hhmmss"

    def read(self, frame: pd.DataFrame, notes: Notes) -> pd.Index:
        """Numbers as the file has them, dates as a DatetimeIndex, times of day as a TimedeltaIndex."""
        first, *second = (frame[position] for position in self.positions)
        if self.digits == 6:
            return _unwrapped(pd.to_timedelta(np.rint(_from_hhmmss(first.to_numpy(float)) * 1e6), "us"))
        if self.digits:
            return _from_digits(first.to_numpy(float) * 10 ** (14 - self.digits))
        if self.unit:
            return pd.Index(first + second[0] * 1e-9 if second else first, name=None)
        if first.dtype.kind in "Mm":
            return pd.Index(first, name=None)
        cells = np.strings.strip(first.to_numpy().astype("S"))
        if second:
            cells = np.strings.add(np.strings.add(cells, b" "), np.strings.strip(second[0].to_numpy().astype("S")))
        example = next((cell.decode(errors="replace") for cell in cells if cell.strip()), "")
        if IS_CLOCK(example):
            times = self._parse(np.strings.add(b"2000-01-01 ", cells), f"2000-01-01 {example}", notes)
            return _unwrapped(times - times.normalize())
        return self._parse(cells, example, notes)

    def _parse(self, cells: Array, example: str, notes: Notes) -> pd.DatetimeIndex:
        # One spelling for the seconds: always there, and always with a fraction after a point.
        text = pd.Series(np.strings.decode(cells, errors="replace"), dtype="str")
        text = text.str.replace(r"(^|[T _])\s*(\d\d?:\d\d)($|[^:\d])", r"\1\2:00\3", regex=True)
        text = text.str.replace(r"(:\d\d:\d\d)[,:](\d)", r"\1.\2", regex=True)
        text = text.str.replace(r"(:\d\d:\d\d)($|[^.])", r"\1.0\2", regex=True)
        numeric = re.match(r"\d\d?([-/.])\d\d?\1(\d\d)(\d\d)?", example)
        if not numeric:
            return _to_dates(text, None)
        mark, year = numeric[1], "%Y" if numeric[3] else "%y"
        twelve_hours = bool(re.search("[ap]m", example, re.I))
        clock = "" if IS_DATE(example) else " %I:%M:%S.%f %p" if twelve_hours else " %H:%M:%S.%f"
        text = text.str.replace(r",?[T _]+", " ", regex=True)
        orders = [self.dayfirst] if self.dayfirst is not None else [not twelve_hours, twelve_hours]
        spellings = {True: f"%d{mark}%m{mark}{year}{clock}", False: f"%m{mark}%d{mark}{year}{clock}"}
        readings = {first: _to_dates(text, spellings[first]) for first in orders}
        # With day and month exchanged, dates fail, or leap at midnight.
        faults = {
            first: (times.isna().sum(), np.abs(np.diff(times.dropna().asi8)).sum()) for first, times in readings.items()
        }
        self.dayfirst = min(orders, key=faults.__getitem__)
        if (
            len(orders) == 2
            and faults[True] == faults[False]
            and mark != "."
            and not readings[True].equals(readings[False])
        ):
            notes.warn(
                f"Dates such as {example} are read {'day' if self.dayfirst else 'month'} first; "
                f"--{'month' if self.dayfirst else 'day'}-first reads them the other way."
            )
        return readings[self.dayfirst]


def _leaps(times: Array) -> int:
    steps = np.diff(times)
    return int(np.count_nonzero(steps > 1.5 * np.median(steps[steps > 0]))) if (steps > 0).any() else 0


def _from_hhmmss(numbers: Array) -> Array:
    return numbers // 10_000 * 3600 + numbers // 100 % 100 * 60 + numbers % 100


def _unwrapped(since_midnight: pd.TimedeltaIndex) -> pd.TimedeltaIndex:
    """Times of day, counted on past each midnight."""
    days = np.cumsum(np.diff(since_midnight.total_seconds(), prepend=0) < -43200)
    return since_midnight + pd.to_timedelta(days, "D")


def _from_digits(numbers: Array) -> pd.DatetimeIndex:
    """From YYYYMMDDhhmmss.ff, the spelling of the flux networks. A double holds no finer fraction."""
    minutes = pd.Series(numbers // 100).astype("Int64").astype(str)
    start = pd.DatetimeIndex(pd.to_datetime(minutes, format="%Y%m%d%H%M", errors="coerce")).as_unit("ns")
    return start + pd.to_timedelta(np.rint(numbers % 100 * 100) * 10, "ms")


def _to_dates(text: pd.Series, spelling: str | None) -> pd.DatetimeIndex:
    example = next((cell for cell in text if cell.strip()), "")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # pandas doubts day-first dates
        spelling = spelling or (
            "ISO8601" if re.match(r"\d{4}-", example) and example[-1] not in "MmCT" else guess_datetime_format(example)
        )
    times = pd.DatetimeIndex(pd.to_datetime(text, format=spelling or "mixed", errors="coerce", utc=True), name=None)
    has_zone = re.search(r":\d\d\.\d+\s?(?:Z|UTC|GMT|[+-]\d)", example)
    return (times if has_zone else times.tz_localize(None)).as_unit("ns")


def _rises(column: pd.Series) -> bool:
    steps = np.diff(column.dropna().to_numpy(float))
    return column.notna().any() and (
        len(steps) < 2 or (steps.any() and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.9)
    )


def _stated_unit(table: Table, position: int) -> float | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{table.names[position]} {table.units[position]}").casefold()
    return next((unit for unit, name in _UNITS.items() if re.search(rf"(?:^|[\W_])(?:{name})(?:$|[\W_])", words)), None)


def epoch_unit(number: float) -> float | None:
    """The unit, in seconds, in which a number is a Unix time between 1989 and 2096."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 6e8 < number * unit < 4e9), None)


def _numeric_clock(table: Table, position: int) -> Clock:
    values = table.preview[position].dropna().to_numpy(float)
    digits = f"{values[0]:.2f}"[:-3]
    if re.fullmatch(r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d(?:[0-5]\d)?", digits) and not _stated_unit(
        table, position
    ):
        return Clock([position], digits=len(digits))
    if "hhmmss" in plain(f"{table.names[position]} {table.units[position]}"):
        return Clock([position], digits=6)
    following = plain(table.names[position + 1]) if position + 1 in table.numeric else ""
    if re.search(rf"(?:^|[\W_])(?:{_UNITS[1e-9]})$", following) and (values % 1 == 0).all() and values.max() < 1e10:
        return Clock([position, position + 1], 1.0)
    epoch = epoch_unit(values[0])
    unit = _stated_unit(table, position)
    if unit is None:
        steps = np.abs(np.diff(values))
        step, whole = np.median(steps[steps > 0]) if steps.any() else 1.0, np.mean(values % 1 == 0) > 0.9
        is_serial_day = (
            25_000 < values[0] < 60_000 and not whole and ("date" in plain(table.names[position]) or step < 1e-4)
        )
        guess = (
            86400.0
            if is_serial_day
            else 1.0
            if not whole or step < 2 or step % 60 == 0
            else 1e-3
            if step <= 1000
            else 1e-6
        )
        unit = epoch if epoch and step * epoch <= 86400 else guess
        if not epoch:
            name = {86400.0: "days", 1.0: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds"}[unit]
            return Clock([position], unit, assumption=f"has no unit and is taken as {name}")
    return Clock([position], unit)


def find_clock(table: Table, components: list[int], dayfirst: bool | None = None) -> Clock | None:
    """The columns that tell the time, if any do. None of the `components` is taken for one."""
    examples = {}
    for position, column in table.preview.items():
        if column.dtype.kind in "Mm":
            return Clock([position])
        if position not in table.numeric:
            cells = (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in column)
            examples[position] = next((cell.strip() for cell in cells if cell.strip()), "")
    stamps, dates, clocks = (
        [at for at, cell in examples.items() if fits(cell)] for fits in (IS_STAMP, IS_DATE, IS_CLOCK)
    )
    if stamps or clocks:
        return Clock(stamps[:1] or dates[:1] + clocks[:1], dayfirst=dayfirst)
    for position in table.numeric:
        column, name = table.preview[position], plain(split_unit(table.names[position])[0])
        unnamed = name == "0" and (column.min() > 6e8 or ((column % 1 > 0).any() and column.is_monotonic_increasing))
        if position not in components and (TIME_NAME.search(name) or name in ("t", "ts") or unnamed) and _rises(column):
            return _numeric_clock(table, position)
    return Clock(dates[:1], dayfirst=dayfirst) if dates else None


def to_seconds(times: pd.Index, unit: float, origin: object = None) -> Array:
    """Seconds since `origin`, by default the first time; NaN where a time is missing."""
    if isinstance(times, pd.DatetimeIndex) and origin is None and not times.hasnans:  # the same, but quicker
        return (times.asi8 - times.asi8[0]) / (np.timedelta64(1, "s") / np.timedelta64(1, times.unit))
    elapsed = times - (times[times.notna().argmax()] if origin is None else origin)
    return elapsed.to_numpy(float) * unit if unit else np.asarray(elapsed / pd.Timedelta(seconds=1))
