"""A critic of several rewards at once, and the weights that merge them into one objective."""

import copy

import torch
from torch import Tensor

from forecaster_agent.config import Config
from forecaster_agent.nn.returns import lambda_returns
from forecaster_agent.nn.running import Average
from forecaster_agent.parts import Part

_SMALLEST_SPREAD = 0.02
"""Returns that vary less are not magnified further: what is left of them is noise."""


class Critic(Part):
    importance: Tensor

    def __init__(
        self, name: str, config: Config, inputs: int, discount: float, weights: list[float]
    ) -> None:
        super().__init__(config)
        self.discount = discount
        self.unit = 0.3 / (1 - discount)  # Keeps the network's outputs near 1.
        self.network = self.mlp(inputs, len(weights), gain=0)
        self.target = None
        if config.target_every > 1:
            self.target = copy.deepcopy(self.network).requires_grad_(False).to(self.dtype)
        self.register_buffer("importance", torch.tensor(weights), persistent=False)
        self.spread = Average(len(weights), rate=0.02, initial=1)
        self.optimizer = self.optimize(f"{name}'s critic", self.network, config.critic_rate)
        self.optimizer.first_weight = self.network.layers[0].weight

    def forward(self, *inputs: Tensor) -> Tensor:
        """Values [..., rewards]."""
        values: Tensor = self.unit * self.network(*inputs).float()
        return values

    def merge(self, amounts: Tensor) -> Tensor:
        """Rewards, values or advantages [..., rewards] as one number each."""
        weights = self.importance
        if self.config.normalize_returns and len(weights) > 1:
            weights = weights / self.spread.value.clamp(min=_SMALLEST_SPREAD)
        return (amounts * weights).sum(-1)

    def judge(
        self, inputs: tuple[Tensor, ...], rewards: Tensor, alive: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The advantages [T, B] of T steps between T + 1 inputs, and the critic's loss.

        `weight` [T, B] is the chance that each step happens at all.
        """
        values = settled = self(*inputs)
        if self.target is not None:
            settled = self.unit * self.target(*inputs).float()
        discount = self.discount * alive[..., None]
        returns = lambda_returns(rewards, discount, settled, self.config.return_mix)
        self.spread.update(returns.detach().flatten(0, 1).std(0, correction=0))
        loss = (weight[..., None] * (values[:-1] - returns.detach()).square()).mean()
        return self.merge(returns - settled[:-1].detach()), loss

    def learn(self, loss: Tensor) -> None:
        self.optimizer.minimize(loss)
        if self.target and self.optimizer.steps % self.config.target_every == 0:
            self.target.load_state_dict(self.network.state_dict())
