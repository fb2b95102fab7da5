"""Compiled CPU loops for all that follows a layer's matrix product, forwards and backwards.

PyTorch takes one pass over memory for each step of the normalisation and the activation, and
together they cost more than the product. Here each row is handled while it is in registers.
Matrices are passed as `memory` describes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from forecaster_agent.nn.memory import WORD, intrinsic, matrix, read, stored
from forecaster_envs.jit import inline, jit

F = np.float32  # every constant is wrapped, or Numba would widen the loop to float64
EPSILON = 1e-3
SILU, ELU, GATES = range(3)

_kernel: Callable[[Any], Any] = partial(jit, reorder_sums=True)


@intrinsic
def _two_to(_: Any, whole: Any) -> Any:
    """Two to the power of a whole float32, by writing the exponent's bits."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        exponent = builder.add(builder.fptosi(arguments[0], WORD), WORD(127))
        return builder.bitcast(builder.shl(exponent, WORD(23)), ir.FloatType())

    return types.float32(types.float32), build


@inline
def _row(address: int, kind: Any, row: int, size: int) -> np.ndarray:
    values: np.ndarray = matrix(address, kind, row + 1, size)[row]
    return values


@inline
def _exp(x: F) -> F:
    """To 3e-7, from a polynomial, because a call to the C library would not vectorise."""
    x = F(-80) if x < F(-80) else x
    x = F(80) if x > F(80) else x
    doublings = x * F(1.442695041)
    whole = np.rint(doublings)
    f = doublings - whole
    low, middle = F(1) + f * F(0.693146967), F(0.240221197) + f * F(0.055507133)
    high = F(0.009675541) + f * F(0.001327647)
    return F((low + f * f * (middle + f * f * high)) * _two_to(whole))


@inline
def _sigmoid(x: F) -> F:
    return F(1) / (F(1) + _exp(-x))


@inline
def _activate(x: F, finish: int) -> tuple[F, F]:
    """The value and the slope."""
    # One exponential for both, so that the choice costs nothing.
    power = _exp(-x if finish == SILU else F(0) if x > F(0) else x)
    if finish == SILU:
        gate = F(1) / (F(1) + power)
        return x * gate, gate * (F(1) + x - x * gate)
    return (x if x > F(0) else power - F(1)), power


@inline
def _gates(reset: F, candidate: F, update: F) -> tuple[F, F, F]:
    reset = _sigmoid(reset)
    return reset, F(2) * _sigmoid(F(2) * reset * candidate) - F(1), _sigmoid(update)


@_kernel
def finish_rows(
    kind: Any, finish: int, rows: int, size: int, products: int, gain: int, bias: int,
    memory: int, out: int,
) -> None:  # fmt: skip
    """Normalise `products` [rows, size] and activate them, or gate `memory` [rows, size / 3]."""
    gains, biases = _floats(gain, kind, size), _floats(bias, kind, size)
    third = size // 3
    means, scales = _moments(products, kind, rows, size)
    for row in range(rows):
        x, mean, scale = _row(products, kind, row, size), means[row], scales[row]
        if finish == GATES:
            before, y = _row(memory, kind, row, third), _row(out, kind, row, third)
            for i in range(third):
                j, k = np.uint64(i + third), np.uint64(i + 2 * third)
                _, new, update = _gates(
                    (read(x[i]) - mean) * scale * gains[i] + biases[i],
                    (read(x[j]) - mean) * scale * gains[j] + biases[j],
                    (read(x[k]) - mean) * scale * gains[k] + biases[k],
                )
                y[i] = stored(read(before[i]) + update * (new - read(before[i])), kind)
        else:
            y = _row(out, kind, row, size)
            for i in range(size):
                value, _ = _activate((read(x[i]) - mean) * scale * gains[i] + biases[i], finish)
                y[i] = stored(value, kind)


@_kernel
def finish_rows_backward(
    kind: Any, finish: int, rows: int, size: int, products: int, gain: int, bias: int,
    memory: int, d_out: int, d_products: int, d_memory: int, d_gain: int, d_bias: int,
) -> None:  # fmt: skip
    """Write the gradients of `products` and `memory`.

    Those of the gain and the bias, which are float32, are added to unless their address is 0.
    """
    gains, biases = _floats(gain, kind, size), _floats(bias, kind, size)
    normal, d_affine = np.empty(size, F), np.empty(size, F)
    gain_sum, bias_sum = np.zeros(size, F), np.zeros(size, F)
    third = size // 3
    means, scales = _moments(products, kind, rows, size)
    for row in range(rows):
        x, mean, scale = _row(products, kind, row, size), means[row], scales[row]
        for i in range(size):
            normal[i] = (read(x[i]) - mean) * scale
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
        else:
            d_y = _row(d_out, kind, row, size)
            for i in range(size):
                _, slope = _activate(normal[i] * gains[i] + biases[i], finish)
                d_affine[i] = read(d_y[i]) * slope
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


@inline
def _floats(address: int, kind: Any, size: int) -> np.ndarray:
    stored, floats = _row(address, kind, 0, size), np.empty(size, F)
    for i in range(size):
        floats[i] = read(stored[i])
    return floats


# Left as a call, it would have two copies that sum in different orders: one for the process that
# compiles it, and one in the cache.
@partial(inline, reorder_sums=True)
def _moments(address: int, kind: Any, rows: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean, and one over its spread."""
    means, scales = np.empty(rows, F), np.empty(rows, F)
    for row in range(rows):
        x, total, squares = _row(address, kind, row, size), F(0), F(0)
        for i in range(size):
            total += read(x[i])
            squares += read(x[i]) * read(x[i])
        means[row], scales[row] = total / F(size), squares / F(size)
    for row in range(rows):
        scales[row] = F(1) / np.sqrt(abs(scales[row] - means[row] * means[row]) + F(EPSILON))
    return means, scales
