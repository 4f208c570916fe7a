"""Where a first look at a text shows one table to end, and another to begin."""

import re
from collections.abc import Callable
from contextlib import suppress

from quatlearn.errors import InputError
from quatlearn.io.text.header import Heading
from quatlearn.io.text.layout import Layout

_has_number = re.compile(r"(?<![\w.:#(\[])\d").search
_FEWEST_ROWS = 5  # before a line of words can end a table
_OWN_TABLE = 50  # rows; fewer are part of the preamble if a far longer table follows
_MOST_TRIES = 5


def first_table(lines: list[str], find_layout: Callable[[list[str]], tuple[Layout, Heading]]) -> tuple[list[str], bool]:
    """Its lines, and whether another table follows them."""
    numbered, tries = 0, 0
    for at, line in enumerate(lines):
        if line[:1].isdigit() or _has_number(line):
            numbered += 1
        elif (
            numbered >= _FEWEST_ROWS
            and line.strip()
            and tries < _MOST_TRIES
            and any(map(_has_number, lines[at + 1 : at + 5]))
        ):
            tries += sum(map(line.count, ",;\t| ")) > 1
            with suppress(InputError):
                layout, heading = find_layout(lines[:at])
                rows = (
                    [row for row in range(heading.first_row, at) if layout.is_row(lines[row])]
                    if layout.is_new_header(line)
                    else []
                )
                if (
                    len(rows) >= max(_FEWEST_ROWS, min(_OWN_TABLE, (len(lines) - at) / 4))
                    and 2 * len(rows) > at - heading.first_row
                ):
                    return lines[: rows[-1] + 1], True
                if len(rows) >= _FEWEST_ROWS:
                    lines = ["" if row in rows else own for row, own in enumerate(lines)]
    return lines, False
