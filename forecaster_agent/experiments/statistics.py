"""Intervals and tests for few samples. The same numbers always give the same answer."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 10_000
_Z = 1.959964  # 95% of a normal distribution lies within this many deviations.


def bootstrap_interval(samples: ArrayLike) -> np.ndarray:
    """The 95% percentile interval [2, ...] of the mean of `samples` [N, ...]."""
    values = np.sort(np.asarray(samples, float), axis=0)  # So that their order does not matter.
    count, rng = len(values), np.random.default_rng(0)
    means = [rng.multinomial(count, np.full(count, 1 / count), 100) @ values / count
             for _ in range(_RESAMPLES // 100)]  # fmt: skip
    return np.quantile(np.concatenate(means), [0.025, 0.975], axis=0)


def wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """The 95% interval of a rate. Unlike a bootstrap's, it is not empty at 0% or 100%."""
    centre = successes + _Z**2 / 2
    spread = _Z * math.sqrt(successes * (1 - successes / trials) + _Z**2 / 4)
    return max(0, centre - spread) / (trials + _Z**2), min(1, (centre + spread) / (trials + _Z**2))


def rank_test(first: ArrayLike, second: ArrayLike) -> tuple[float, bool]:
    """The Mann-Whitney test: its two-sided p-value, and whether `first` tends to be larger.

    Values may tie or be infinite. It tries every split of them, or a sample if there are too many.
    """
    values, count = np.concatenate([first, second]), np.size(first)
    lead = (values[:, None] > values).sum(1) - (values[:, None] < values).sum(1)
    if math.comb(len(values), count) <= _RESAMPLES:
        splits = np.array(list(itertools.combinations(lead, count)))
    else:
        splits = np.random.default_rng(0).permuted(np.tile(lead, (_RESAMPLES, 1)), axis=1)
        splits = np.vstack([lead, splits])[:, :count]
    seen = lead[:count].sum()
    return float(np.mean(np.abs(splits.sum(1)) >= abs(seen))), bool(seen > 0)
