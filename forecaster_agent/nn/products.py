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
_MOST_SUMMED_ROWS = 512  # so that a tile's inputs stay in the cache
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


def weight_gradient(d_y: Tensor, x: Tensor, out: Tensor) -> None:
    """Write `d_y.T @ x`, rounded to their precision, into the float32 `out` [O, I]."""
    if len(x) > _MOST_SUMMED_ROWS or not _is_small(x, out):
        out.copy_(torch.mm(d_y.t(), x))
        return
    d_y, x, (rows, inputs), outputs = d_y.contiguous(), x.contiguous(), x.shape, out.shape[0]
    assert (d_y.dtype, d_y.shape, out.shape) == (x.dtype, (rows, outputs), (outputs, inputs))
    _correlate(rows, outputs, inputs, d_y.data_ptr(), x.data_ptr(), out.data_ptr())


def _is_small(x: Tensor, weight: Tensor) -> bool:
    size = weight.numel()
    small = size <= _MOST_WEIGHTS and size * x.shape[0] <= _MOST_MULTIPLICATIONS
    return small and _HAS_INSTRUCTION and x.dtype == torch.bfloat16


def _small(x: Tensor, weight: Tensor, transposed: bool, plus: Tensor | None) -> Tensor:
    x, weight, (rows, given) = x.contiguous(), weight.contiguous(), x.shape
    inner, columns = weight.shape
    if transposed:
        inner, columns = columns, inner
    added = () if plus is None else plus.shape
    # The loop trusts all this with raw memory.
    if given != inner or weight.dtype != x.dtype or added not in ((), (columns,), (rows, columns)):
        raise ValueError(f"A {weight.dtype} layer of {inner} x {columns} got {x.shape}, {added}.")
    if plus is not None:
        plus = (plus if plus.dtype == x.dtype else plus.to(x.dtype)).contiguous()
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
    left = _paired(matrix(x, HALF, rows, inner), max(rows, _ROWS))
    outputs, inputs = (columns, inner) if transposed else (inner, columns)
    weights = matrix(weight, HALF, outputs, inputs)
    added, out = matrix(plus, HALF, rows, columns), matrix(y, HALF, rows, columns)
    panel, sums = np.empty((pairs, _COLUMNS), np.uint32), np.empty((_ROWS, _COLUMNS), np.float32)
    for first in range(0, columns, _COLUMNS):
        width = min(_COLUMNS, columns - first)
        if transposed:
            words = _paired(weights[first : first + width], width)
            for pair in range(pairs):
                for j in range(width):
                    panel[pair, j] = words[j, pair]
        else:
            _pair_rows(weights, first, width, panel)
        for start in range(0, rows, _ROWS):
            top = max(0, min(start, rows - _ROWS))  # The last tile overlaps the one before.
            corner = left[top:].ctypes.data
            _fill(corner, pairs, 1, pairs, panel.ctypes.data, width, sums.ctypes.data)
            for i in range(min(_ROWS, rows)):
                result, extra = out[top + i, first:], added[(top + i) * plus_per_row, first:]
                if plus:
                    for j in range(width):
                        sums[i, j] += read(extra[j])
                for j in range(width):
                    result[j] = stored(sums[i, j], HALF)


@jit
def _correlate(rows: int, outputs: int, inputs: int, d_y: int, x: int, gradient: int) -> None:
    pairs, padded = (rows + 1) // 2, outputs + _ROWS
    left = np.empty((pairs, padded), np.uint32)
    _pair_rows(matrix(d_y, HALF, rows, outputs), 0, outputs, left)
    out = matrix(gradient, np.uint32(0), outputs, inputs)
    panel, sums = np.empty((pairs, _COLUMNS), np.uint32), np.empty((_ROWS, _COLUMNS), np.float32)
    bits = sums.view(np.uint32)
    for first in range(0, inputs, _COLUMNS):
        width = min(_COLUMNS, inputs - first)
        _pair_rows(matrix(x, HALF, rows, inputs), first, width, panel)
        for top in range(0, outputs, _ROWS):
            corner = left[:, top:].ctypes.data
            _fill(corner, 1, padded, pairs, panel.ctypes.data, width, sums.ctypes.data)
            for i in range(min(_ROWS, outputs - top)):
                result = out[top + i, first:]
                for j in range(width):  # To the nearest even bfloat16, as `torch.mm` rounds.
                    result[j] = (bits[i, j] + 0x7FFF + (bits[i, j] >> 16 & 1)) & 0xFFFF0000


@jit
def _pair_rows(values: np.ndarray, first: int, width: int, words: np.ndarray) -> None:
    """Halves [N, columns from `first`] as `words` [N / 2, width], filled up with zeros."""
    for pair in range(len(words)):
        low, high = values[2 * pair, first:], values[min(2 * pair + 1, len(values) - 1), first:]
        mask = np.uint32(0xFFFFFFFF if 2 * pair + 1 < len(values) else 0xFFFF)
        for j in range(width):
            words[pair, j] = (np.uint32(low[j]) | np.uint32(high[j]) << 16) & mask


@jit
def _fill(
    left: int, row_step: int, pair_step: int, pairs: int, panel: int, width: int, sums: int
) -> None:
    """A tile of only as many vectors as `width` columns need."""
    if width <= _LANES:
        _tile(1, left, row_step, pair_step, pairs, panel, sums)
    elif width <= 2 * _LANES:
        _tile(2, left, row_step, pair_step, pairs, panel, sums)
    elif width <= 3 * _LANES:
        _tile(3, left, row_step, pair_step, pairs, panel, sums)
    else:
        _tile(_VECTORS, left, row_step, pair_step, pairs, panel, sums)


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
def _tile(
    _: Any, vectors: Any, left: Any, row_step: Any, pair_step: Any, pairs: Any, panel: Any,
    sums: Any,
) -> Any:  # fmt: skip
    """sums [_ROWS, _COLUMNS] = left [_ROWS, pairs] @ panel [pairs, _COLUMNS], by address.

    It fills a constant number of `vectors` in each row. The steps are `left`'s strides.
    """
    if not isinstance(vectors, types.IntegerLiteral):
        return None  # Numba then tries again with the constant.

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, left, row_step, pair_step, pairs, panel, sums = arguments
        index = pairs.type
        words, floats = ir.VectorType(WORD, _LANES), ir.VectorType(ir.FloatType(), _LANES)
        form = ir.FunctionType(floats, [floats, words, words])
        dot = cgutils.get_or_insert_function(
            builder.module, form, "llvm.x86.avx512bf16.dpbf16ps.512"
        )

        def at(address: Any, kind: Any, row: Any, length: Any, column: Any) -> Any:
            offset = builder.add(builder.mul(row, length), column)
            return builder.gep(builder.inttoptr(address, kind.as_pointer()), [offset])

        cells = [(i, j) for i in range(_ROWS) for j in range(vectors.literal_value)]
        totals = {cell: cgutils.alloca_once_value(builder, floats(None)) for cell in cells}
        with cgutils.for_range(builder, pairs) as loop:
            column = builder.mul(loop.index, pair_step)
            for (i, j), total in totals.items():  # The compiler merges the repeated loads.
                a = builder.load(at(left, WORD, index(i), row_step, column), align=2)
                a = builder.insert_element(words(None), a, WORD(0))
                a = builder.shuffle_vector(a, a, words(None))
                b = builder.load(at(panel, words, loop.index, index(_VECTORS), index(j)), align=4)
                builder.store(builder.call(dot, [builder.load(total), a, b]), total)
        for (i, j), total in totals.items():
            target = at(sums, floats, index(i), index(_VECTORS), index(j))
            builder.store(builder.load(total), target, align=4)

    return types.void(vectors, left, row_step, pair_step, pairs, panel, sums), build
