"""Opening a file as a table. The format is told by the content, never by the name."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from quatlearn.errors import InputError
from quatlearn.io import binary
from quatlearn.io.archives import DAMAGE, check_zip, choose_member, unpack_gzip
from quatlearn.io.output import PathLike
from quatlearn.io.table import Notes, Table
from quatlearn.io.text import HEAD, read_text

_READERS = {
    b"\x93NUMPY": binary.read_numpy,
    b"MATLAB 5": binary.read_matlab,
    b"MATLAB 7.3": binary.read_hdf5,
    b"\x89HDF": binary.read_hdf5,
    b"RIFF": binary.read_wav,
    b"RF64": binary.read_wav,
    b"PAR1": binary.read_parquet,
}


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(HEAD)
    stream.seek(0)
    return head


def _open(stack: ExitStack, stream: IO[bytes], notes: Notes, options: dict[str, Any]) -> Table:
    if _head(stream).startswith(b"\x1f\x8b"):
        stream = stack.enter_context(unpack_gzip(stream))
    elif _head(stream).startswith((b"PK\x03\x04", b"PK\x05\x06")):
        archive = stack.enter_context(zipfile.ZipFile(stream))
        check_zip(archive)
        names = archive.namelist()
        stream.seek(0)
        if "xl/workbook.xml" in names:
            return read_text(binary.workbook_as_text(stream, options["sheet"]), notes, options["decimal"])
        if names and all(name.endswith(".npy") for name in names):
            return binary.read_numpy(stream)
        stream = stack.enter_context(archive.open(choose_member(archive, options["member"])))
    head = _head(stream)
    for magic, reader in _READERS.items():
        if head.startswith(magic):
            return reader(stream)
    return read_text(stream, notes, options["decimal"])


@contextmanager
def open_table(path: PathLike, notes: Notes, **options: Any) -> Iterator[Table]:
    """Any failure inside, also while the rows load, becomes one `InputError` that names the file."""
    with ExitStack() as stack:
        try:
            stream: IO[bytes] = stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
        try:
            yield _open(stack, stream if stream.seekable() else io.BytesIO(stream.read()), notes, options)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except DAMAGE as error:
            raise InputError(f"{path} is damaged, or a kind of file that is not supported: {error}") from error
