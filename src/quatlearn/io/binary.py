"""Formats that hold numbers rather than text: NumPy, MATLAB, WAV, Parquet and Excel."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module
from types import ModuleType
from typing import IO, Any

import numpy as np
import pandas as pd

from quatlearn.errors import InputError
from quatlearn.io.table import PREVIEW_ROWS, Table

_RATE_NAME = re.compile(r"(?:.*\.)?(?:fs|rate|sampl\w*_?(?:rate|freq\w*))", re.I)
_MAX_COLUMNS = 10_000


def _extra(module: str, what: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f'{what} needs the formats extra; in the checkout, run: pip install ".[formats]"') from None


def _table(names: list[str], columns: list[Any], rate: float | None = None) -> Table:
    frame = pd.DataFrame(dict(enumerate(columns)))
    if frame.empty:
        raise InputError("it holds no rows of numbers")
    return Table(names, [""] * len(names), frame.head(PREVIEW_ROWS), frame.__getitem__, rate, "row")


def _variables(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The numeric arrays in a mapping, and in the structures inside it."""
    for name, value in group.items():
        if isinstance(value, Mapping):
            if not name.startswith("#"):  # MATLAB's own bookkeeping
                yield from _variables(value, f"{prefix}{name}.")
        elif (array := np.asarray(value)).dtype.names:
            yield from _variables({field: array[field] for field in array.dtype.names}, prefix)
        elif array.dtype.kind in "iufM":
            yield prefix + name, array.squeeze()


def _from_variables(group: Mapping[str, Any]) -> Table:
    """The longest variables side by side. A matrix has its samples along its longer axis."""
    arrays, rate = {}, None
    for name, array in _variables(group):
        if array.ndim == 0:
            rate = float(array) if _RATE_NAME.fullmatch(name) and array > 0 else rate
        elif array.size:
            array = array.reshape(len(array), -1)
            is_sideways = array.shape[1] > max(len(array), 16)
            arrays[name] = (array.T if is_sideways else array).astype(array.dtype.newbyteorder("="), copy=False)
    length = max(map(len, arrays.values()), default=0)
    arrays = {name: array for name, array in arrays.items() if len(array) == length}
    if sum(array.shape[1] for array in arrays.values()) > _MAX_COLUMNS:
        raise InputError(f"it has more than the limit of {_MAX_COLUMNS:,} columns")
    names = [
        str(at) if len(arrays) == 1 else name if array.shape[1] == 1 else f"{name}[{at}]"
        for name, array in arrays.items()
        for at in range(array.shape[1])
    ]
    return _table(names, [column for array in arrays.values() for column in array.T], rate)


def read_numpy(stream: IO[bytes]) -> Table:
    content = np.load(stream, allow_pickle=False)
    return _from_variables({"": content} if isinstance(content, np.ndarray) else content)


def read_matlab(stream: IO[bytes]) -> Table:
    from scipy.io import loadmat

    return _from_variables(loadmat(stream, simplify_cells=True))


def read_hdf5(stream: IO[bytes]) -> Table:
    with _extra("h5py", "a MATLAB v7.3 file").File(stream) as file:
        return _from_variables(file)


def read_wav(stream: IO[bytes]) -> Table:
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Chunk", wavfile.WavFileWarning)  # of metadata
        warnings.filterwarnings("error", "Reached EOF", wavfile.WavFileWarning)
        rate, samples = wavfile.read(io.BytesIO(stream.read()))
    channels = samples.reshape(len(samples), -1).T.astype(float)
    if samples.dtype.kind in "iu":  # full scale is 1
        channels = channels / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")
    names = list("WXYZ") if len(channels) == 4 else [str(at) for at in range(len(channels))]
    return _table(names, list(channels), float(rate))


def read_parquet(stream: IO[bytes]) -> Table:
    frame = _extra("pyarrow.parquet", "a Parquet file").read_table(stream).to_pandas()
    frame = frame.reset_index(drop=frame.index.name is None and frame.index.dtype.kind != "M")
    columns = [
        c.to_numpy(float, na_value=np.nan) if c.dtype.kind in "iuf" and c.hasnans else c for _, c in frame.items()
    ]
    return _table([str(name) for name in frame], columns)


def workbook_as_text(stream: IO[bytes], sheet: str | int | None) -> IO[bytes]:
    """One sheet as tab-separated text, since people lay sheets out as freely as text files."""
    _extra("openpyxl", "an xlsx file")
    book = pd.ExcelFile(stream, engine="openpyxl")
    names = book.sheet_names
    if sheet is None:
        has_numbers = {
            n: pd.read_excel(book, n, header=None, nrows=200).map(lambda v: isinstance(v, int | float) and v == v)
            for n in names
        }
        chosen = [name for name in names if (has_numbers[name].sum(axis=1) >= 3).sum() > 1] or names[:1]
    else:
        chosen = [name for name in names if name == sheet] or [n for at, n in enumerate(names) if str(at) == str(sheet)]
    if len(chosen) != 1:
        raise InputError(f"choose one of its sheets with --sheet: {', '.join(chosen or names)}")
    cells = pd.read_excel(book, chosen[0], header=None, dtype=object, keep_default_na=False)
    text = cells.replace(r"\s+", " ", regex=True).to_csv(sep="\t", header=False, index=False, lineterminator="\n")
    return io.BytesIO(text.encode())
