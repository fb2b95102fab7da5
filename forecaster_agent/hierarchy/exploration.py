"""Exploration rewards. Only the manager gets them."""

import torch
from torch import Tensor, nn

from forecaster_agent.experience import Batch
from forecaster_agent.hierarchy.goal_autoencoder import GoalAutoencoder
from forecaster_agent.models.places import Places, squared_distances
from forecaster_agent.nn.noise import Mode
from forecaster_agent.nn.running import Average


class Exploration(nn.Module):
    """Subclass it, write `observed` or `imagined` or both, and add it to `EXPLORATIONS`."""

    needs_places = False
    """Whether `observed` is given place features and `learn` is called."""
    needs_world_states = False
    """Whether `imagined` is written, which rules out `manager_state="abstract"`."""

    def observed(self, batch: Batch, places: Tensor | None) -> Tensor:
        """The reward [...] of real steps. The models learn to predict it."""
        return torch.zeros_like(batch.reward)

    def imagined(
        self, predicted: Tensor, features: Tensor, autoencoder: GoalAutoencoder, noise: Mode
    ) -> Tensor:
        """The reward of states with goal `features`, where `observed` is `predicted`."""
        return predicted

    def learn(self, places: Tensor) -> None:
        """Take note of the place features [N, P] of frames drawn evenly from replay."""


class AutoencoderError(Exploration):
    """Director's reward: states that the goal autoencoder rebuilds badly are rare."""

    needs_world_states = True

    def imagined(
        self, predicted: Tensor, features: Tensor, autoencoder: GoalAutoencoder, noise: Mode
    ) -> Tensor:
        rebuilt = autoencoder.decode(autoencoder.encode(features).sample(noise))
        return (rebuilt - features).square().mean(-1)


class PlaceNovelty(Exploration):
    """Minus the log density of a frame's place among replayed frames; 1 for a typical one."""

    needs_places = True
    known: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("known", torch.zeros(2 * Places.PAIRS, Places.SIZE))
        self.typical = Average(rate=0.02)

    def observed(self, batch: Batch, places: Tensor | None) -> Tensor:
        assert places is not None
        return (1 + 0.5 * (self._rarity(places) - self.typical.value)).clamp(min=0)

    def learn(self, places: Tensor) -> None:
        self.typical.update(self._rarity(places[:64]).mean())
        self.known.copy_(places)

    def _rarity(self, places: Tensor) -> Tensor:
        closeness = (-squared_distances(places, self.known) / 4).clamp(min=-30).exp()
        return -(closeness.mean(-1) + 5e-4).log()
