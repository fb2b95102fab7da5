"""How unusual the colours in view are."""

import torch
from torch import Tensor, nn

from forecaster_agent.nn.running import Average

_LOWEST_SHARE = 2e-4


class Colours(nn.Module):
    """Compares palettes with their mean in replay.

    Place features put a view that they have never trained on anywhere, also among familiar ones.
    A new colour stands out from the first glimpse.
    """

    def __init__(self, palette_size: int) -> None:
        super().__init__()
        self.size = palette_size
        self.shares = Average(palette_size, rate=0.05)
        self.typical = Average(rate=0.05)

    def rarity(self, image: Tensor) -> Tensor:
        """Of flat images [..., P], which end in their palettes; 0 is typical."""
        return self._surprise(self._shares(image)) - self.typical.value

    @torch.no_grad()
    def survey(self, images: Tensor) -> None:
        """Take in `images` [N, P], drawn evenly from replay."""
        shares = self._shares(images)
        self.shares.update(shares.mean(0))
        self.typical.update(self._surprise(shares).mean())

    def _shares(self, image: Tensor) -> Tensor:
        return image[..., -self.size :].float().div(255).square_()

    def _surprise(self, shares: Tensor) -> Tensor:
        """The log of the sum over colours of their share here, divided by their usual share."""
        return (shares @ (self.shares.value + _LOWEST_SHARE).reciprocal()).log()
