"""Matrix products on a CPU.

PyTorch spends up to 30 microseconds on setting up each bfloat16 product, more than most of ours
take. Where the CPU has the instruction, small ones therefore go through the loop below.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from torch import Tensor

from forecaster_agent.nn.memory import HALF, WORD, intrinsic, matrix, read, stored
from forecaster_envs.jit import jit

_HAS_INSTRUCTION = "+avx512bf16" in cpu_target.target_context.codegen().magic_tuple()[2]
_MOST_WEIGHTS, _MOST_MULTIPLICATIONS = 2**18, 2**25
_ROWS, _VECTORS, _LANES = 6, 4, 16  # a tile of sums that, with its inputs, fills the registers
_COLUMNS = _VECTORS * _LANES


def linear(x: Tensor, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    """`plus + x @ weight.T` for `x` [B, I], `weight` [O, I] and `plus` [O] or [B, O]."""
    if _is_small(x, weight):
        return _small(x, weight, True, plus)
    return torch.mm(x, weight.t()) if plus is None else torch.addmm(plus, x, weight.t())


def linear_backward(d_y: Tensor, weight: Tensor) -> Tensor:
    """`d_y @ weight`."""
    return _small(d_y, weight, False, None) if _is_small(d_y, weight) else torch.mm(d_y, weight)


def _is_small(x: Tensor, weight: Tensor) -> bool:
    size = weight.numel()
    small = size <= _MOST_WEIGHTS and size * x.shape[0] <= _MOST_MULTIPLICATIONS
    return small and _HAS_INSTRUCTION and x.dtype == weight.dtype == torch.bfloat16


def _small(x: Tensor, weight: Tensor, transposed: bool, plus: Tensor | None) -> Tensor:
    x, weight, rows = x.contiguous(), weight.contiguous(), x.shape[0]
    inner, columns = weight.shape[::-1] if transposed else weight.shape
    added = () if plus is None else plus.shape
    # The loop trusts these sizes with raw memory.
    if x.shape != (rows, inner) or added not in ((), (columns,), (rows, columns)):
        raise ValueError(f"A layer of {inner} inputs and {columns} outputs got {x.shape}, {added}.")
    plus = None if plus is None else plus.to(x.dtype).contiguous()
    y = x.new_empty(rows, columns)
    _multiply(
        rows, inner, columns, x.data_ptr(), weight.data_ptr(), transposed,
        0 if plus is None else plus.data_ptr(), len(added) == 2, y.data_ptr(),
    )  # fmt: skip
    return y


@jit
def _multiply(
    rows: int, inner: int, columns: int, x: int, weight: int, transposed: bool, plus: int,
    plus_per_row: bool, y: int,
) -> None:  # fmt: skip
    # The instruction takes pairs of neighbours along the inner axis, each pair as one word.
    pairs = (inner + 1) // 2
    left = _paired(matrix(x, HALF, rows, inner), -(-rows // _ROWS) * _ROWS)
    outputs, inputs = (columns, inner) if transposed else (inner, columns)
    weights = matrix(weight, HALF, outputs, inputs)
    added, out = matrix(plus, HALF, rows, columns), matrix(y, HALF, rows, columns)
    panel, sums = np.zeros((pairs, _COLUMNS), np.uint32), np.empty((_ROWS, _COLUMNS), np.float32)
    for first in range(0, columns, _COLUMNS):
        width = min(_COLUMNS, columns - first)
        if transposed:
            words = _paired(weights[first : first + width], width)
            for pair in range(pairs):
                for j in range(width):
                    panel[pair, j] = words[j, pair]
        else:
            for pair in range(pairs):
                low, high = weights[2 * pair, first:], weights[min(2 * pair + 1, inner - 1), first:]
                for j in range(width):  # past an odd end, `left` holds zeros
                    panel[pair, j] = np.uint32(low[j]) | np.uint32(high[j]) << 16
        for top in range(0, rows, _ROWS):
            _tile(left[top:].ctypes.data, pairs, panel.ctypes.data, sums.ctypes.data)
            for i in range(min(_ROWS, rows - top)):
                result, extra = out[top + i, first:], added[(top + i) * plus_per_row, first:]
                if plus:
                    for j in range(width):
                        sums[i, j] += read(extra[j])
                for j in range(width):
                    result[j] = stored(sums[i, j], HALF)


@jit
def _paired(values: np.ndarray, rows: int) -> np.ndarray:
    """Halves [at most rows, N] as words [rows, N / 2], filled up with zeros."""
    have, size = values.shape
    if have == rows and size % 2 == 0:
        return values.view(np.uint32)
    padded = np.zeros((rows, size + size % 2), np.uint16)
    for i in range(have):
        for j in range(size):
            padded[i, j] = values[i, j]
    return padded.view(np.uint32)


@intrinsic
def _tile(_: Any, left: Any, pairs: Any, panel: Any, sums: Any) -> Any:
    """sums [_ROWS, _COLUMNS] = left [_ROWS, pairs] @ panel [pairs, _COLUMNS], by address."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, pairs, panel, sums = arguments
        index = pairs.type
        words, floats = ir.VectorType(WORD, _LANES), ir.VectorType(ir.FloatType(), _LANES)
        form = ir.FunctionType(floats, [floats, words, words])
        dot = cgutils.get_or_insert_function(
            builder.module, form, "llvm.x86.avx512bf16.dpbf16ps.512"
        )

        def at(address: Any, kind: Any, row: Any, length: Any, column: Any) -> Any:
            offset = builder.add(builder.mul(row, length), column)
            return builder.gep(builder.inttoptr(address, kind.as_pointer()), [offset])

        cells = [(i, j) for i in range(_ROWS) for j in range(_VECTORS)]
        totals = {cell: cgutils.alloca_once_value(builder, floats(None)) for cell in cells}
        with cgutils.for_range(builder, pairs) as loop:
            for (i, j), total in totals.items():  # The compiler merges the repeated loads.
                a = builder.load(at(left, WORD, index(i), pairs, loop.index), align=2)
                a = builder.insert_element(words(None), a, WORD(0))
                a = builder.shuffle_vector(a, a, words(None))
                b = builder.load(at(panel, words, loop.index, index(_VECTORS), index(j)), align=4)
                builder.store(builder.call(dot, [builder.load(total), a, b]), total)
        for (i, j), total in totals.items():
            target = at(sums, floats, index(i), index(_VECTORS), index(j))
            builder.store(builder.load(total), target, align=4)

    return types.void(left, pairs, panel, sums), build
