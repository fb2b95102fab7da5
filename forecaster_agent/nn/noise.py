"""Explicit sources of randomness, so that acting, learning and evaluating never share one."""

import numpy as np
import torch
from torch import Tensor


class Mode:
    """No randomness: every draw is the distribution's most likely value."""

    def normal(self, mean: Tensor, std: Tensor) -> Tensor:
        return mean

    def index(self, probs: Tensor) -> Tensor:
        """Class probabilities [..., C] to a class [..., 1]."""
        return probs.argmax(-1, keepdim=True)

    def one_hot(self, probs: Tensor) -> Tensor:
        return torch.zeros_like(probs).scatter_(-1, self.index(probs), 1.0)


class Noise(Mode):
    """Draws from a private generator."""

    def __init__(self, seed: int, device: torch.device | str = "cpu") -> None:
        self.generator = torch.Generator(device).manual_seed(seed)
        self.device = device

    def gaussian(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def numpy(self) -> np.random.Generator:
        """A generator seeded from this one, so that there is only one state to save."""
        seed = torch.randint(2**62, (), generator=self.generator, device=self.device)
        return np.random.default_rng(int(seed))

    def subset(self, total: int, count: int) -> Tensor:
        """`count` different indices below `total`, or all of them if there are fewer."""
        return torch.randperm(total, generator=self.generator, device=self.device)[:count]

    def normal(self, mean: Tensor, std: Tensor) -> Tensor:
        return torch.addcmul(mean, std, self.gaussian(*mean.shape))

    def index(self, probs: Tensor) -> Tensor:
        below = probs[..., :-1].cumsum(-1) < self.uniform(*probs.shape[:-1], 1)
        return below.sum(-1, keepdim=True)


MODE = Mode()
