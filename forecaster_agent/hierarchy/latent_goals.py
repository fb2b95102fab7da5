"""Director's goals: states of the world model's recurrent memory."""

import torch
from torch import Tensor

from forecaster_agent.config import Config
from forecaster_agent.hierarchy.goal_space import GoalSpace
from forecaster_agent.models.world_model import WorldModel
from forecaster_agent.spaces import Shapes


class LatentGoals(GoalSpace):
    def __init__(self, config: Config, shapes: Shapes) -> None:
        super().__init__(config, shapes)
        self.size = config.deter

    def features(self, world: WorldModel, states: Tensor) -> Tensor:
        return states[..., : self.size].float()

    def reward(self, features: Tensor, goal: Tensor) -> Tensor:
        """Max-cosine, g . h / max(|g|, |h|)^2: 1 only if both direction and length agree."""
        longer = torch.maximum(features.square().sum(-1), goal.square().sum(-1))
        return (features * goal).sum(-1) / (longer + 1e-12)
