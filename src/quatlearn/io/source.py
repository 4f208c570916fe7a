"""A stream of bytes, with what a format may need to know about it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import IO

from quatlearn.errors import InputError

# Recordings shrink about fivefold. A file may unpack to FREE bytes, or to RATIO times its size.
FREE, RATIO = 2**28, 100


@dataclass(frozen=True)
class Options:
    """Those of `read`."""

    sheet: str | int | None = None
    member: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    rate: float | None = None


@dataclass(frozen=True)
class Source:
    stream: IO[bytes]
    options: Options
    name: str = ""
    stored: int = 0  # the bytes that it takes on the disk, inside any archive
    beside: Callable[[str], IO[bytes] | None] = lambda suffix: None  # opens the file of this name and another suffix

    def head(self, size: int = 2**16) -> bytes:
        head = self.stream.read(size)
        self.stream.seek(0)
        return head

    def check_size(self, unpacked: float) -> None:
        """Call this with what a file declares, before memory is taken for it."""
        check_unpacked(unpacked, self.stored)


def check_unpacked(unpacked: float, stored: int) -> None:
    if unpacked > max(FREE, RATIO * stored):
        raise InputError(
            f"it unpacks past the limit of {FREE >> 20} MiB and {RATIO} times its size; "
            "if that is right, unpack it first, or save it without compression"
        )


def extra(module: str, what: str) -> ModuleType:
    """A library of the formats extra."""
    try:
        return import_module(module)
    except ImportError:
        remedy = 'in the checkout, run: pip install ".[formats]"'
        raise InputError(f"{what} needs {module.partition('.')[0]} from the formats extra; {remedy}") from None
