"""Rows from a pipe, handed on as soon as they arrive, in constant memory."""

import codecs
import io
import itertools
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from quatlearn._core.checks import Array
from quatlearn.errors import InputError
from quatlearn.io.gaps import Beat, without_strays
from quatlearn.io.layout import Layout, find_layout
from quatlearn.io.missing import find_sentinels
from quatlearn.io.rows import Block, Faults
from quatlearn.io.table import Notes, Table
from quatlearn.io.text import HEAD, describe, encoding_of, is_cut_off
from quatlearn.io.timing import find_clock, to_seconds

_PREAMBLE = 500  # lines within which the rows must begin
_SETTLING = 16  # rows from which the spelling of numbers and the time between rows are learnt
_RECENT = 500  # rows beside which a sentinel must stand out


def _arrivals(stream: io.BufferedIOBase) -> Iterator[list[str]]:
    """The lines that each read completes, with their line ends."""
    chunks = iter(lambda: stream.read1(2**16), b"")
    first, rest = next(chunks, b""), ""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding_of(first))("replace"), True)
    for chunk in itertools.chain([first], chunks):
        *lines, rest = (rest + decoder.decode(chunk)).split("\n")
        if len(rest) > HEAD:
            raise InputError(f"a line is longer than the limit of {HEAD:,} characters")
        if lines:
            yield [line + "\n" for line in lines]
    if rest := rest + decoder.decode(b"", final=True):
        yield [rest]


class Pipe:
    """Reads up to the first row at once. `choose` picks the columns, or raises `InputError`."""

    def __init__(
        self,
        stream: io.BufferedIOBase,
        choose: Callable[[Table], list[int]],
        decimal: str | None,
        dayfirst: bool | None,
    ) -> None:
        self._arrivals, self._decimal, self._head = _arrivals(stream), decimal, list[str]()
        failure = InputError("nothing came in on standard input")
        for lines in self._arrivals:
            self._head += lines
            try:
                self._layout = self._find_layout()
                self.table = describe([line.rstrip("\n") for line in self._head], self._layout)
                self.chosen = choose(self.table)
                self.clock = find_clock(self.table, self.chosen, dayfirst)
                return
            except InputError as error:
                failure = error
                is_settled = hasattr(self, "table") and len(self.table.preview) >= 3 and len(self.table.numeric) >= 3
                if is_settled or len(self._head) > _PREAMBLE:
                    break
        raise InputError(f"standard input: {failure}")

    def _find_layout(self) -> Layout:
        return find_layout([line.rstrip("\n") for line in self._head], Notes(), self._decimal)

    def _frames(self, notes: Notes) -> Iterator[pd.DataFrame]:
        wanted = sorted({*self.chosen, *(self.clock.positions if self.clock else [])})
        first = self._layout.skipped + 1
        for lines in itertools.chain([self._head[first - 1 :]], self._arrivals):
            if len(self._head) < first <= self._layout.skipped + _SETTLING:  # a first 0 shows no decimal mark
                self._head += lines
                self._layout.decimal = self._find_layout().decimal
            if not lines[-1].endswith("\n") and is_cut_off(lines[-1], self._layout):
                notes.warn(f"Left out line {first + len(lines) - 1}, the last, which is cut off.")
                lines.pop()
            if lines:
                block, faults = (Block([(line.rstrip("\n") + "\n").encode() for line in lines], self._layout), Faults())
                frame = block.parse(wanted)
                faults.absorb(block, frame, first - 1)
                faults.report(self.table, notes)
                yield frame
            first += len(lines)

    def batches(self, notes: Notes) -> Iterator[tuple[Array, pd.Index | None, Array, Beat | None]]:
        """Values, times, the rows dropped before each row, and the beat once it is known."""
        recent, early, origin, beat, last = np.empty((0, len(self.chosen))), np.empty(0), None, None, np.nan
        for frame in (frame for frame in self._frames(notes) if len(frame)):
            recent = np.vstack([recent[-_RECENT:], frame[self.chosen].to_numpy(float)])
            for column in recent.T:
                column[find_sentinels(column)] = np.nan
            times, dropped = None, np.zeros(len(frame), np.int64)
            if self.clock:
                times = self.clock.read(frame, notes)
                origin = times[times.notna().argmax()] if origin is None or pd.isna(origin) else origin
                seconds = to_seconds(times, self.clock.unit, origin)
                unknown = max(_SETTLING - len(early), 0)
                if unknown:
                    early = np.append(early, seconds[:unknown])
                    beat = Beat.of(without_strays(early)) if len(early) == _SETTLING else None
                if beat:
                    dropped[unknown:] = beat.dropped(np.diff(seconds, prepend=last))[unknown:]
                last = seconds[-1]
            yield recent[-len(frame) :].copy(), times, dropped, beat
