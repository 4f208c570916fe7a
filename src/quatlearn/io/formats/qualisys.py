"""Qualisys' exports of markers: lines of a key and its values, and then the rows, with or without a header."""

from functools import partial

import pandas as pd

from quatlearn.io.table import Table
from quatlearn.io.text.header import Heading, cut, positive
from quatlearn.io.text.layout import filled


def _without_zeros(table: Table, first: int, step: int) -> Table:
    """A marker that was not seen is written as three zeros."""
    markers = [[at, at + 1, at + 2] for at in range(first, len(table.names) - 2, step)]

    def derive(frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy()
        for own in (own for own in markers if own[0] in frame):
            frame[own] = frame[own].mask((frame[own] == 0).all(axis=1))
        return frame

    return table.derived(lambda at: next((own for own in markers if at in own), [at]), derive)


def heading(lines: list[str]) -> Heading | None:
    if not lines[0].startswith("NO_OF_FRAMES"):
        return None
    first = next((at for at, line in enumerate(lines) if line.lstrip("-")[:1].isdigit()), len(lines))
    facts = {key: values for key, *values in map(cut, filter(str.strip, lines[:first]))}
    markers = [name for name in facts.get("MARKER_NAMES", []) if name]
    if not markers or first == len(lines):
        return None
    width = max(filled(cut(line)) for line in lines[first : first + 100])
    leading = ["Frame", "Time"] * ("Frame" in facts or width % len(markers) == 2 or width == 3 * len(markers) + 2)
    axes = ["X", "Y", "Z", "Type"][: max((width - len(leading)) // len(markers), 3)]
    names = [*leading, *(f"{marker} {axis}" for marker in markers for axis in axes)]
    units = [*["", "s"][: len(leading)], *("mm" * (axis != "Type") for _ in markers for axis in axes)]
    owners = [*[""] * len(leading), *(marker for marker in markers for _ in axes)]
    adjust = partial(_without_zeros, first=len(leading), step=len(axes))
    return Heading(first, names, units, owners, positive("".join(facts.get("FREQUENCY", [])[:1])), adjust=adjust)
