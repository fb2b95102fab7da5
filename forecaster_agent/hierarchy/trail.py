"""Where an episode has been, so that the search can plan away from it.

A young critic has false peaks of value, and a policy that only climbs it stays on them. As in
real-time heuristic search, each visit makes a place look a little worse.
"""

from typing import NamedTuple

import torch
from torch import Tensor

TRAIL_LENGTH = 96
"""The most decisions remembered."""
_BANDWIDTH = 3.0


class Trail(NamedTuple):
    places: Tensor
    """[B, T, P]: the place features at the decisions so far, in a ring."""
    decisions: Tensor
    """[B]: how many there have been, the present one included."""

    def visits(self, places: Tensor) -> Tensor:
        """[B, N]: a soft count of each episode's decisions near `places` [B, N, P]."""
        near = (torch.cdist(places, self.places).square() / -_BANDWIDTH).exp()
        filled = torch.arange(near.shape[-1], device=near.device) < self.decisions[:, None, None]
        return (near * filled).sum(-1)
