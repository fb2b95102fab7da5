"""Statistics and loss weights that follow the data. They are buffers, so they are saved."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from forecaster_agent.nn.memory import KINDS, matrix, stored
from forecaster_agent.nn.scalars import F, clip
from forecaster_envs.jit import jit


class Average(nn.Module):
    """The mean of all values at first, then an exponential average with the given rate."""

    value: Tensor
    count: Tensor

    def __init__(self, *shape: int, rate: float, initial: float = 0) -> None:
        super().__init__()
        self.rate = rate
        self.register_buffer("value", torch.full(shape, float(initial)))
        self.register_buffer("count", torch.zeros(()))

    def update(self, x: Tensor) -> Tensor:
        count = float(self.count) + 1
        self.count.fill_(count)
        return self.value.lerp_(x.detach(), max(1 / count, self.rate))


class Standardizer(nn.Module):
    """Centres each feature and divides by its spread, or by one shared within its group."""

    scale: Tensor

    def __init__(self, size: int, groups: Sequence[int] = ()) -> None:
        super().__init__()
        self.groups = list(groups)
        """Lengths of the runs of features that share a spread."""
        self.limit = 50 if groups else 8
        self.mean = Average(size, rate=2e-3)
        self.variance = Average(size, rate=2e-3)
        self.register_buffer("scale", torch.ones(size))

    def update(self, x: Tensor) -> None:
        """`x` is [N, size]."""
        x = x.float()
        mean = self.mean.update(x.mean(0))
        variance = self.variance.update((x - mean).square().mean(0))
        if self.groups:
            variance = torch.cat([run.mean().expand_as(run) for run in variance.split(self.groups)])
        spread = variance.sqrt()
        # The floor keeps rounding noise in a constant feature from becoming a signal.
        self.scale.copy_(1 / (spread + 1e-4 * mean.abs() + 1e-6))

    def forward(self, x: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """Clipped, or one value never seen before would swamp the loss."""
        mean, scale = self.mean.value, self.scale
        if x.requires_grad or not x.is_cpu:
            return ((x - mean) * scale).clamp(-self.limit, self.limit).to(dtype)
        rows = np.ascontiguousarray(x.numpy()).reshape(x.shape[:-1].numel(), len(mean))
        y = torch.empty(x.shape, dtype=dtype)
        _standardize(KINDS[dtype], rows, mean.numpy(), scale.numpy(), self.limit, y.data_ptr())
        return y

    def restore(self, x: Tensor) -> Tensor:
        return x / self.scale + self.mean.value


@jit
def _standardize(
    kind: Any, x: np.ndarray, mean: np.ndarray, scale: np.ndarray, limit: float, out: int
) -> None:
    """`Standardizer.forward` in one pass over `x` [rows, size]. PyTorch takes five."""
    rows, size = x.shape
    y = matrix(out, kind, rows, size)
    for row in range(rows):
        for i in range(size):
            y[row, i] = stored(clip((F(x[row, i]) - mean[i]) * scale[i], F(limit)), kind)


class AdaptiveWeight(nn.Module):
    """A loss weight that grows while a measure is above its target and shrinks below it.

    With no target it stays as it is. A negative `speed` turns the direction round.
    """

    value: Tensor

    def __init__(
        self, initial: float, target: float | None, speed: float, limits: tuple[float, float]
    ) -> None:
        super().__init__()
        self.target, self.speed, self.limits = target, speed, limits
        self.register_buffer("value", torch.tensor(float(initial)))

    def update(self, measure: Tensor) -> Tensor:
        if self.target is not None:
            self.value *= 1 + self.speed * (measure.detach() - self.target).sign()
            self.value.clamp_(*self.limits)
        return self.value.clone()
