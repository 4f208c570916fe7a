"""`read`: from a file as it was saved to a `Recording`."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from quatlearn._core.checks import Array, one_of, real_number
from quatlearn._core.names import split_unit
from quatlearn.errors import InputError, ReadWarning
from quatlearn.io.columns import choose_columns
from quatlearn.io.gaps import Beat, dropped_rows, without_strays
from quatlearn.io.missing import find_sentinels, may_hold_sentinels
from quatlearn.io.output import PathLike
from quatlearn.io.recording import Recording
from quatlearn.io.source import open_table
from quatlearn.io.table import Notes, Table, some_places
from quatlearn.io.timing import Clock, find_clock, to_seconds


def read(
    path: PathLike,
    columns: Sequence[str | int] | None = None,
    *,
    sheet: str | int | None = None,
    member: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    rate: float | None = None,
) -> Recording:
    """Read columns of numbers from a text, NumPy, MATLAB, WAV, Excel or Parquet file, packed or not.

    Damage that can be stepped over, such as a cut-off last line, raises a `ReadWarning`. Anything that
    could give wrong numbers raises `InputError`.

    Args:
        path: The file.
        columns: Names or 0-based positions. By default the file's vector, if its names leave no doubt.
        sheet: Of a workbook with several sheets of numbers: a name or a position.
        member: Of a zip archive with several tables: a name.
        decimal: "." or ",", for a file whose numbers could be read either way.
        dayfirst: Whether 01/02/2024 is in February, for a file whose dates do not tell.
        rate: Samples a second, in the place of what the file says.
    """
    notes = Notes()
    options = {"sheet": sheet, "member": member, "decimal": decimal, "dayfirst": dayfirst, "rate": rate}
    recording = read_with(path, lambda table, _: choose_columns(table, columns, notes), notes, **options)
    for text in notes.warnings:
        warnings.warn(f"{path}: {text}", ReadWarning, stacklevel=2)
    return recording


def read_with(path: PathLike, choose: Callable[[Table, Notes], list[int]], notes: Notes, **options: Any) -> Recording:
    """`read`, with the columns picked by `choose` once the file's layout is known."""
    if options["decimal"] is not None:
        one_of(options["decimal"], "decimal", (".", ","))
    rate = None if options["rate"] is None else real_number(options["rate"], "rate", above=True)
    with open_table(path, notes, **options) as table:
        return _load(table, choose(table, notes), notes, options["dayfirst"], rate)


def _load(table: Table, chosen: list[int], notes: Notes, dayfirst: bool | None, rate: float | None) -> Recording:
    clock = find_clock(table, chosen, dayfirst)
    frame = table.load(sorted({*chosen, *(clock.positions if clock else [])}))
    if frame.empty:
        raise InputError("it holds no rows of numbers")
    values = np.column_stack([frame[position].to_numpy(float) for position in chosen])
    time, period, dropped = None, None, np.zeros(len(values), np.int64)
    if clock:
        clock.reconsider(frame)
        if clock.assumption and not rate:
            notes.add(f"{table.label(clock.positions[0])} {clock.assumption}; --rate sets the rate.")
        time = clock.read(frame, notes)
        order = _sample_order(values, to_seconds(time, clock.unit), frame.index, table.place, notes)
        values, time, places = values[order], time[order], frame.index[order]
        beat, dropped = _timing(time, clock, places, table.place, notes)
        if beat:
            period = beat.period / clock.unit if clock.unit else pd.Timedelta(seconds=beat.period)
            rate = rate or 1 / beat.period
    _mark_missing(values, notes)
    names = [table.names[position] for position in chosen]
    units = [table.units[position] or split_unit(table.names[position])[1] for position in chosen]
    return Recording(values, names, units, time if period else None, period, rate or table.rate, dropped, notes.lines)


def _sample_order(values: Array, seconds: Array, places: pd.Index, place: str, notes: Notes) -> slice:
    """The rows that are samples, from the oldest on."""
    if len(values) > 2 and not values[-1].any() and seconds[-1] < seconds[-2] > seconds[0]:
        notes.add(f"Left out {place} {places[-1]}, a closing row of zeros.")
        return slice(-1)
    untimed = np.flatnonzero(np.isnan(seconds))
    if 0 < len(untimed) < len(seconds) / 4 and untimed[0] == len(seconds) - len(untimed):  # such as totals
        notes.warn(f"Left out closing rows that have no time: {some_places(place, places[untimed].tolist())}.")
        return slice(untimed[0])
    steps = np.diff(seconds)
    if np.count_nonzero(steps < 0) > 10 * np.count_nonzero(steps > 0) + 1:
        notes.add("The newest row comes first, so the rows are reversed.")
        return slice(None, None, -1)
    return slice(None)


def _timing(time: pd.Index, clock: Clock, places: pd.Index, place: str, notes: Notes) -> tuple[Beat | None, np.ndarray]:
    seconds = to_seconds(time, clock.unit)
    if time.hasnans:
        notes.warn(f"No time could be read in {some_places(place, places[time.isna()].tolist())}.")
    backwards = np.append(False, np.diff(seconds) < 0)
    if backwards.any():
        notes.warn(
            f"Time runs backwards at {some_places(place, places[backwards].tolist())}; the rows keep their order."
        )
        seconds = without_strays(seconds)
    beat = Beat.of(seconds)
    if beat is None:
        return None, np.zeros(len(time), np.int64)
    dropped = dropped_rows(seconds, beat)
    if dropped.any():
        where = some_places(place, places[dropped > 0].tolist())
        notes.add(f"The times show {dropped.sum():,} dropped rows, which count as gaps, before {where}.")
    return beat, dropped


def _mark_missing(values: Array, notes: Notes) -> None:
    blank, marks = np.count_nonzero(np.isnan(values)), [np.empty(0)]
    for column in values.T if may_hold_sentinels(values) else []:
        found = find_sentinels(column)
        marks.append(column[found])
        column[found] = np.nan
    sentinels = np.concatenate(marks)
    if blank or len(sentinels):
        spellings = ", ".join(f"{value:g}" for value in np.unique(sentinels)[:5])
        written = f", {len(sentinels):,} of them written as {spellings}" if len(sentinels) else ""
        notes.add(f"Found {blank + len(sentinels):,} missing values{written}.")
