"""Choosing the columns to read: those asked for, or the file's one vector."""

import csv
import io
import itertools
import re
import shlex
from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np

from quatlearn._core.names import lettered_vectors, numbered_vectors, plain, split_unit
from quatlearn.errors import InputError
from quatlearn.io.table import Notes, Table
from quatlearn.io.timing import TIME_NAME

_NO_COMPONENT = re.compile(
    r"(?:^|[\W_])(?:abs(?:olute)?|magnitude|norm|total|resultant|record|counter|count|index|frame|packet"
    r"|seq(?:uence)?|sample|id|year|month|day|doy|hour|minute|status|flags?|diag\w*)(?:$|[\W_])"
)


def parse_columns(text: str) -> list[str]:
    """Names separated by commas; one that has a comma in it goes in double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


def as_option(names: Iterable[str]) -> str:
    """The shell words that select these columns."""
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(names)
    return f"--columns{'=' if text.getvalue().startswith('-') else ' '}{shlex.quote(text.getvalue())}"


def selector(table: Table, positions: Iterable[int]) -> list[str]:
    """The names of columns, or their positions where a name occurs twice."""
    return [table.names[at] if table.names.count(table.names[at]) == 1 else str(at) for at in positions]


def find_column(names: Sequence[str], wanted: str | int) -> int:
    """The position of a column, by its name as spelt, by its name loosely, or by its position."""
    if isinstance(wanted, str):
        bare = [plain(split_unit(name)[0]) for name in names]
        attempts = [(names, wanted), ([plain(name) for name in names], plain(wanted)), (bare, plain(wanted))]
        for spellings, key in attempts:
            matches = [position for position, spelling in enumerate(spellings) if spelling == key]
            if len(matches) > 1:
                raise InputError(f"{wanted!r} fits the columns at positions {matches}; give the position")
            if matches:
                return matches[0]
    is_position = isinstance(wanted, Integral) or (isinstance(wanted, str) and wanted.strip().isdecimal())
    if not is_position or not 0 <= int(wanted) < len(names):
        known = ", ".join(names[:100]) + (" ..." if len(names) > 100 else "")
        raise InputError(f"there is no column {wanted!r}; the columns are {known}, at positions 0 to {len(names) - 1}")
    return int(wanted)


def _is_index(values: np.ndarray, leading: bool) -> bool:
    """Whether a column counts up, as a counter or a time does."""
    steps = np.diff(values[~np.isnan(values)])
    if len(steps) < 2 or np.mean(steps > 0) < 0.98:
        return False
    return bool(
        (values % 1 == 0).all() or (np.abs(steps / np.median(steps) - 1) < (0.3 if leading else 1e-6)).mean() > 0.7
    )


def possible_components(table: Table) -> list[int]:
    """The numeric columns that hold something and are no time, counter or magnitude."""
    values = {position: table.preview[position].to_numpy(float) for position in table.numeric}
    kept = [
        position
        for position, column in values.items()
        if not TIME_NAME.search(plain(split_unit(table.names[position])[0]))
        and not _NO_COMPONENT.search(plain(table.names[position]))
        and not (np.isnan(column).all() or _is_index(column, position == 0))
    ]
    varying = [position for position in kept if np.nanmin(values[position]) < np.nanmax(values[position])]
    kept = varying if varying and len(table.preview) >= 20 else kept
    for magnitude in kept if len(kept) in (4, 5) else []:
        for others in itertools.combinations(set(kept) - {magnitude}, 3):
            length = np.sqrt(sum(values[position] ** 2 for position in others))
            mismatch = np.abs(length - values[magnitude])
            if np.isfinite(mismatch).any() and np.nanmedian(mismatch) < 0.01 * np.nanstd(length):
                return [position for position in kept if position != magnitude]
    return kept


def find_vectors(table: Table) -> list[list[int]]:
    """The likely vectors, each as positions in the order of its components."""
    numeric, possible = set(table.numeric), possible_components(table)
    names = [name if position in numeric else "" for position, name in enumerate(table.names)]
    vectors = lettered_vectors(names) or [v for v in numbered_vectors(names) if set(v) <= set(possible)]
    # One or two columns must be all there is beside the time, and show more than a line of a preamble would.
    is_whole = len(table.names) <= len(possible) + 1 and (len(table.preview) >= 3 or table.names[0] != "0")
    return vectors or ([possible] if len(possible) in (3, 4) or (len(possible) in (1, 2) and is_whole) else [])


def sole_vector(vectors: list[list[int]]) -> list[int] | None:
    """The only vector, or else the only one of four components: an orientation, or wind with temperature."""
    leading = [vector for vector in vectors if len(vector) == 4] or vectors
    return leading[0] if len(leading) == 1 else None


def choose_columns(table: Table, columns: Sequence[str | int] | str | None, notes: Notes) -> list[int]:
    if columns is None:
        vectors = find_vectors(table)
        if chosen := sole_vector(vectors):
            notes.add(f"Took the columns {', '.join(selector(table, chosen))}; --columns chooses others.")
            return chosen
        if vectors:
            options = "".join(f"\n  {as_option(selector(table, vector))}" for vector in vectors)
            raise InputError(f"it holds several vectors; choose one with{options}")
        usable = ", ".join(selector(table, possible_components(table))[:100]) or "none"
        raise InputError(f"no vector is evident; choose the columns with --columns. The candidates are: {usable}")
    chosen = [
        find_column(table.names, name) for name in (parse_columns(columns) if isinstance(columns, str) else columns)
    ]
    if not chosen:
        raise InputError("no columns are named")
    for position in chosen:
        if chosen.count(position) > 1:
            raise InputError(f"{table.label(position)} is asked for twice")
        if position not in table.numeric:
            example = table.preview[position].iloc[0]
            place = f"{table.place} {table.preview.index[0]}"
            text = example.decode(errors="replace") if isinstance(example, bytes) else str(example)
            raise InputError(f"{table.label(position)} holds text such as {text!r} ({place}), not numbers")
    return chosen
