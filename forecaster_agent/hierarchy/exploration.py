"""Exploration rewards. Only the manager gets them."""

import torch
from torch import Tensor, nn

from forecaster_agent.experience import Batch
from forecaster_agent.hierarchy.goal_autoencoder import GoalAutoencoder
from forecaster_agent.nn.noise import Mode


class Exploration(nn.Module):
    """Subclass it, write `observed` or `imagined` or both, and add it to `EXPLORATIONS`."""

    needs_places = False
    """Whether `observed` is given the rarity of each frame's place."""
    needs_world_states = False
    """Whether `imagined` is written, which rules out `manager_state="abstract"`."""

    def observed(self, batch: Batch, rarity: Tensor | None) -> Tensor:
        """The reward [...] of real steps. The models learn to predict it."""
        return torch.zeros_like(batch.reward)

    def imagined(
        self, predicted: Tensor, features: Tensor, autoencoder: GoalAutoencoder, noise: Mode
    ) -> Tensor:
        """The reward of states with goal `features`, where `observed` is `predicted`."""
        return predicted


class AutoencoderError(Exploration):
    """Director's reward: states that the goal autoencoder rebuilds badly are rare."""

    needs_world_states = True

    def imagined(
        self, predicted: Tensor, features: Tensor, autoencoder: GoalAutoencoder, noise: Mode
    ) -> Tensor:
        rebuilt = autoencoder.decode(autoencoder.encode(features).sample(noise))
        return (rebuilt - features).square().mean(-1)


class PlaceNovelty(Exploration):
    """How rare a frame's place and colours are among replayed frames; 1 for a typical one."""

    needs_places = True

    def observed(self, batch: Batch, rarity: Tensor | None) -> Tensor:
        assert rarity is not None
        return (1 + 1.5 * rarity).clamp(min=0)
