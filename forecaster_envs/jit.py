"""The one way this package compiles a function with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model has no zero-division checks, which would stop loops from vectorising.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}


def jit(function: Function) -> Function:
    """Compile on first call, without the GIL, and cache the result where a folder is writable."""
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found nowhere to write: compile anew in every process.
        compiled = numba.njit(**_OPTIONS)(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into each `jit` function that calls it, so that their loops vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
