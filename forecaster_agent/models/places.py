"""Place features: a few numbers per image, close for frames that are close in time."""

import torch
from torch import Tensor
from torch.nn import functional as F

from forecaster_agent.config import Config
from forecaster_agent.models.colours import Colours
from forecaster_agent.nn import density
from forecaster_agent.nn.running import Average, Standardizer
from forecaster_agent.parts import Part
from forecaster_agent.spaces import image_parts

_BANDWIDTH = 1.5
_LOWEST_DENSITY = 5e-4


class Places(Part):
    SIZE = 8
    KNOWN = 384
    """Frames, drawn evenly from replay, among which density is measured."""
    PAIRS = 128
    """Pairs of frames per update."""
    REACH = 64
    """Most agent steps between the frames of a pair: long enough to forget the heading."""
    NEAR = 16
    """The same while a goal space discovers its axes, for which the heading matters."""
    known: Tensor

    def __init__(self, config: Config, channels: int) -> None:
        super().__init__(config)
        parts = image_parts(config, channels)
        pixels = sum(parts)
        self.scale = Standardizer(pixels, groups=parts)
        self.network = self.mlp(pixels, self.SIZE)
        self.register_buffer("known", torch.zeros(self.KNOWN, self.SIZE))
        self.typical = Average(rate=0.05)
        self.colours = Colours(parts[1]) if config.colour_levels else None
        self.optimizer = self.optimize("place features", self, config.model_rate / 2)

    def forward(self, image: Tensor) -> Tensor:
        features: Tensor = self.network(self.scale(image, self.dtype)).float()
        return features

    def rarity(self, image: Tensor, features: Tensor) -> Tensor:
        """Minus the log density of places [..., SIZE] among the known ones; 0 is typical.

        With a palette, the rarity of the image's colours is added.
        """
        rarity = self._surprise(features) - self.typical.value
        return rarity + self.colours.rarity(image) if self.colours else rarity

    @torch.no_grad()
    def survey(self, images: Tensor) -> Tensor:
        """Take `images` [KNOWN, pixels] as the known frames. Returns their places' rarity."""
        if self.colours:
            self.colours.survey(images)
        self.scale.update(images[:32])
        surprise = self._surprise(self.known.copy_(self(images)))
        return surprise - self.typical.update(surprise.mean())

    def learn(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """A contrastive step on images [2, N, pixels]. Returns their features and the loss."""
        features = self(pairs)
        first, second = features
        # Minus the squared distances.
        closeness = 2 * first @ second.T - first.square().sum(-1, True) - second.square().sum(-1)
        partner = torch.arange(len(closeness), device=pairs.device)
        loss = F.cross_entropy(closeness, partner) + F.cross_entropy(closeness.T, partner)
        self.optimizer.minimize(loss + 0.01 * features.mean((0, 1)).square().sum())
        return features.detach(), loss.detach()

    def _surprise(self, features: Tensor) -> Tensor:
        return density.surprise(features, self.known, _BANDWIDTH, _LOWEST_DENSITY)
