"""Lets Numba loops use tensors in place, also in bfloat16, which Numba does not know.

A tensor is contiguous and passed by address, because wrapping it as an array takes longer than a
small loop. A `kind` is a zero of its type.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import carray, extending, types

from forecaster_envs.jit import inline

HALF = np.uint16(0)
KINDS = {torch.bfloat16: HALF, torch.float32: np.float32(0)}
WORD = ir.IntType(32)
intrinsic: Callable[[Any], Any] = extending.intrinsic
"""Makes a function of LLVM instructions. Calls leave out its first argument."""


@intrinsic
def _pointer(_: Any, address: Any, kind: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(kind)(address, kind), build


@intrinsic
def read(_: Any, value: Any) -> Any:
    """A stored value as float32. A bfloat16 is the upper half of one."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if value == types.float32:
            return arguments[0]
        bits = builder.shl(builder.zext(arguments[0], WORD), WORD(16))
        return builder.bitcast(bits, ir.FloatType())

    return types.float32(value), build


@intrinsic
def stored(_: Any, value: Any, kind: Any) -> Any:
    """A float32 value in the type of `kind`, rounded to the nearest."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if kind == types.float32:
            return arguments[0]
        bits = builder.add(builder.bitcast(arguments[0], WORD), WORD(0x8000))
        return builder.trunc(builder.lshr(bits, WORD(16)), ir.IntType(16))

    return kind(types.float32, kind), build


@inline
def matrix(address: int, kind: Any, rows: int, columns: int) -> np.ndarray:
    values: np.ndarray = carray(_pointer(address, kind), (rows, columns))
    return values
