"""Lets dm_control draw on a machine without a display."""

import os
from ctypes.util import find_library


def choose_dm_control_renderer() -> None:
    """Call it before importing dm_control, which would pick a window library regardless."""
    if not os.environ.get("DISPLAY") and find_library("EGL"):
        os.environ.setdefault("MUJOCO_GL", "egl")
