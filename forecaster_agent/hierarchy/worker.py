"""The worker turns a goal into actions. It learns in the world model's imagination."""

from typing import NamedTuple

import torch
from torch import Tensor

from forecaster_agent.config import Config
from forecaster_agent.hierarchy.critic import Critic
from forecaster_agent.hierarchy.goal_space import GoalSpace
from forecaster_agent.models.world_model import WorldModel
from forecaster_agent.nn.distributions import BoundedGaussian, Categorical
from forecaster_agent.nn.noise import Noise
from forecaster_agent.nn.returns import survival
from forecaster_agent.nn.running import AdaptiveWeight, Average
from forecaster_agent.parts import Metrics, Part
from forecaster_agent.spaces import Shapes


class Pursuit(NamedTuple):
    """K imagined steps under one goal, for B trajectories."""

    goal: Tensor
    """[B, G]."""
    states: Tensor
    """[K + 1, B, S]."""
    actions: Tensor
    """[K, B, A]."""
    outputs: Tensor
    """[K, B, ...]: the actor's, from which the actions were drawn."""


class Learner(Part):
    """What both kinds of worker have: a time of practice."""

    @property
    def updates(self) -> int:
        """Counted in the weights, so a loaded or transferred worker is no beginner."""
        raise NotImplementedError

    def practice_left(self) -> float:
        """From 1 for a new worker down to 0."""
        total = self.config.practice_updates
        return max(0, 1 - self.updates / total) if total else 0


class Worker(Learner):
    def __init__(self, config: Config, shapes: Shapes, state_size: int, goal_size: int) -> None:
        super().__init__(config)
        self.shapes = shapes
        inputs = state_size + goal_size
        self.actor = self.mlp(inputs, shapes.actions * (1 if shapes.discrete else 2), gain=0.1)
        weights = [1.0, config.worker_task_weight] if config.worker_task_weight else [1.0]
        self.critic = Critic("worker", config, inputs, config.worker_discount, weights)
        self.spread = Average(rate=0.02)
        self.entropy_weight = AdaptiveWeight(
            config.worker_entropy, config.worker_entropy_target, -0.02, (1e-5, 1)
        )
        self.optimizer = self.optimize("worker", self.actor, config.worker_rate)

    @property
    def updates(self) -> int:
        return int(self.spread.count)

    def forward(self, state: Tensor, goal: Tensor) -> Categorical | BoundedGaussian:
        return self._distribution(self.actor(state, goal))

    def pursue(
        self, world: WorldModel, state: Tensor, goal: Tensor, steps: int, noise: Noise
    ) -> Pursuit:
        states, actions, outputs = [state], [], []
        rounded = goal.to(self.dtype)
        # Continuous actions learn through the dynamics; discrete ones need no graph here.
        with torch.set_grad_enabled(not self.shapes.discrete):
            for _ in range(steps):
                outputs.append(self.actor(states[-1].detach(), rounded))
                actions.append(self._distribution(outputs[-1]).sample(noise))
                states.append(world.rssm.imagine(states[-1], actions[-1], noise))
            return Pursuit(goal, torch.stack(states), torch.stack(actions), torch.stack(outputs))

    def learn(
        self, world: WorldModel, space: GoalSpace, pursuit: Pursuit, began: Tensor, noise: Noise
    ) -> Metrics:
        """One step for actor and critic. `began` [B] is the chance that each pursuit happens."""
        goal, states, actions, outputs = pursuit
        rewards = space.reward(space.features(world, states[1:]), goal)[..., None]
        with torch.set_grad_enabled(bool(self.config.worker_task_weight) and states.requires_grad):
            outcome = world.outcome(states[1:])
        if self.config.worker_task_weight:
            rewards = torch.cat([rewards, outcome.rewards[..., :1]], -1)
        weight = began * survival(outcome.alive.detach())
        goals = torch.stack([goal] * len(actions) + [space.next_goal(goal, noise)]).to(self.dtype)
        advantage, critic_loss = self.critic.judge((states, goals), rewards, outcome.alive, weight)
        advantage = advantage / (self.spread.update(advantage.std(correction=0)) + 1e-6)
        if self.shapes.discrete:
            policy = self(states[:-1], goals[:-1])
            gain = policy.log_prob(actions) * (advantage - advantage.mean()).detach()
        else:
            policy, gain = self._distribution(outputs), advantage
        variety = policy.relative_entropy().detach().mean()
        gain = gain + self.entropy_weight.update(variety) * policy.entropy()
        # Both gradients first: the two losses share a graph that a step would invalidate.
        gradient = self.optimizer.gradient(-(weight * gain).mean(), keep_graph=True)
        self.critic.learn(critic_loss)
        self.optimizer.apply(gradient)
        return {
            "worker/imagined_reward": rewards[..., 0].detach().mean(),
            "worker/entropy": variety,
        }

    def _distribution(self, outputs: Tensor) -> Categorical | BoundedGaussian:
        if self.shapes.discrete:
            return Categorical(outputs, self.shapes.actions)
        return BoundedGaussian(outputs, self.config.min_std)
