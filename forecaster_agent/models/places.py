"""Place features: a few numbers per image, close for frames that are close in time."""

import torch
from torch import Tensor
from torch.nn import functional as F

from forecaster_agent.config import Config
from forecaster_agent.nn.running import Standardizer
from forecaster_agent.parts import Part


class Places(Part):
    SIZE = 8
    PAIRS = 192
    """Pairs of frames per update."""
    REACH = 16
    """Most agent steps between the frames of a pair."""

    def __init__(self, config: Config, channels: int) -> None:
        super().__init__(config)
        pixels = channels * config.image_size**2
        self.scale = Standardizer(pixels, shared_spread=True)
        self.network = self.mlp(pixels, self.SIZE)
        self.optimizer = self.optimize("place features", self, config.model_rate / 2)

    def forward(self, image: Tensor) -> Tensor:
        features: Tensor = self.network(self.scale(image)).float()
        return features

    def learn(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """A contrastive step on images [2, N, pixels]. Returns their features and the loss."""
        self.scale.update(pairs[0, :32])
        features = self(pairs)
        closeness = -squared_distances(features[0], features[1])
        partner = torch.arange(len(closeness), device=pairs.device)
        loss = F.cross_entropy(closeness, partner) + F.cross_entropy(closeness.T, partner)
        self.optimizer.minimize(loss + 0.01 * features.mean((0, 1)).square().sum())
        return features.detach(), loss.detach()


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Points [..., D] and [M, D] to [..., M]."""
    return a.square().sum(-1, keepdim=True) + b.square().sum(-1) - 2 * a @ b.T
