"""Checks of arguments that raise a ValueError naming the cause."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np


def whole_number(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """`value` as an int, if it is an integer from `low` to `high`."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or value < low or (high is not None and value > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {span}, got {value!r}")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def numbers(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """`value` as an array, if it holds real numbers in exactly this shape."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must have shape {shape}, got a ragged sequence") from error
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be numeric, got {value!r:.80}")
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    return array


def finite(name: str, array: np.ndarray) -> None:
    """Refuse NaN and infinity."""
    is_finite = np.isfinite(array)
    if np.count_nonzero(is_finite) < array.size:
        index = np.argwhere(~is_finite)[0].tolist()
        raise ValueError(f"{name} must be finite, got {array[tuple(index)]} at index {index}")


def row_mask(name: str, value: Any, num_envs: int) -> np.ndarray:
    """A copy of `value`, if it is one bool for each environment."""
    mask = np.array(value)
    if mask.dtype != bool or mask.shape != (num_envs,):
        raise ValueError(
            f"{name} must be a bool array of shape ({num_envs},), got {mask.dtype} {mask.shape}"
        )
    return mask
