"""The interface of a goal space: what the manager can ask for, and how the worker is paid."""

import torch
from torch import Tensor

from forecaster_agent.config import Config
from forecaster_agent.experience import Batch
from forecaster_agent.models.world_model import WorldModel
from forecaster_agent.nn.noise import Noise
from forecaster_agent.parts import Part
from forecaster_agent.spaces import Shapes


class GoalSpace(Part):
    """Subclass it, set `size`, write `features` and `reward`, and add it to `GOAL_SPACES`."""

    size: int
    """Values in a goal."""
    predicted = 0
    """Size of `target`, if the world model must learn to predict one."""
    needs_images = True
    """Whether the worker must see images to reach these goals."""
    needs_places = False
    """Whether the agent must learn place features for `discover`."""
    encoded_every = 1
    """World-model steps per step of the goal autoencoder, once the worker has practised."""

    def __init__(self, config: Config, shapes: Shapes) -> None:
        super().__init__(config)

    def features(self, world: WorldModel, states: Tensor) -> Tensor:
        """Where real or imagined states [..., S] lie in this space: [..., size]."""
        raise NotImplementedError

    def reward(self, features: Tensor, goal: Tensor) -> Tensor:
        """The worker's rewards [K, B] for `features` [K, B, size] under `goal` [B, size]."""
        raise NotImplementedError

    def examples(self, features: Tensor) -> Tensor:
        """Goals [N, size] worth encoding, from the features of real sequences [T, B, size]."""
        return features.flatten(0, 1)

    def project(self, decoded: Tensor) -> Tensor:
        """The valid goal nearest to the goal autoencoder's output."""
        return decoded

    def next_goal(self, goal: Tensor, noise: Noise) -> Tensor:
        """The goal by which the worker values the state in which `goal` runs out."""
        return goal

    def target(self, batch: Batch) -> Tensor | None:
        """What the world model's `extra` head should say of real steps: [..., predicted]."""
        return None

    def activity(self, batch: Batch) -> Tensor:
        """From 0 to 1, how much happens in real steps. Idle ones are seldom replayed."""
        return torch.ones_like(batch.reward)

    def progress(self, batch: Batch) -> Tensor:
        """From 0 to 1, how far real steps got towards their goals. It scales their novelty."""
        return torch.ones_like(batch.reward)

    def adapt(self, batch: Batch) -> None:
        """Update running statistics from real sequences [T, B]."""

    def discovering(self) -> bool:
        """While this holds, `discover` is called again, before anything else learns."""
        return False

    def discover(self, places: Tensor, sensors: Tensor, counted: Tensor) -> None:
        """Learn from pairs of place features [2, N, P] and the sensors [T, N, V] after the first.

        `counted` [T, N] marks the steps up to the second.
        """
