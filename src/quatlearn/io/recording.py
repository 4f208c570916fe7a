"""A recording as it was read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from quatlearn._core.checks import Array
from quatlearn.errors import InputError

MAX_INSERTED = 20_000_000


@dataclass(frozen=True)
class Recording:
    """The chosen columns of a file, with what else the file tells.

    Attributes:
        values: (rows, columns), one row for each of the file's. NaN is missing.
        columns: The names, in the order of `values`. A column with no name has its position as text.
        units: One for each column; empty where the file gives none.
        time: The time of each row as the file has it: dates, times of day or numbers. Or None.
        period: The usual step of `time`, in its own terms.
        rate: Samples a second, or None.
        dropped: For each row, how many the times show to be missing just before it.
        notes: What was assumed, left out or found missing, in sentences.
    """

    values: Array
    columns: list[str]
    units: list[str]
    time: pd.Index | None
    period: float | pd.Timedelta | None
    rate: float | None
    dropped: np.ndarray
    notes: list[str]

    def evenly_spaced(self, longest_gap: int = 10_000) -> tuple[Array, np.ndarray]:
        """`values` with a row of NaN for each dropped row, and where the file's rows lie in that.

        Give this to a learner, so that it does not take the two sides of a gap for neighbours. A gap is
        shortened to `longest_gap` rows.
        """
        rows = np.arange(len(self.values)) + np.minimum(self.dropped, longest_gap).cumsum()
        if rows[-1] - len(rows) > MAX_INSERTED:
            raise InputError(f"the times show over {MAX_INSERTED:,} dropped rows; split the file at its gaps")
        signal = np.full((rows[-1] + 1, self.values.shape[1]), np.nan)
        signal[rows] = self.values
        return signal, rows
