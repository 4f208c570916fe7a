"""A small clean recording, and ways to spell it."""

import numpy as np

VALUES = np.round(np.random.default_rng(4).normal([1, -2, 1200], [1, 1, 3], (60, 3)), 3)
NAMES = ["Ux", "Uy", "Uz"]


def lines(separator=",", number=str, times=None):
    """A header, and rows of time and vector."""
    times = [f"{row / 10:.1f}" for row in range(len(VALUES))] if times is None else times
    rows = [separator.join([str(time), *map(number, row)]) for time, row in zip(times, VALUES.tolist(), strict=True)]
    return [separator.join(["time", *NAMES]), *rows]


def write(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else ("\n".join(content) + "\n").encode())
    return path
