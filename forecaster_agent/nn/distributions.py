"""Distributions read from a network's output. All of them compute in float32."""

import math
from functools import cache, cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from forecaster_agent.nn.noise import Mode, Noise


class Gaussian:
    """A diagonal Gaussian from [..., 2 D] outputs, its spread kept inside (0.1, 2.1)."""

    def __init__(self, outputs: Tensor) -> None:
        self.mean, self._spread = outputs.float().chunk(2, -1)

    @cached_property
    def std(self) -> Tensor:
        return 2 * torch.sigmoid(self._spread / 2) + 0.1

    def sample(self, noise: Mode) -> Tensor:
        return noise.normal(self.mean, self.std) if isinstance(noise, Noise) else self.mean

    def kl(self, other: Gaussian) -> Tensor:
        ratio = self.std / other.std
        gap = (self.mean - other.mean) / other.std
        return (0.5 * (ratio.square() + gap.square() - 1) - ratio.log()).sum(-1)


class Categorical:
    """Independent categorical variables from [..., variables * classes] logits.

    One percent of the mass is spread evenly, so that no class can die out.
    """

    def __init__(self, logits: Tensor, classes: int) -> None:
        probs = logits.float().unflatten(-1, (-1, classes)).softmax(-1)
        self.probs = 0.99 * probs + 0.01 / classes  # [..., variables, classes]
        self.max_entropy = self.probs.shape[-2] * math.log(classes)

    def sample(self, noise: Mode) -> Tensor:
        """Flat one-hot codes, with straight-through gradients."""
        fixed = self.probs.detach()
        code = noise.one_hot(fixed)
        return (code + (self.probs - fixed) if self.probs.requires_grad else code).flatten(-2)

    def draws(self, count: int, noise: Mode) -> Tensor:
        """`count` independent codes: [..., count, variables * classes]."""
        *lead, variables, classes = self.probs.shape
        probs = self.probs[..., None, :, :].expand(*lead, count, variables, classes)
        return noise.one_hot(probs).flatten(-2)

    def likeliest(self, count: int, cutoff: float = 0) -> Tensor:
        """The `count` most probable codes, best first: [..., count, variables * classes].

        The best stands in for any whose probability is below `cutoff` times its own.
        """
        *lead, variables, classes = self.probs.shape
        chance = self.probs.new_ones(*lead, 1)
        codes = self.probs.new_zeros(*lead, 1, 0)
        ranks = torch.arange(count, device=chance.device)
        for variable in range(variables):
            joint = (chance[..., None] * self.probs[..., variable, None, :]).flatten(-2)
            chance, index = joint.topk(min(count, joint.shape[-1]))
            kept = codes.take_along_dim(index[..., None] // classes, -2)
            codes = torch.cat([kept, F.one_hot(index % classes, classes).float()], -1)
        codes = torch.where(
            (chance >= cutoff * chance[..., :1])[..., None], codes, codes[..., :1, :]
        )
        return codes[..., ranks % codes.shape[-2], :]

    def log_prob(self, code: Tensor) -> Tensor:
        return (self.probs.flatten(-2).log() * code).sum(-1)

    def entropy(self) -> Tensor:
        return -(self.probs * self.probs.log()).sum((-1, -2))

    def relative_entropy(self) -> Tensor:
        """Entropy as a share of its range."""
        return self.entropy() / max(self.max_entropy, 1e-8)

    def kl(self, other: Categorical) -> Tensor:
        return (self.probs * (self.probs / other.probs).log()).sum((-1, -2))


class BoundedGaussian:
    """Actions in [-1, 1] from [..., 2 A] outputs, with a spread between `min_std` and 1."""

    def __init__(self, outputs: Tensor, min_std: float) -> None:
        mean, spread = outputs.float().chunk(2, -1)
        self.mean = mean.tanh()
        self.std = min_std + (1 - min_std) * torch.sigmoid(spread + 1)
        self.min_std = min_std

    def sample(self, noise: Mode) -> Tensor:
        action = noise.normal(self.mean, self.std)
        # Dividing, where clipping would not, lets gradients through at the bounds.
        return action / action.detach().abs().clamp(min=1)

    def entropy(self) -> Tensor:
        """Up to a constant."""
        return self.std.log().sum(-1)

    def relative_entropy(self) -> Tensor:
        """Entropy as a share of its range."""
        return 1 - self.std.log().mean(-1) / math.log(self.min_std)


class SquashedGaussian:
    """Actions in [-1, 1] as the tanh of a Gaussian, from [..., 2 A] outputs."""

    def __init__(self, outputs: Tensor) -> None:
        self.mean, spread = outputs.float().chunk(2, -1)
        self.log_std = spread.clamp(-4, 1)

    def sample(self, noise: Mode) -> Tensor:
        return noise.normal(self.mean, self.log_std.exp()).tanh()

    def sample_and_surprise(self, noise: Noise) -> tuple[Tensor, Tensor]:
        """The surprise's mean is the entropy, up to a constant."""
        action = self.sample(noise)
        return action, (self.log_std + (1.0001 - action.square()).log()).sum(-1)


class TwoHot:
    """A value in [-1, 1] as a distribution over evenly spaced bins, from [..., BINS] logits.

    Unlike a regression, it drives a reward that is always zero to exactly zero.
    """

    BINS = 15

    def __init__(self, logits: Tensor) -> None:
        self.logits = logits.float()
        self.bins = _bins(self.BINS, logits.device)

    def mean(self) -> Tensor:
        return self._probs() @ self.bins

    def sample(self, noise: Mode) -> Tensor:
        odds = self._probs() if isinstance(noise, Noise) else self.logits  # They peak alike.
        return self.bins.take(noise.index(odds)[..., 0])

    def _probs(self) -> Tensor:
        # Several times as fast as a softmax over so short an axis.
        odds = self.logits.clamp(-60, 60).exp()
        return odds / odds.sum(-1, keepdim=True)

    def log_prob(self, value: Tensor) -> Tensor:
        distance = (value.clamp(-1, 1)[..., None] - self.bins).abs() * ((self.BINS - 1) / 2)
        return ((1 - distance).clamp(min=0) * self.logits.log_softmax(-1)).sum(-1)


@cache
def _bins(count: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # Whoever asks first, learning may use them.
        return torch.linspace(-1, 1, count, device=device)
