"""What every file format is reduced to: named columns that can be loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

PREVIEW_ROWS = 1000


@dataclass
class Notes:
    """What the user should know about a reading. Warnings are the notes on damage or doubt."""

    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, text: str) -> None:
        self.lines.append(text)

    def warn(self, text: str) -> None:
        self.lines.append(text)
        self.warnings.append(text)


@dataclass
class Table:
    """Columns are known by their positions. Frames are indexed by the line or row number in the file.

    Attributes:
        names: One for each column; its position, as text, where the file gives none.
        units: From a row of units, or empty.
        preview: The first rows of all columns. Those that hold numbers have a numeric type.
        load: Reads all rows of the columns at the given positions, as typed in `preview`.
        rate: Samples a second, where the file states that.
        place: What the index counts, "line" or "row".
    """

    names: list[str]
    units: list[str]
    preview: pd.DataFrame
    load: Callable[[list[int]], pd.DataFrame]
    rate: float | None = None
    place: str = "line"

    @property
    def numeric(self) -> list[int]:
        return [position for position, kind in self.preview.dtypes.items() if kind.kind in "iuf"]

    def label(self, position: int) -> str:
        """A column's name for a message."""
        return repr(self.names[position]) if self.names[position] != str(position) else f"column {position}"


def some_places(place: str, numbers: list[int]) -> str:
    """Such as "line 7" or "lines 7, 9, 12 and 40 more"."""
    more = f" and {len(numbers) - 3:,} more" if len(numbers) > 3 else ""
    return f"{place}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:3]))}{more}"
