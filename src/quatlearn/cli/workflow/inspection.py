"""What quatlearn understands of a file."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.names import split_unit
from quatlearn.cli.workflow.request import DEFAULT_HORIZON, Request
from quatlearn.errors import InputError
from quatlearn.forecast.comparison import SPLIT, shortfall
from quatlearn.io.columns import as_option, find_vectors, possible_components, selector, sole_vector
from quatlearn.io.reader import read_with
from quatlearn.io.table import Notes, Table
from quatlearn.stats import improperness


def _describe_vector(names: list[str], values: Array) -> dict[str, Any]:
    channels = Request().channels(names, values[0])
    prepared, signal = (
        channels.prepare(values, Request().orientation_for(channels, values)),
        values[:, channels.sensors[0]],
    )
    (is_orientation,), flips = prepared.is_orientation, None
    if is_orientation:
        observed = signal[np.linalg.norm(signal, axis=1) > 0]
        flips = int(((observed[1:] * observed[:-1]).sum(axis=1) < 0).sum())
    signal = prepared.continuous[:, channels.sensors[0]]
    signal = signal[~np.isnan(signal).any(axis=1)]
    return {
        "columns": names,
        "missing": int(np.isnan(values).sum()),
        "orientation": is_orientation,
        "sign_flips": flips,
        "improperness": improperness(signal) if len(signal) and len(names) >= 3 else None,
    }


def _command(path: Path, names: list[str], values: Array, reading: dict[str, Any]) -> str:
    words = ["quatlearn forecast", shlex.quote(str(path)), as_option(names)]
    for option, value in reading.items():
        if value is not None:
            is_flag = option == "dayfirst"
            words.append(
                f"--{'day' if value else 'month'}-first" if is_flag else f"--{option} {shlex.quote(str(value))}"
            )
    fits = not shortfall(values, int(DEFAULT_HORIZON), int(SPLIT * len(values)))
    return " ".join([*words, f"--horizon {DEFAULT_HORIZON if fits else 1}"])


def inspect_file(path: Path, reading: dict[str, Any]) -> dict[str, Any]:
    """The columns, timing and likely vectors of a file, and the command that forecasts the likeliest."""
    found: dict[str, Any] = {}

    def choose(table: Table, notes: Notes) -> list[int]:
        vectors, possible = find_vectors(table), possible_components(table)
        if not vectors and len(possible) > 3:
            notes.add("The names show no vector. The first three columns that could be one are taken.")
            vectors = [possible[:3]]
        chosen = sorted({position for vector in vectors for position in vector}) or table.numeric[:1]
        if not chosen:
            raise InputError("it holds no column of numbers")
        found.update(table=table, vectors=vectors, chosen=chosen)
        return chosen

    recording = read_with(path, choose, Notes(), **reading)
    table, vectors = found["table"], found["vectors"]

    def values_of(vector: list[int]) -> Array:
        return recording.values[:, [found["chosen"].index(position) for position in vector]]

    likeliest = sole_vector(vectors) or next(iter(vectors), None)
    columns = [
        {"position": at, "name": name, "unit": table.units[at] or split_unit(name)[1], "numeric": at in table.numeric}
        for at, name in enumerate(table.names)
    ]
    return {
        "rows": len(recording.values),
        "columns": columns,
        "rate_hz": recording.rate,
        "time": None if recording.time is None else [str(time) for time in recording.time.dropna()[[0, -1]]],
        "gaps": int(np.count_nonzero(recording.dropped)),
        "dropped_rows": int(recording.dropped.sum()),
        "vectors": [_describe_vector([table.names[at] for at in vector], values_of(vector)) for vector in vectors],
        "notes": recording.notes,
        "command": likeliest and _command(path, selector(table, likeliest), values_of(likeliest), reading),
    }
