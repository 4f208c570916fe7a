"""gzip and zip, within a limit on what they may unpack to."""

import gzip
import struct
import zipfile
import zlib
from pathlib import Path
from typing import IO, cast

from quatlearn.errors import InputError

# Recordings shrink about fivefold. An archive may unpack to FREE bytes, or to RATIO times its size.
FREE, RATIO = 2**28, 100
_TOO_LARGE = (
    f"it unpacks past the limit of {FREE >> 20} MiB and {RATIO} times its size; if that is right, unpack it first"
)
# What the libraries raise on a broken file.
DAMAGE = (
    ValueError,
    EOFError,
    OSError,
    KeyError,
    TypeError,
    MemoryError,
    NotImplementedError,
    RuntimeError,
    UserWarning,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
)


def check_zip(archive: zipfile.ZipFile) -> None:
    """zipfile holds each member to its stated size, so the statements can be trusted."""
    members = archive.infolist()
    if sum(m.file_size for m in members) > max(FREE, RATIO * sum(m.compress_size for m in members)):
        raise InputError(_TOO_LARGE)


def unpack_gzip(packed: IO[bytes]) -> IO[bytes]:
    """gzip states no usable size, so the stream is measured first. That is quick beside parsing it."""
    stream = gzip.GzipFile(fileobj=packed)
    while stream.read(2**22):
        if stream.tell() > max(FREE, RATIO * packed.tell()):
            raise InputError(_TOO_LARGE)
    stream.seek(0)
    return cast(IO[bytes], stream)


def choose_member(archive: zipfile.ZipFile, wanted: str | None) -> zipfile.ZipInfo:
    """The named member, or the one that dwarfs the others, as a .ghg's data does its metadata."""
    files = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
    if not files:
        raise InputError("the archive is empty")
    largest = max(member.file_size for member in files)
    likely = [m for m in files if m.file_size >= largest / 10 and not m.filename.endswith("metadata")]
    chosen = likely if wanted is None else [m for m in files if wanted in (m.filename, Path(m.filename).name)]
    if len(chosen) != 1:
        raise InputError(f"choose one of its files with --member: {', '.join(m.filename for m in chosen or files)}")
    return chosen[0]
