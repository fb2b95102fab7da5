"""A kernel density of small points. It runs on the CPU, whatever their device."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from forecaster_agent.nn.scalars import F, exp
from forecaster_envs.jit import jit


def surprise(points: Tensor, known: Tensor, bandwidth: float, floor: float) -> Tensor:
    """-log(floor + mean(exp(-squared distance / bandwidth))) of [..., D] among `known` [M, D]."""
    rows = points.detach().reshape(points.shape[:-1].numel(), known.shape[1]).cpu().numpy()
    result = _surprise(rows, known.T.contiguous().cpu().numpy(), bandwidth, floor)
    return torch.from_numpy(result.reshape(points.shape[:-1])).to(points.device)


@partial(jit, reorder_sums=True)
def _surprise(points: np.ndarray, known: np.ndarray, bandwidth: float, floor: float) -> np.ndarray:
    """`points` is [N, D], and `known` [D, M]."""
    size, count = known.shape
    result, distances = np.empty(len(points), F), np.empty(count, F)
    for n in range(len(points)):
        distances[:] = 0
        for d in range(size):
            for m in range(count):
                distances[m] += (points[n, d] - known[d, m]) ** 2
        total = F(0)
        for m in range(count):
            total += exp(distances[m] * F(-1 / bandwidth))
        result[n] = -np.log(total / count + floor)
    return result
