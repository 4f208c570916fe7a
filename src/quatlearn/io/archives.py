"""gzip and zip, within the limit on what they may unpack to."""

import csv
import gzip
import struct
import zipfile
import zlib
from typing import IO, cast

from quatlearn.errors import InputError
from quatlearn.io.source import Source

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
    OverflowError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
)


def unpack_gzip(source: Source) -> IO[bytes]:
    """gzip states no usable size, so the stream is measured first. That is quick beside parsing it."""
    stream = gzip.GzipFile(fileobj=source.stream)
    while stream.read(2**22):
        source.check_size(stream.tell())
    stream.seek(0)
    return cast(IO[bytes], stream)


def members_of(archive: zipfile.ZipFile) -> list[str]:
    names = [m.filename for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
    if not names:
        raise InputError("the archive is empty")
    return names


def likely_members(archive: zipfile.ZipFile) -> list[str]:
    """Those that dwarf the others. A LI-COR .ghg names its own: the data whose name begins all the others'."""
    sizes = {name: archive.getinfo(name).file_size for name in members_of(archive)}
    if described := [name for name in sizes if name.endswith(".data") and name[:-4] + "metadata" in sizes]:
        return [name for name in described if len(name) == min(map(len, described))]
    sizes = {name: size for name, size in sizes.items() if not name.lower().endswith(("metadata", ".cfg"))} or sizes
    return [name for name, size in sizes.items() if size >= max(sizes.values()) / 10]
