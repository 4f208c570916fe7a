"""The one way in which quatlearn compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.internals import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# Ctrl-C waits for a kernel to return, so no call gets more than about this many multiplications.
WORK_PER_CALL = 50_000_000


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_on_first_call(function: Function) -> Function:
        # No fastmath: it would delete the tests for NaN and make sums depend on the loop's length.
        dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=False, **options)(function)
        keep_on_disk(dispatcher)
        return cast(Function, dispatcher)

    return compile_on_first_call


# Kernels allocate nothing, so they can do without Numba's reference counts, which cost an atomic
# operation for each array that is sliced or handed to another function.
kernel = _compiler(_nrt=False)

# A part of a kernel's inner loop, merged into its caller.
inlined = _compiler(_nrt=False, forceinline=True)


def read_only(array: Array) -> Array:
    """A contiguous read-only view. Numba would compile a kernel anew for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def record(fields: str) -> np.dtype[np.void]:
    """A type of named doubles, which a kernel reads and writes as attributes."""
    return np.dtype([(name, np.float64) for name in fields.split()])
