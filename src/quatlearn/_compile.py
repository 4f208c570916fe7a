"""The one way in which quatlearn compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_on_first_call(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # no writable folder for the cache: compile in every process
            dispatcher.enable_caching()
        return cast(Function, dispatcher)

    return compile_on_first_call


# These two flags let sums vectorise. Full fastmath would also delete the tests for NaN.
kernel = _compiler(fastmath={"reassoc", "contract"})

# For arithmetic whose order matters. Without a flag of its own, a function inherits its first caller's.
ordered_kernel = _compiler(fastmath={"contract"})
