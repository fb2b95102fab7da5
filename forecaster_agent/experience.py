"""Real experience, as the learned parts receive it."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    """Steps with any leading axes, usually time and batch. Each describes *arriving* somewhere.

    A step is an agent step, or a whole goal in the replay of decisions.
    """

    image: Tensor
    """[..., P] bytes: C * S * S pixels, and any palette."""
    vector: Tensor
    """[..., D], ending in the sensors' means since the step before."""
    action: Tensor
    """[..., A]: what led here. Zero at an episode's start."""
    goal: Tensor
    """[..., G]: the goal under which that was done."""
    reward: Tensor
    """[...]: the rewards on the way here, per environment step."""
    age: Tensor
    """[...]: steps of this kind since the episode's start."""
    terminal: Tensor
    """[...]: the episode ended here, and not by a time limit."""

    def map(self, change: Callable[[Tensor], Tensor]) -> Batch:
        return Batch(*map(change, self))
