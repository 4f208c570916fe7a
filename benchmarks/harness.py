"""Timing and table-making that all benchmarks share."""

import os
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Race:
    """The same work done by quatlearn and by a peer, in seconds, after their answers were compared."""

    work: str
    against: str
    ours: float
    theirs: float
    target: float | None = None  # the ratio theirs / ours that we aim for


def best_times(*jobs, repeats=5):
    """The shortest time of each job, after a warm-up. Turns alternate, so that a busy spell hits all."""
    best = [float("inf")] * len(jobs)
    for turn in range(repeats + 1):
        for position, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            if turn:
                best[position] = min(best[position], time.perf_counter() - start)
    return best


def duration(seconds):
    unit, size = next((u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if seconds >= s)
    return f"{float(f'{seconds / (size or 1e-9):.3g}'):g} {unit}"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def data_folder():
    if not os.environ.get("QUATLEARN_DATA"):
        raise SystemExit("Set QUATLEARN_DATA to the folder of real recordings; docs/benchmarks.md lists them.")
    return Path(os.environ["QUATLEARN_DATA"])
