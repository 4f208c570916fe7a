"""Finding the block of numbers in a text file, how it is spelt, and the names above it."""

import csv
import itertools
import re
from collections import Counter
from dataclasses import dataclass, field

from quatlearn._core.names import UNIT, lettered_vectors
from quatlearn.errors import InputError
from quatlearn.io.cells import IS_CLOCK, IS_DATE, IS_ISO, MISSING, kind_of
from quatlearn.io.table import Notes

SEPARATORS = ("\t", ";", ",", "|", " ")  # in order of preference; " " is any run of blanks
_SAMPLE = 200  # the last lines of the head, which show what a row looks like
_COMMENT = re.compile(r"^\s*(?:#+|%+|//+|;+\s|!+)\s*")
_RATE = re.compile(r"(?:sampl\w*[ _]?(?:rate|freq\w*)|\bfs|\brate)\W{1,6}(\d+(?:[.,]\d+)?)\s*(k?)hz", re.I)
_NUMBER = ("number", "grouped")


def split(line: str, separator: str) -> list[str]:
    """The cells of a line, without padding and quotes."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def filled(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


@dataclass
class Layout:
    separator: str
    decimal: str
    kinds: list[str]  # "number", "time" or "text" for each column
    fewest: int  # cells in a sound row
    usual: int
    last_decimals: int | None  # of the last cell of a row, where that never varies
    iso_stamps: set[int]  # the columns of times that NumPy can read
    encoding: str = "utf-8"
    skipped: int = 0  # lines above the first row
    names: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    rate: float | None = None

    def misfits(self, line: str) -> float:
        """The share of a line's cells that are not what their columns hold; 1 for a comment or no cells."""
        pairs = zip(split(line, self.separator), self.kinds, strict=False)
        found = [(kind_of(cell, self.decimal), kind) for cell, kind in pairs if cell and kind != "text"]
        if not found or line.lstrip().startswith(("#", "%", "//")):
            return 1.0
        return sum(own == "text" or (own, kind) == ("time", "number") for own, kind in found) / len(found)

    def is_whole(self, line: str) -> bool:
        cells = split(line, self.separator)
        return len(cells) >= self.fewest and filled(cells) <= len(self.kinds) and not line.count('"') % 2

    def is_row(self, line: str, whole: bool = True) -> bool:
        """Whether a line is a sample, if perhaps with bad values; with `whole`, one of the right length."""
        return self.misfits(line) < 0.5 and (self.is_whole(line) or not whole)


def _merit(rows: list[list[str]], decimal: str) -> float:
    worth = {"number": 1.0, "grouped": 0.9, "time": 0.5, "missing": 0.0, "text": -0.1}
    return sum(worth[kind_of(cell, decimal)] for cells in rows for cell in cells)


def _check_thousands(columns: list[list[str]], separator: str) -> None:
    """1,234 beside 987, with never another count of decimals, may be a little over 1 or over 1000."""
    for mark in ",." if separator in ";\t" else ",":
        marked = [cell for column in columns for cell in column if mark in cell]
        other = "." if mark == "," else ","
        if marked and all(kind_of(cell, other) == "grouped" and other not in cell for cell in marked):
            mixed = any(len({mark in cell for cell in column}) > 1 for column in columns)
            if mixed or separator == mark:
                raise InputError(
                    f"in numbers such as {marked[0]}, '{mark}' may mark decimals or thousands; "
                    f"give the decimal mark with --decimal '{mark}' or --decimal '{other}'"
                )


def _spelling(sample: list[str], given_decimal: str | None) -> Layout:
    """The separator and decimal mark under which the sample holds the most numbers."""
    trials = [(s, d) for s in SEPARATORS for d in given_decimal or ".," if any(s in line for line in sample)]
    some = sample[:: len(sample) // 40 + 1]
    separator, decimal = max(
        trials or [(",", given_decimal or ".")],
        key=lambda trial: _merit([split(line, trial[0]) for line in some], trial[1]),
    )
    rows = [split(line, separator) for line in sample]
    found = [[kind_of(cell, decimal) for cell in cells] for cells in rows]
    counts = [sum(kind in _NUMBER for kind in kinds) for kinds in found]
    if not any(counts):
        raise InputError("it holds no rows of numbers")
    # Lines of the preamble have few numbers, and so no say.
    enough = sorted(filter(None, counts))[-1 - sum(map(bool, counts)) // 10] / 2
    rows = [cells for cells, count in zip(rows, counts, strict=True) if count > enough]
    lengths = Counter(map(len, rows))
    common = [
        length
        for length, count in lengths.items()
        if count >= max(lengths.values()) / 8 and (count > 1 or len(rows) < 3)
    ] or list(lengths)
    rows = [cells for cells in rows if len(cells) in common]
    columns = [
        [cells[at] for cells in rows if at < len(cells) and cells[at].lower() not in MISSING]
        for at in range(max(common))
    ]
    kinds = []
    for column in columns:
        votes = Counter(kind_of(cell, decimal).replace("grouped", "number") for cell in column)
        kinds.append(votes.most_common(1)[0][0] if votes else "number")
    if not given_decimal:
        _check_thousands([c for c, kind in zip(columns, kinds, strict=True) if kind == "number"], separator)
    decimals = {len(cells[-1].partition(decimal)[2]) for cells in rows[:-1]}
    iso = {at for at, column in enumerate(columns) if column and all(map(IS_ISO, column))}
    usual = max(common, key=lengths.__getitem__)
    fewest = min(*common, max(map(filled, rows)))
    return Layout(separator, decimal, kinds, fewest, usual, decimals.pop() if len(decimals) == 1 else None, iso)


def _as_names(line: str, layout: Layout, needed: int) -> list[str] | None:
    """A line as one name for each column, if it can be cut so. Headers stray from the rows' separator."""
    line = _COMMENT.sub("", line).rstrip(" |")
    words = re.findall(r'"[^"]*"|\S+(?:\s+[(\[][^)\]]*[)\]])?', line)
    cuts = [split(line, layout.separator), re.split(r"\s{2,}|\t", line.strip()), split(line, ","), words]
    for attempt, cells in enumerate(cuts):
        cells = [cell.strip().strip('"').strip() for cell in cells]
        may_have_more = attempt == 0 and layout.separator != " "
        if needed <= len(cells) and (may_have_more or filled(cells) <= len(layout.kinds)):
            return cells
    return None


def _header_merit(names: list[str], decimal: str) -> float:
    """High for distinct words that are no units, and higher if they spell a vector."""
    words = {name for name in names if kind_of(name, decimal) == "text" and not UNIT.fullmatch(name)}
    return len(words) / max(filled(names), 3) + bool(lettered_vectors(names))


def _find_header(lines: list[str], layout: Layout, first_row: list[str]) -> tuple[int, list[str]]:
    """The likeliest line of names, the later of equals. Its index is -1 if there is none."""
    needed = layout.fewest
    # A column that may lack a name: a time of day after its date, or the row numbers that R writes.
    clocks = (at for at in range(1, len(first_row)) if IS_DATE(first_row[at - 1]) and IS_CLOCK(first_row[at]))
    nameless = next(clocks, 0 if first_row[0] in ("0", "1") and layout.separator == " " else None)
    best: tuple[float, int, list[str]] = (0.5, -1, [])
    for index, line in enumerate(lines):
        if layout.is_row(line):
            continue
        names = _as_names(line, layout, needed)
        if not names and nameless is not None and (fewer := _as_names(line, layout, needed - 1)):
            names = [*fewer[:nameless], "", *fewer[nameless:]] if nameless or '"' in line else None
        if names and filled(names) > needed / 2 and names != best[2]:  # a repeat must not hide rows
            best = max(best, (_header_merit(names, layout.decimal), index, names))
    return best[1:]


def _is_numbering(rows: list[list[str]]) -> bool:
    """Whether the first row is 0, 1, 2 ... above rows of fractions, as pandas writes for unnamed columns."""
    first = [cell for cell in rows[0] if cell]
    counts_up = len(first) > 2 and first == [str(number) for number in range(len(first))]
    return counts_up and len(rows) > 1 and all(not cell.lstrip("-").isdigit() for cell in rows[1][-len(first) :])


def _first_rows(lines: list[str], used: list[int], layout: Layout) -> list[int]:
    """The first three flawless rows in succession, since a preamble may hold a line or two that look like rows."""
    runs = itertools.groupby(used, lambda index: not layout.misfits(lines[index]) and layout.is_whole(lines[index]))
    longest: list[int] = []
    for run in (list(itertools.islice(indices, 3)) for are_rows, indices in runs if are_rows):
        if len(run) == 3:
            return run
        longest = max(run, longest, key=len)
    return longest


def find_layout(lines: list[str], notes: Notes, decimal: str | None = None) -> Layout:
    """Work out a file's layout from its first lines."""
    used = [index for index, line in enumerate(lines) if line.strip(' \t,;|"\0')]
    if not used:
        raise InputError("it is empty")
    layout = _spelling([lines[index] for index in used[-_SAMPLE:]], decimal)

    run = _first_rows(lines, used, layout)
    if not run:
        raise InputError("it holds no rows of numbers")
    header, layout.names = _find_header(lines[: run[0]], layout, split(lines[run[0]], layout.separator))
    if header < 0 and _is_numbering([split(lines[index], layout.separator) for index in run]):
        header = run[0]
    below = (index for index in used if index > header and lines[index].strip(' \t,;|"-'))  # dashes are units
    layout.skipped = next((index for index in below if layout.is_row(lines[index])), run[0])

    above = [lines[index] for index in used if header < index < layout.skipped]
    for line in above if layout.names else []:
        cells = _as_names(line, layout, layout.fewest) or []
        if not layout.units and 2 * sum(bool(UNIT.fullmatch(cell)) for cell in cells) >= sum(map(bool, cells)) > 0:
            layout.units = [cell.strip("()[]") for cell in cells]
    if above and layout.is_row(above[-1], whole=False) and not layout.units:
        notes.warn(f"Left out line {lines.index(above[-1]) + 1}, which is not a whole row.")
    if header < 0 and above:
        _check_misfit(above[-1], lines[layout.skipped], layout, notes)

    layout.kinds += ["number"] * (filled(layout.names) - len(layout.kinds))
    if stated := _RATE.search("\n".join(lines[: layout.skipped])):
        layout.rate = float(stated[1].replace(",", ".")) * (1000 if stated[2] else 1) or None
    return layout


def _check_misfit(title: str, row: str, layout: Layout, notes: Notes) -> None:
    """Say so when the line above the rows looks like names, but has too few."""
    count = filled(split(title, layout.separator))
    if layout.separator == " " or not 3 <= count < layout.fewest:
        return
    misfit = f"the line above the rows has {count} names, but a row has {layout.fewest} values"
    if layout.separator == "," and "." not in row:
        raise InputError(f"{misfit}; if commas mark decimals too, save the file with semicolons or tabs")
    notes.warn(f"The columns have no names, since {misfit}.")
