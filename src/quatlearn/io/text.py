"""Reading a text file, a block of lines at a time."""

import itertools
from collections.abc import Iterable, Iterator
from typing import IO

import charset_normalizer
import pandas as pd

from quatlearn._threads import map_ahead
from quatlearn.errors import InputError
from quatlearn.io.layout import Layout, find_layout, split
from quatlearn.io.rows import Faults, parse_lines
from quatlearn.io.table import PREVIEW_ROWS, Notes, Table

HEAD = 2**18  # characters from which the layout is found
MAX_LINE = 2**20
_BLOCK = 2**22


def encoding_of(head: bytes) -> str:
    """The encoding that a stream's first bytes show."""
    whole_characters = head.rstrip(bytes(range(128, 256)))
    match = charset_normalizer.from_bytes(whole_characters, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(
            "it is neither text nor a known format (npy, npz, mat, wav, xlsx, Parquet, gzip, zip)"
        )
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def last_line(line: str, number: int, layout: Layout, notes: Notes) -> str:
    """A file's last line with its line end, or nothing if it was cut off."""
    cells = split(line, layout.separator)
    short = len(cells) < layout.fewest or line.count('"') % 2
    if not (short or line.endswith("\n")):  # only the spelling of the last number can tell
        decimals = len(cells[-1].partition(layout.decimal)[2])
        broken = layout.kinds[min(len(cells), len(layout.kinds)) - 1] == "number" and cells[-1][-1:] in (
            *"+-eE",
        )
        short = broken or decimals < (layout.last_decimals or 0)
    if short and (layout.is_row(line, whole=False) or line.count('"') % 2):
        notes.warn(f"Left out line {number}, the last, which is cut off.")
        return ""
    return line.rstrip("\n") + "\n"


def _blocks(pieces: Iterable[str], first: int, layout: Layout, notes: Notes) -> Iterator[tuple[str, int]]:
    """Text cut at line ends, with the number of each block's first line."""
    rest = ""
    for piece in pieces:
        text = rest + piece
        cut = text.rfind("\n", 0, len(text.rstrip("\n"))) + 1  # the last line may be the file's last
        if len(text) - cut > MAX_LINE:
            raise InputError(f"a line after line {first} is longer than the limit of {MAX_LINE:,} characters")
        if cut:
            yield text[:cut], first
        rest, first = text[cut:], first + text.count("\n", 0, cut)
    line, end, _ = rest.partition("\n")
    if text := last_line(line + end, first, layout, notes):
        yield text, first


def describe(lines: list[str], layout: Layout) -> Table:
    """The table that a file's first lines show. Its `load` gives only those."""
    rows = "".join(line + "\n" for line in lines[layout.skipped :][:PREVIEW_ROWS])
    count = len(layout.kinds)
    preview = parse_lines(rows, layout.skipped + 1, layout, list(range(count)))[0]
    names = [name or str(at) for at, name in enumerate((layout.names + [""] * count)[:count])]
    return Table(names, (layout.units + [""] * count)[:count], preview, preview.__getitem__, layout.rate)


def read_text(stream: IO[str], notes: Notes, decimal: str | None) -> Table:
    head = stream.read(HEAD)
    lines = head.split("\n")
    if len(head) == HEAD:
        lines.pop()  # it goes on in the next block
        if not lines:
            raise InputError(f"its first line is longer than the limit of {HEAD:,} characters")
    layout = find_layout(lines, notes, decimal)
    table = describe(lines, layout)

    def load(wanted: list[int]) -> pd.DataFrame:
        pieces = itertools.chain(
            [head.split("\n", layout.skipped)[-1]], iter(lambda: stream.read(_BLOCK), "")
        )
        blocks = _blocks(pieces, layout.skipped + 1, layout, notes)
        frames, faults = [], Faults()
        for frame, found in map_ahead(lambda block: parse_lines(*block, layout, wanted), blocks, 2):
            frames.append(frame)
            faults.absorb(found)
        if not frames:
            raise InputError("its only row is cut off")
        faults.refuse_lost_values(table, sum(map(len, frames)))
        faults.report(table, notes)
        return pd.concat(frames)

    table.load = load
    return table
