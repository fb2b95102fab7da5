"""Compiled CPU loops for all that follows a layer's matrix product, forwards and backwards.

PyTorch takes one pass over memory for each step of the normalisation and the activation, and
together they cost more than the product. Here each row is handled while it is in registers.
Matrices are passed as `memory` describes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from forecaster_agent.nn.memory import matrix, read, stored
from forecaster_agent.nn.scalars import F, exp, sigmoid
from forecaster_envs.jit import inline, jit

EPSILON = 1e-3
SILU, ELU, GATES = range(3)
_BLOCK = 16  # rows whose statistics are taken together, and which stay in the nearest cache

_kernel: Callable[[Any], Any] = partial(jit, reorder_sums=True)


@inline
def _row(address: int, kind: Any, row: int, size: int) -> np.ndarray:
    values: np.ndarray = matrix(address, kind, row + 1, size)[row]
    return values


@inline
def _silu(x: F) -> tuple[F, F]:
    """The value and the slope."""
    gate = sigmoid(x)
    return x * gate, gate * (F(1) + x - x * gate)


@inline
def _elu(x: F) -> tuple[F, F]:
    """The value and the slope."""
    power = exp(F(0) if x > F(0) else x)
    return (x if x > F(0) else power - F(1)), power


@inline
def _gates(reset: F, candidate: F, update: F) -> tuple[F, F, F]:
    reset = sigmoid(reset)
    return reset, F(2) * sigmoid(F(2) * reset * candidate) - F(1), sigmoid(update)


@_kernel
def finish_rows(
    kind: Any, finish: int, rows: int, size: int, products: int, gain: int, bias: int,
    memory: int, out: int,
) -> None:  # fmt: skip
    """Normalise `products` [rows, size] and activate them, or gate `memory` [rows, size / 3].

    `out` may be `products` itself.
    """
    gains, biases = _floats(gain, kind, size), _floats(bias, kind, size)
    block, moments = np.empty((_BLOCK, size), F), np.empty((2, _BLOCK), F)
    third = size // 3
    for row in range(rows):
        at = row % _BLOCK
        if at == 0:
            _load(products, kind, row, min(_BLOCK, rows - row), block, moments)
        x, mean, scale = block[at], moments[0, at], moments[1, at]
        if finish == GATES:
            before, y = _row(memory, kind, row, third), _row(out, kind, row, third)
            for i in range(third):
                j, k = np.uint64(i + third), np.uint64(i + 2 * third)
                _, new, update = _gates(
                    (x[i] - mean) * scale * gains[i] + biases[i],
                    (x[j] - mean) * scale * gains[j] + biases[j],
                    (x[k] - mean) * scale * gains[k] + biases[k],
                )
                y[i] = stored(read(before[i]) + update * (new - read(before[i])), kind)
        elif finish == SILU:
            y = _row(out, kind, row, size)
            for i in range(size):
                y[i] = stored(_silu((x[i] - mean) * scale * gains[i] + biases[i])[0], kind)
        else:
            y = _row(out, kind, row, size)
            for i in range(size):
                y[i] = stored(_elu((x[i] - mean) * scale * gains[i] + biases[i])[0], kind)


@_kernel
def finish_rows_backward(
    kind: Any, finish: int, rows: int, size: int, products: int, gain: int, bias: int,
    memory: int, d_out: int, d_products: int, d_memory: int, d_gain: int, d_bias: int,
) -> None:  # fmt: skip
    """Write the gradients of `products` and `memory`.

    `d_products` may be `d_out` itself. Those of the gain and the bias, which are float32, are added
    to unless their address is 0.
    """
    gains, biases = _floats(gain, kind, size), _floats(bias, kind, size)
    d_affine, gain_sum, bias_sum = np.empty(size, F), np.zeros(size, F), np.zeros(size, F)
    block, moments = np.empty((_BLOCK, size), F), np.empty((2, _BLOCK), F)
    third = size // 3
    for row in range(rows):
        at = row % _BLOCK
        if at == 0:
            _load(products, kind, row, min(_BLOCK, rows - row), block, moments)
        normal, mean, scale = block[at], moments[0, at], moments[1, at]
        for i in range(size):
            normal[i] = (normal[i] - mean) * scale
        if finish == GATES:
            before, d_y = _row(memory, kind, row, third), _row(d_out, kind, row, third)
            d_before = _row(d_memory, kind, row, third)
            for i in range(third):
                j, k = np.uint64(i + third), np.uint64(i + 2 * third)
                candidate = normal[j] * gains[j] + biases[j]
                reset, new, update = _gates(
                    normal[i] * gains[i] + biases[i], candidate, normal[k] * gains[k] + biases[k]
                )
                d_new = read(d_y[i]) * update
                d_affine[j] = d_candidate = d_new * (F(1) - new * new) * reset
                d_affine[i] = d_candidate * candidate * (F(1) - reset)
                d_affine[k] = d_new * (F(1) - update) * (new - read(before[i]))
                d_before[i] = stored(read(d_y[i]) - d_new, kind)
        elif finish == SILU:
            d_y = _row(d_out, kind, row, size)
            for i in range(size):
                d_affine[i] = read(d_y[i]) * _silu(normal[i] * gains[i] + biases[i])[1]
        else:
            d_y = _row(d_out, kind, row, size)
            for i in range(size):
                d_affine[i] = read(d_y[i]) * _elu(normal[i] * gains[i] + biases[i])[1]
        shift, tilt = F(0), F(0)
        for i in range(size):
            gain_sum[i] += d_affine[i] * normal[i]
            bias_sum[i] += d_affine[i]
            shift += d_affine[i] * gains[i]
            tilt += d_affine[i] * gains[i] * normal[i]
        shift, tilt = shift / F(size), tilt / F(size)
        d_x = _row(d_products, kind, row, size)
        for i in range(size):
            d_x[i] = stored(scale * (d_affine[i] * gains[i] - shift - normal[i] * tilt), kind)
    if d_gain:
        gain_total, bias_total = _row(d_gain, F(0), 0, size), _row(d_bias, F(0), 0, size)
        for i in range(size):
            gain_total[i] += gain_sum[i]
            bias_total[i] += bias_sum[i]


@_kernel
def sum_rows(kind: Any, rows: int, size: int, values: int, total: int) -> None:
    """Add all rows of `values` to the float32 `total`."""
    sums = _row(total, F(0), 0, size)
    for row in range(rows):
        x = _row(values, kind, row, size)
        for i in range(size):
            sums[i] += read(x[i])


@inline
def _floats(address: int, kind: Any, size: int) -> np.ndarray:
    stored, floats = _row(address, kind, 0, size), np.empty(size, F)
    for i in range(size):
        floats[i] = read(stored[i])
    return floats


# Left as a call, it would have two copies that sum in different orders: one for the process that
# compiles it, and one in the cache.
@partial(inline, reorder_sums=True)
def _load(
    address: int, kind: Any, first: int, rows: int, block: np.ndarray, moments: np.ndarray
) -> None:
    """Copy `rows` rows into `block`. `moments` gets their means, and one over their spreads."""
    size = block.shape[1]
    for row in range(rows):
        x, copy, total, squares = _row(address, kind, first + row, size), block[row], F(0), F(0)
        for i in range(size):
            copy[i] = value = read(x[i])
            total += value
            squares += value * value
        moments[0, row], moments[1, row] = total / F(size), squares / F(size)
    means, scales = moments[0], moments[1]
    for row in range(rows):
        scales[row] = F(1) / np.sqrt(abs(scales[row] - means[row] * means[row]) + F(EPSILON))
