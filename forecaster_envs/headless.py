"""Lets dm_control draw on a machine without a display or a GPU."""

import contextlib
import os
from ctypes.util import find_library


def prepare_dm_control() -> None:
    """Call it before importing dm_control, which would pick a window library regardless."""
    if not os.environ.get("DISPLAY") and find_library("EGL"):
        os.environ.setdefault("MUJOCO_GL", "egl")
    # PyTorch's optimizers import Triton, where it is installed. Loaded after Mesa, Triton binds to
    # Mesa's LLVM instead of its own, and the process crashes.
    with contextlib.suppress(ImportError):
        import triton  # noqa: F401
