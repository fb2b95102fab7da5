"""An RSSM between an encoder and the heads that predict what is observed."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from forecaster_agent.config import Config
from forecaster_agent.experience import Batch
from forecaster_agent.models.encoders import ConvDecoder, ConvEncoder
from forecaster_agent.models.rssm import RSSM
from forecaster_agent.nn.distributions import TwoHot
from forecaster_agent.nn.layers import Dense
from forecaster_agent.nn.noise import Mode
from forecaster_agent.nn.running import Standardizer
from forecaster_agent.parts import Metrics, Part
from forecaster_agent.spaces import image_parts


class Outcome(NamedTuple):
    """What a model expects on arriving in states [...]."""

    rewards: Tensor
    """[..., 2]: the task's, scaled into [-1, 1], and the exploration reward."""
    alive: Tensor
    """[...]: the chance that the episode goes on."""


class OutcomeHead(nn.Module):
    """Reads an `Outcome` from a network's `SIZE` outputs, and scores it against real steps."""

    SIZE = TwoHot.BINS + 2
    _RARELY_ENDS = 4.0
    largest_reward: Tensor

    def __init__(self, network: nn.Module, weight: float) -> None:
        super().__init__()
        self.network, self.weight = network, weight
        self.register_buffer("largest_reward", torch.tensor(1e-20))

    def forward(self, state: Tensor) -> Outcome:
        reward, bonus, goes_on = self._read(state)
        return Outcome(torch.stack([reward.mean(), bonus], -1), goes_on.sigmoid())

    def draw(self, state: Tensor, noise: Mode) -> Tensor:
        """One possible task reward [...]."""
        return TwoHot(self.network(state)[..., : TwoHot.BINS]).sample(noise)

    def scaled(self, reward: Tensor) -> Tensor:
        """Rewards divided by the largest seen so far."""
        self.largest_reward.clamp_(min=reward.abs().max())
        return reward / self.largest_reward

    def loss(self, state: Tensor, rewards: Tensor, terminal: Tensor) -> Tensor:
        """[...] against `rewards` [..., 2], which are scaled already."""
        reward, bonus, goes_on = self._read(state)
        ends = F.binary_cross_entropy_with_logits(goes_on, (~terminal).float(), reduction="none")
        surprise = ends - reward.log_prob(rewards[..., 0])
        return self.weight * surprise + (bonus - rewards[..., 1]).square()

    def _read(self, state: Tensor) -> tuple[TwoHot, Tensor, Tensor]:
        logits, bonus, goes_on = self.network(state).float().split([TwoHot.BINS, 1, 1], -1)
        return TwoHot(logits), bonus[..., 0], goes_on[..., 0] + self._RARELY_ENDS


class WorldModel(Part):
    """Sees images with `channels` channels and vectors of size `vector`; either may be 0.

    `extra` is the size of one more quantity to predict, which a goal space can ask for.
    """

    def __init__(
        self, name: str, config: Config, channels: int, vector: int, actions: int, extra: int = 0
    ) -> None:
        super().__init__(config)
        self.name = name
        self.rssm = RSSM(config, actions)
        self.size = self.rssm.size
        self.scales, self.encoders, self.decoders = (nn.ModuleDict() for _ in range(3))
        units, activation, embedded = config.units, config.activation, 0
        if channels:
            parts = image_parts(config, channels)
            pixels = sum(parts)
            self.scales["image"] = Standardizer(pixels, groups=parts)
            if config.cnn_depth:
                shape = (channels, config.image_size, config.cnn_depth, activation)
                self.encoders["image"] = encoder = ConvEncoder(*shape)
                self.decoders["image"] = ConvDecoder(self.size, *shape)
                embedded += encoder.outputs
            else:
                self.encoders["image"] = Dense(pixels, units, activation)
                self.decoders["image"] = self.mlp(self.size, pixels, width=4 / 3)
                embedded += units
        if vector:
            self.scales["vector"] = Standardizer(vector)
            self.encoders["vector"] = Dense(vector, units, activation)
            if config.vector_weight:
                self.decoders["vector"] = self.mlp(self.size, vector)
            embedded += units
        self.mix = self.mlp(embedded, units, light=True)
        self.outcome = OutcomeHead(
            self.mlp(self.size, OutcomeHead.SIZE, gain=0, light=True), config.reward_weight
        )
        self.extra = self.mlp(self.size, extra, light=True) if extra else None
        self.optimizer = self.optimize(name.replace("_", " "), self, config.model_rate)

    def observe(
        self, state: Tensor, action: Tensor, image: Tensor, vector: Tensor, noise: Mode
    ) -> Tensor:
        """One real step. An episode starts from a zero state and action."""
        embedding = self._embed(self._standardize(image, vector))
        return self.rssm.observe(state.to(self.dtype), action, embedding, noise)

    def picture(self, state: Tensor) -> Tensor:
        """The image [..., C * S * S], from 0 to 255, that `state` stands for."""
        scale = self.scales["image"]
        assert isinstance(scale, Standardizer)
        image = scale.restore(self.decoders["image"](state.to(self.dtype)))
        return image[..., : scale.groups[0]].clamp(0, 255)

    def learn(
        self, start: Tensor, batch: Batch, bonus: Tensor, extra: Tensor | None, noise: Mode
    ) -> tuple[Tensor, Metrics]:
        """One gradient step on [T, B] sequences that follow `start`. Returns their states."""
        for key, scale in self.scales.items():
            assert isinstance(scale, Standardizer)
            scale.update(getattr(batch, key)[-1])
        inputs = self._standardize(batch.image, batch.vector)
        states, posterior = self.rssm.filter(
            start.to(self.dtype), batch.action, self._embed(inputs), batch.age == 0, noise
        )
        loss, nats = self.rssm.divergence(states, posterior)
        metrics = {"kl": nats}
        weights = {"image": self.config.image_weight, "vector": self.config.vector_weight}
        for key, decoder in self.decoders.items():
            metrics[f"{key}_error"] = F.mse_loss(decoder(states), inputs[key]).float()
            loss = loss + weights[key] * metrics[f"{key}_error"]
        rewards = torch.stack([self.outcome.scaled(batch.reward), bonus], -1)
        metrics["outcome_loss"] = self.outcome.loss(states, rewards, batch.terminal).mean()
        loss = loss + metrics["outcome_loss"]
        if self.extra is not None and extra is not None:
            metrics["goal_error"] = F.mse_loss(self.extra(states).float(), extra)
            loss = loss + self.config.feature_weight * metrics["goal_error"]
        self.optimizer.minimize(loss)
        return states.detach(), {f"{self.name}/{key}": x.detach() for key, x in metrics.items()}

    def _standardize(self, image: Tensor, vector: Tensor) -> dict[str, Tensor]:
        raw = {"image": image, "vector": vector}
        return {key: scale(raw[key], self.dtype) for key, scale in self.scales.items()}

    def _embed(self, inputs: dict[str, Tensor]) -> Tensor:
        embedding: Tensor = self.mix(*(self.encoders[key](x) for key, x in inputs.items()))
        return embedding
