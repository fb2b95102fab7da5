"""Compresses goals into short discrete codes, which are the manager's actions."""

import math

import torch
from torch import Tensor

from forecaster_agent.config import Config
from forecaster_agent.nn.distributions import Categorical
from forecaster_agent.nn.noise import Mode, Noise
from forecaster_agent.nn.running import AdaptiveWeight
from forecaster_agent.parts import Metrics, Part


class GoalAutoencoder(Part):
    def __init__(self, config: Config, goal_size: int) -> None:
        super().__init__(config)
        self.code_size = config.goal_codes * config.goal_classes
        self.encoder = self.mlp(goal_size, self.code_size)
        self.decoder = self.mlp(self.code_size, goal_size)
        nats = config.goal_information * config.goal_codes * math.log(config.goal_classes)
        self.kl_weight = AdaptiveWeight(0.02, nats, 0.05, (1e-4, 1))
        self.optimizer = self.optimize("goal autoencoder", self, config.model_rate)

    def encode(self, goal: Tensor) -> Categorical:
        return Categorical(self.encoder(goal), self.config.goal_classes)

    def decode(self, code: Tensor) -> Tensor:
        goal: Tensor = self.decoder(code).float()
        return goal

    def random_codes(self, count: int, noise: Noise) -> Tensor:
        logits = torch.zeros(count, self.code_size, device=noise.device)
        return Categorical(logits, self.config.goal_classes).sample(noise)

    def learn(self, goals: Tensor, noise: Mode) -> Metrics:
        codes = self.encode(goals)
        error = (self.decode(codes.sample(noise)) - goals).square().sum(-1).mean()
        nats = codes.max_entropy - codes.entropy().mean()  # The divergence from uniform codes.
        self.optimizer.minimize(error + self.kl_weight.update(nats) * nats)
        return {"goals/autoencoder_error": error.detach()}
