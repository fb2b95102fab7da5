"""The one way to compile a function with Numba."""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba


def _options(reorder_sums: bool) -> dict[str, Any]:
    liberties = {"contract", "nsz", "reassoc"} if reorder_sums else {"contract", "nsz"}
    # NumPy's error model has no zero-division checks, which would stop loops from vectorising.
    return {"nogil": True, "error_model": "numpy", "fastmath": liberties}


@functools.cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def jit[Function: Callable[..., Any]](function: Function, reorder_sums: bool = False) -> Function:
    """Compile on first call, without the GIL, and cache the result where a folder is writable."""
    options = _options(reorder_sums)
    # Numba names its cache after the function, and misses edits to callees in other files.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found nowhere to write: compile anew in every process.
        compiled = numba.njit(**options)(function)
    return cast(Function, compiled)


def inline[Function: Callable[..., Any]](
    function: Function, reorder_sums: bool = False
) -> Function:
    """Compile a helper into each `jit` function that calls it, so that their loops vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_options(reorder_sums))(function))
