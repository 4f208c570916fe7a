"""Reading a text file, a block of lines at a time."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import IO

import charset_normalizer
import pandas as pd

from quatlearn._core.threads import map_ahead
from quatlearn.errors import InputError
from quatlearn.io.cells import to_number
from quatlearn.io.layout import Layout, find_layout, split
from quatlearn.io.rows import Block, Faults
from quatlearn.io.table import PREVIEW_ROWS, Notes, Table

HEAD = 2**18  # characters from which the layout is found
_MAX_LINE = 2**16
_BLOCK = 2**23


def encoding_of(head: bytes) -> str:
    """The encoding that a stream's first bytes show."""
    whole_characters = head.rstrip(bytes(range(128, 256)))
    known = ["utf_8", "utf_16", "cp1252"]  # the numbers are the same in any code page, so odd letters may pass
    match = charset_normalizer.from_bytes(whole_characters, cp_isolation=known, threshold=10).best()
    if match is None or "\0" in str(match)[:100]:
        raise InputError(
            "it is neither text in UTF-8, cp1252 or UTF-16 with a byte-order mark, nor a known format "
            "(npy, npz, mat, wav, xlsx, Parquet, gzip, zip)"
        )
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def is_cut_off(line: str, layout: Layout) -> bool:
    """Whether a file's last line, with its line end if it has one, is the beginning of a row."""
    cells = split(line.rstrip("\r\n"), layout.separator)
    short = len(cells) < layout.fewest
    if not (short or line.endswith("\n")):  # only the spelling of the last number can tell
        is_number = layout.kinds[min(len(cells), len(layout.kinds)) - 1] == "number"
        decimals = len(cells[-1].partition(layout.decimal)[2])
        short = is_number and (to_number(cells[-1], layout.decimal) is None or decimals < (layout.last_decimals or 0))
    return bool(line.count('"') % 2) or (short and layout.is_row(line.rstrip("\r\n"), whole=False))


def _cut_at_line_ends(pieces: Iterable[bytes], last: list[bytes]) -> Iterator[tuple[bytes, memoryview]]:
    """Runs of whole lines. The last line that is not blank is left in `last`, since it needs a look of its own."""
    rest = b""
    for piece in pieces:
        tail = piece[-_MAX_LINE:]
        cut = piece.rfind(b"\n", 0, len(piece) - len(tail) + len(tail.rstrip(b"\r\n"))) + 1
        if cut:
            yield rest, memoryview(piece)[:cut]
        rest = piece[cut:] if cut else rest + piece
        if len(rest) > 2 * _MAX_LINE:
            raise InputError(f"it has a line longer than the limit of {_MAX_LINE:,} characters")
    last.append(rest)


def describe(lines: list[str], layout: Layout) -> Table:
    """The table that a file's first lines show. Its `load` gives only those."""
    rows = "".join(line + "\n" for line in lines[layout.skipped :][:PREVIEW_ROWS])
    count = len(layout.kinds)
    preview = Block([rows.encode(layout.encoding, "replace")], layout).parse(list(range(count)))
    preview.index += layout.skipped
    names = [name or str(at) for at, name in enumerate((layout.names + [""] * count)[:count])]
    return Table(names, (layout.units + [""] * count)[:count], preview, preview.__getitem__, layout.rate)


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Where the stamps of one block stayed text, all go back to text."""
    for column in frames[0]:
        if {frame[column].dtype.kind for frame in frames} == {"M", "S"}:
            for frame in frames:
                frame[column] = frame[column].to_numpy().astype("S40")
    return pd.concat(frames)


def read_text(stream: IO[bytes], notes: Notes, decimal: str | None) -> Table:
    head = stream.read(HEAD)
    encoding = encoding_of(head)
    stream.seek(0)
    text = None
    if "16" in encoding or re.search(rb"\r[^\n]", head):  # rows are parsed as bytes, with \n between them
        text, encoding = io.TextIOWrapper(stream, encoding, "replace"), "utf-8-sig"

    def read(size: int) -> bytes:
        return text.read(size).encode() if text else stream.read(size)

    head = read(HEAD)
    lines = head.decode(encoding, "replace").replace("\r\n", "\n").split("\n")
    if len(head) >= HEAD:
        lines.pop()  # it goes on in the next block
        if not lines:
            raise InputError(f"its first line is longer than the limit of {HEAD:,} characters")
    layout = find_layout(lines, notes, decimal)
    layout.encoding = encoding.removesuffix("-sig")
    table = describe(lines, layout)

    def load(wanted: list[int]) -> pd.DataFrame:
        first = head.removeprefix(codecs.BOM_UTF8).split(b"\n", layout.skipped)[-1]
        frames, faults, last, lines_before = [], Faults(), list[bytes](), layout.skipped

        def parse(parts: Iterable[bytes | memoryview]) -> tuple[Block, pd.DataFrame]:
            block = Block(parts, layout)
            return block, block.parse(wanted)

        def parsed_blocks() -> Iterator[tuple[Block, pd.DataFrame]]:
            pieces = itertools.chain([first], iter(lambda: read(_BLOCK), b""))
            yield from map_ahead(parse, _cut_at_line_ends(pieces, last), 2)
            line, end, _ = last[0].partition(b"\n")
            if is_cut_off((line + end).decode(encoding, "replace"), layout):
                notes.warn(f"Left out line {lines_before + 1}, the last, which is cut off.")
            elif line.strip():
                yield parse([line, b"\n"])

        for block, frame in parsed_blocks():
            faults.absorb(block, frame, lines_before)
            frames.append(frame)
            lines_before += len(block.keep)
        if not frames:
            raise InputError("its only row is cut off")
        faults.refuse_lost_values(table, sum(map(len, frames)))
        faults.report(table, notes)
        return _joined(frames)

    table.load = load
    return table
