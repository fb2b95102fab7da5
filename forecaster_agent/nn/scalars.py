"""Functions of one float32, written so that the compiled loops that use them vectorise."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from forecaster_agent.nn.memory import WORD, intrinsic
from forecaster_envs.jit import inline

F = np.float32  # every constant is wrapped, or Numba would widen the loop to float64


@intrinsic
def _two_to(_: Any, whole: Any) -> Any:
    """Two to the power of a whole float32, by writing the exponent's bits."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        exponent = builder.add(builder.fptosi(arguments[0], WORD), WORD(127))
        return builder.bitcast(builder.shl(exponent, WORD(23)), ir.FloatType())

    return types.float32(types.float32), build


@inline
def clip(x: F, limit: F) -> F:
    """Keeps a NaN, which `min` and `max` would not."""
    x = -limit if x < -limit else x
    return limit if x > limit else x


@inline
def _exp_fraction(x: F) -> tuple[F, F]:
    """Numerator and denominator, to 1e-6, so that a sigmoid takes only one division.

    It is Padé's approximant of 2 ** f, with coefficients fitted to f from -0.5 to 0.5.
    """
    doublings = clip(x * F(1.442695041), F(100))
    whole = np.rint(doublings)
    f = doublings - whole
    even, odd = f * f + F(25.0320592), f * F(8.6754095)
    return (even + odd) * _two_to(whole), even - odd


@inline
def exp(x: F) -> F:
    above, below = _exp_fraction(x)
    return above / below


@inline
def sigmoid(x: F) -> F:
    above, below = _exp_fraction(-x)
    return below / (below + above)
