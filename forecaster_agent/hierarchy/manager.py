"""The manager proposes goal codes. It learns by REINFORCE on imagined decisions."""

from torch import Tensor

from forecaster_agent.config import Config
from forecaster_agent.hierarchy.critic import Critic
from forecaster_agent.models.world_model import Outcome
from forecaster_agent.nn.distributions import Categorical
from forecaster_agent.nn.running import AdaptiveWeight, Average
from forecaster_agent.parts import Metrics, Part

_CRITIC_HEAD_START = 500
"""Batches that a fresh critic judges before a transferred actor learns from it."""


class Manager(Part):
    def __init__(self, config: Config, state_size: int) -> None:
        super().__init__(config)
        self.actor = self.mlp(state_size, config.goal_codes * config.goal_classes, gain=0.1)
        weights = [1.0, config.exploration_weight]
        self.critic = Critic("manager", config, state_size, config.manager_discount, weights)
        self.spread = Average(rate=0.02)
        self.entropy_weight = AdaptiveWeight(0.01, config.manager_entropy_target, -0.02, (1e-3, 1))
        self.optimizer = self.optimize("manager", self.actor, config.manager_rate)

    def forward(self, state: Tensor) -> Categorical:
        return Categorical(self.actor(state), self.config.goal_classes)

    def learn_values(self, states: Tensor, outcome: Outcome, weight: Tensor) -> Tensor:
        """One step for the critic on states [T + 1, B, S]. Returns the T steps' advantages."""
        advantage, loss = self.critic.judge((states,), *outcome, weight)
        self.critic.learn(loss)
        return advantage.detach()

    def learn_choices(
        self, states: Tensor, codes: Tensor, advantage: Tensor, weight: Tensor
    ) -> Metrics:
        """One step for the actor, towards the `codes` with a high `advantage` in `states`."""
        advantage = advantage - advantage.mean()
        advantage = advantage / (self.spread.update(advantage.std(correction=0)) + 1e-6)
        policy = self(states)
        variety = policy.relative_entropy().detach().mean()
        # Advantages are scaled up however little the critic knows, so its first guesses would wipe
        # out what an older actor has learned.
        if self.critic.spread.count >= min(int(self.spread.count), _CRITIC_HEAD_START):
            bonus = self.entropy_weight.update(variety) * policy.entropy()
            self.optimizer.minimize(-(weight * (policy.log_prob(codes) * advantage + bonus)).mean())
        return {"manager/entropy": variety}
