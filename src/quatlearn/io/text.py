"""Reading the rows of a text file, a block of lines at a time. pandas parses; we see to the odd lines."""

import io
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

import charset_normalizer
import numpy as np
import pandas as pd

from quatlearn._checks import Array
from quatlearn._threads import map_ahead
from quatlearn.errors import InputError
from quatlearn.io.cells import MISSING, to_number
from quatlearn.io.layout import Layout, filled, find_layout, split
from quatlearn.io.table import PREVIEW_ROWS, Notes, Table, some_places

HEAD = 2**18  # characters from which the layout is found
MAX_LINE = 2**20
_BLOCK = 2**22
_TEXT_WIDTH = 40  # bytes kept of a cell that is no number: enough for any time stamp
_NAN_SPELLINGS = sorted(
    {spelling for word in MISSING for spelling in (word, word.upper(), word.title())} | {"NaN"}
)


def decode(stream: IO[bytes], head: bytes) -> IO[str]:
    """The stream as text with any line end, in the encoding that its first bytes show."""
    whole_characters = head.rstrip(bytes(range(128, 256)))
    match = charset_normalizer.from_bytes(whole_characters, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(
            "it is neither text nor a known format (npy, npz, mat, wav, xlsx, Parquet, gzip, zip)"
        )
    return io.TextIOWrapper(stream, "utf-8-sig" if match.encoding == "utf_8" else match.encoding, "replace")


@dataclass
class Faults:
    """The numbers of the lines that were not plain rows."""

    damaged: list[int] = field(default_factory=list)
    foreign: list[int] = field(default_factory=list)
    empty: list[int] = field(default_factory=list)
    words: dict[int, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))

    def absorb(self, other: "Faults") -> None:
        self.damaged += other.damaged
        self.foreign += other.foreign
        self.empty += other.empty
        for column, found in other.words.items():
            self.words[column] += found

    def report(self, table: Table, rows: int, notes: Notes) -> None:
        for column, found in self.words.items():
            line, word = next((hit for hit in found if any(map(str.isdigit, hit[1]))), found[0])
            # A misspelt number, or much text, means that values would be lost.
            if any(map(str.isdigit, word)) or len(found) > max(rows / 5, 5):
                raise InputError(
                    f"line {line} has {word!r} in {table.label(column)}, which is not a number; correct or empty that cell"
                )
            where = some_places("line", [number for number, _ in found])
            notes.warn(f"Text such as {word!r} in {table.label(column)} is taken as missing: {where}.")
        if self.damaged:
            notes.warn(
                f"Rows with too few or too many values are taken as missing: {some_places('line', self.damaged)}."
            )
        if self.foreign:
            notes.warn(f"Left out text that is no row: {some_places('line', sorted(self.foreign))}.")
        if self.empty:
            notes.add(f"Left out rows of empty cells: {some_places('line', self.empty)}.")


def _cell_counts(data: Array, ends: Array, separator: str) -> Array:
    """The number of cells in each line; -1 where a quote is left open."""
    if separator == " ":
        blank = (data == 32) | (data == 9) | (data == 10)
        marks = ~blank & np.roll(blank, 1)
    else:
        marks = data == ord(separator)
    positions, quotes = np.flatnonzero(marks), np.flatnonzero(data == 34)
    before = np.searchsorted(quotes, ends)
    if len(quotes):
        opened = np.searchsorted(quotes, positions) - np.append(0, before)[np.searchsorted(ends, positions)]
        positions = positions[opened % 2 == 0]
    counts = np.diff(np.searchsorted(positions, ends), prepend=0) + (separator != " ")
    return np.where(np.diff(before, prepend=0) % 2, -1, counts)


class _Block:
    """Whole lines of a file, from line `first` on."""

    def __init__(self, text: str, first: int, layout: Layout) -> None:
        self.raw, self.first, self.layout, self.faults = text.encode(), first, layout, Faults()
        self.data = np.frombuffer(self.raw, np.uint8)
        self.ends = np.flatnonzero(self.data == 10)
        self.starts = np.append(0, self.ends[:-1] + 1)
        self.keep = self.ends > self.starts

    def line(self, index: int) -> str:
        return self.raw[self.starts[index] : self.ends[index]].decode()

    def _misshapen(self) -> Iterable[int]:
        layout, separator = self.layout, self.layout.separator
        if separator != " " and np.count_nonzero(self.data == 34) % 2 == 0:
            expected = (layout.usual - 1) * np.count_nonzero(self.keep)
            if np.count_nonzero(self.data == ord(separator)) == expected:
                return ()
        counts = _cell_counts(self.data, self.ends, separator)
        return np.flatnonzero(self.keep & ((counts < layout.fewest) | (counts > len(layout.kinds))))

    def _classify(self, index: int, whole: bool) -> None:
        line = self.line(index).replace("\0", "")
        is_row = self.keep[index] = self.layout.is_row(line, whole=False)
        if is_row and not whole:
            self.faults.damaged.append(self.first + index)
        elif not is_row and line.strip():
            (self.faults.foreign if line.strip(' \t,;|"') else self.faults.empty).append(self.first + index)

    def _mended(self) -> tuple[bytes, list[int]]:
        """The lines with the misshapen ones blanked, since pandas would shift or swallow their values."""
        pieces, done, blanked = [], 0, []
        for index in self._misshapen():
            line = self.line(index)
            cells = split(line, self.layout.separator)
            if (
                line.count('"') % 2
                or len(cells) < self.layout.fewest
                or filled(cells) > len(self.layout.kinds)
            ):
                self._classify(index, whole=False)
                pieces.append(self.raw[done : self.starts[index]])
                done = self.ends[index]
                blanked.append(index)
        return b"".join([*pieces, self.raw[done:]]), blanked

    def parse(self, wanted: list[int]) -> pd.DataFrame:
        layout, (body, blanked) = self.layout, self._mended()
        numeric = [column for column in wanted if layout.kinds[column] == "number"]
        frame = pd.read_csv(
            io.BytesIO(layout.separator.join(map(str, range(len(layout.kinds)))).encode() + b"\n" + body),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            usecols=wanted,
            dtype={str(column): f"S{_TEXT_WIDTH}" for column in wanted if column not in numeric},
            na_values=_NAN_SPELLINGS,
            keep_default_na=False,
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        ).rename(columns=int)
        if len(frame) != len(self.keep):
            raise InputError(
                f"a quoted cell after line {self.first} spans several lines; take its line breaks out"
            )
        words = {
            column: self._convert(frame, column)
            for column in numeric
            if frame[column].dtype.kind not in "iuf"
        }
        unread = frame[numeric].isna().all(axis=1).to_numpy() & self.keep
        for index in np.setdiff1d(np.flatnonzero(unread), blanked).tolist():
            self._classify(index, whole=True)
        for column, found in words.items():
            if kept := [(self.first + index, word) for index, word in found if self.keep[index]]:
                self.faults.words[column] = kept
        frame.index += self.first
        return frame if self.keep.all() else frame[self.keep]

    def _convert(self, frame: pd.DataFrame, column: int) -> list[tuple[int, str]]:
        """Make numbers of a column that pandas left as text. Returns the cells that are none."""
        cells = frame[column].astype(object).fillna("").map(str)
        numbers = [to_number(cell, self.layout.decimal) for cell in cells]
        frame[column] = np.array(numbers, dtype=float)
        return [(index, cells[index].strip()) for index, number in enumerate(numbers) if number is None]


def parse_lines(text: str, first: int, layout: Layout, wanted: list[int]) -> tuple[pd.DataFrame, Faults]:
    """The `wanted` columns of whole lines, the first of which is line `first` of its file."""
    block = _Block(text, first, layout)
    return block.parse(wanted), block.faults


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
        faults.report(table, sum(map(len, frames)), notes)
        return pd.concat(frames)

    table.load = load
    return table
