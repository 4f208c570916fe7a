"""C3D: markers, and after them the analog channels, which have a rate of their own."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from quatlearn.errors import InputError
from quatlearn.io.source import Source, extra
from quatlearn.io.table import Notes, Table


def _words(reader: Any, key: str, count: int, blank: str) -> list[str]:
    """A list that is longer than 255 goes on under the same key with a 2, a 3 and so on."""
    parts = (reader.get(key + suffix) for suffix in ("", *"23456789"))
    words = [str(word).strip(" \0") for part in parts if part is not None for word in np.ravel(part.string_array)]
    return [word or blank.format(at + 1) for at, word in enumerate((words + [""] * count)[:count])]


def _tables(source: Source, reader: Any) -> list[Table]:
    markers, channels, notes, tables = int(reader.point_used), int(reader.analog_used), Notes(), []
    declared = int(reader.last_frame) - int(reader.first_frame) + 1
    if not markers + channels or reader.get("POINT") is None:
        raise ValueError("it has no parameters that describe its markers")
    source.check_size(8 * declared * (5 * markers + channels * int(reader.analog_per_frame)))
    _, points, analog = zip(*reader.read_frames(), strict=True)
    if len(points) < declared:
        notes.warn(f"It is cut off after {len(points):,} of its {declared:,} frames.")
    if markers:
        frames, owners = (
            np.array(points, float),
            [own for own in _words(reader, "POINT:LABELS", markers, "Marker {}") for _ in "XYZ"],
        )
        is_lost = (frames[..., 3:4] < 0) | ~frames[..., :3].any(axis=2, keepdims=True)
        columns = np.where(is_lost, np.nan, frames[..., :3]).reshape(len(frames), -1).T
        names = [f"{owner} {'XYZ'[at % 3]}" for at, owner in enumerate(owners)]
        unit = "" if (stated := reader.get("POINT:UNITS")) is None else stated.string_value.strip(" \0")
        rate = float(reader.point_rate)
        tables.append(
            Table.of(names, list(columns), [unit] * len(names), rate=rate, owners=owners, title="markers", notes=notes)
        )
    if channels and np.size(analog[0]):
        names, units = (
            _words(reader, "ANALOG:LABELS", channels, "Channel {}"),
            _words(reader, "ANALOG:UNITS", channels, ""),
        )
        tables.append(
            Table.of(names, list(np.hstack(analog)), units, rate=float(reader.analog_rate), title="analog", notes=notes)
        )
    return tables


def read(source: Source) -> Iterator[Table]:
    library = extra("c3d", "a C3D file")
    try:
        with warnings.catch_warnings(action="ignore"):  # about parameters that many programs leave out
            return iter(_tables(source, library.Reader(io.BytesIO(source.stream.read()))))
    except InputError:
        raise
    except Exception as error:  # the library asserts, and indexes what it has not checked
        raise InputError(f"it is a damaged C3D file ({error}); export it anew, or as TRC") from error
