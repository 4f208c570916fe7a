"""The sampling rate and the dropped rows that a series of times shows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from quatlearn._core.checks import Array


def without_strays(seconds: Array) -> Array:
    """NaN for the times that leave the line for a few rows. The step back to it would look like a gap."""
    line = pd.Series(seconds).rolling(15, center=True, min_periods=1).median().to_numpy()
    return np.where(np.abs(seconds - line) > 8 * np.nanmedian(np.abs(np.diff(seconds))), np.nan, seconds)


@dataclass
class Beat:
    """The time between samples, and the longest step that is still taken for jitter. Both in seconds."""

    period: float
    longest: float

    @classmethod
    def of(cls, seconds: Array) -> "Beat | None":
        steps = np.diff(seconds[: 2**18])
        steps = steps[steps >= 0]
        if not steps.any():
            return None
        typical = float(np.median(steps))
        if np.mean(steps < 0.2 * steps[steps <= np.quantile(steps, 0.99)].mean()) > 0.15 or not typical:
            longest = 1.5 * float(np.quantile(steps[steps > steps.mean() / 2], 0.75))  # coarse stamps, or bursts
        else:
            longest = typical + max(0.5 * typical, 4 * float(np.quantile(np.abs(steps - typical), 0.6)))
        return cls(float(steps[steps <= longest].mean()), longest)

    def dropped(self, steps: Array) -> Array:
        """How many rows are missing in each step."""
        return np.where(
            steps > self.longest, np.maximum(np.rint(np.minimum(steps / self.period, 1e15)) - 1, 0), 0
        ).astype(np.int64)


def dropped_rows(seconds: Array, beat: Beat) -> Array:
    """How many rows are missing before each row."""
    dropped = np.zeros(len(seconds), np.int64)
    if (np.diff(seconds) <= beat.longest).all():
        return dropped
    known = np.flatnonzero(~np.isnan(seconds))
    steps = np.diff(seconds[known]) - (np.diff(known) - 1) * beat.period
    suspects = np.flatnonzero(steps > beat.longest)
    # A late stamp makes a long step and then a short one; a dropped row makes only the long one.
    after = np.append(steps, beat.period)[suspects + 1]
    before = np.where(suspects > 0, steps[suspects - 1], beat.period)
    slack = np.clip(after - beat.period, -beat.period, 0) + np.clip(before - beat.period, -beat.period, 0)
    dropped[known[suspects + 1]] = beat.dropped(steps[suspects] + slack)
    return dropped
