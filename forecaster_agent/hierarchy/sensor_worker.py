"""A worker that reads the sensors and learns from replayed steps, under any goal.

Its critic predicts successor features (Barreto et al., 2017): the motion to come along each axis
of the goal space. One real step therefore teaches it about every direction. The actor climbs that
critic as in SAC (Haarnoja et al., 2018).
"""

import copy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from forecaster_agent.config import Config
from forecaster_agent.hierarchy.worker import Learner
from forecaster_agent.nn.distributions import SquashedGaussian
from forecaster_agent.nn.layers import MLP
from forecaster_agent.nn.noise import Noise
from forecaster_agent.nn.running import Standardizer
from forecaster_agent.parts import Metrics
from forecaster_agent.spaces import Shapes

STEPS_PER_ROUND = 6
_ACTOR_EVERY = 2
_DRIFT_COST = 0.5
_LONG_RUN_WEIGHT = 0.5
_MOTION_DISCOUNT = 0.93
_TARGET_SHARE = 0.5
"""How far the target moves towards the critic after each round."""


class Steps(NamedTuple):
    """Real steps with any leading axes, and the goals under which to judge them."""

    before: Tensor
    """[..., V]: the sensors."""
    action: Tensor
    """[..., A]."""
    after: Tensor
    """[..., V]."""
    motion: Tensor
    """[..., G]: along the goal space's axes."""
    alive: Tensor
    """[...]: 0 where the episode ended, and not by a time limit."""
    goal: Tensor
    """[..., G]."""


class SensorWorker(Learner):
    discount: Tensor
    unit: Tensor
    rounds: Tensor

    def __init__(self, config: Config, shapes: Shapes, goal_size: int) -> None:
        super().__init__(config)
        inputs = shapes.sensors + goal_size
        self.scale = Standardizer(shapes.sensors)
        self.actor = self.mlp(inputs, 2 * shapes.actions, gain=0.1)
        self.critic = MLP(
            inputs + shapes.actions, goal_size + 1, config.units, config.layers + 1,
            config.activation, gain=0,
        )  # fmt: skip
        self.target = copy.deepcopy(self.critic).requires_grad_(False).to(self.dtype)
        # Motion counts for about one goal. The last output is progress in the long run, which is
        # what falling over costs.
        discount = torch.tensor([_MOTION_DISCOUNT] * goal_size + [config.worker_discount])
        self.register_buffer("discount", discount, persistent=False)
        # Keeps the critic's outputs near 1.
        self.register_buffer("unit", 0.3 / (1 - discount), persistent=False)
        self.register_buffer("rounds", torch.zeros(()))
        self.actor_optimizer = self.optimize("worker", self.actor, config.worker_rate)
        self.critic_optimizer = self.optimize("worker's critic", self.critic, config.worker_rate)

    @property
    def updates(self) -> int:
        return int(self.rounds)

    def forward(self, sensors: Tensor, goal: Tensor) -> SquashedGaussian:
        return SquashedGaussian(self.actor(self._inputs(sensors, goal)))

    def learn(self, steps: Steps, noise: Noise) -> Metrics:
        """One round, on `steps` [STEPS_PER_ROUND, B]."""
        self.rounds += 1
        self.scale.update(steps.after[0])
        before, after = (self._inputs(x, steps.goal) for x in (steps.before, steps.after))
        progress = (steps.motion * steps.goal).sum(-1, keepdim=True)
        earned = torch.cat([steps.motion, progress], -1) / self.unit
        carried = self.discount * steps.alive[..., None]
        taken = torch.cat([before, steps.action.to(self.dtype)], -1)
        for i in range(0, STEPS_PER_ROUND, _ACTOR_EVERY):
            some = slice(i, i + _ACTOR_EVERY)
            with torch.inference_mode():
                following = SquashedGaussian(self.actor(after[some])).sample(noise)
                targets = earned[some] + carried[some] * self.target(after[some], following)
            for inputs, target in zip(taken[some], targets, strict=True):
                expected = self.critic(inputs)
                error = expected.detach() - target
                # The slope of the mean squared error, which autograd would take six steps over.
                self.critic_optimizer.minimize(expected, error * (2 / len(error)))
            entropy = self._improve(before[some][-1], steps.goal[some][-1], noise)
        with torch.no_grad():
            slow, fast = tuple(self.target.parameters()), tuple(self.critic_optimizer.parameters)
            torch._foreach_lerp_(slow, fast, _TARGET_SHARE)
        return {"worker/critic_error": error.square().sum(-1).mean(), "worker/entropy": entropy}

    def _inputs(self, sensors: Tensor, goal: Tensor) -> Tensor:
        return torch.cat([self.scale(sensors, self.dtype), (2 * goal).to(self.dtype)], -1)

    def _improve(self, inputs: Tensor, goal: Tensor, noise: Noise) -> Tensor:
        """One step for the actor. Returns its entropy."""
        action, surprise = SquashedGaussian(self.actor(inputs)).sample_and_surprise(noise)
        outputs, entropy = self.critic(inputs, action), surprise.mean()
        slope = self.unit / len(goal) * gain_slope(self.unit * outputs.detach(), goal)
        self.actor_optimizer.minimize(
            -(slope * outputs).sum() - self.config.worker_entropy * entropy
        )
        return entropy.detach()


def gain_slope(expected: Tensor, goal: Tensor) -> Tensor:
    """How the actor's gain changes with the critic's values [B, G + 1], for unit goals [B, G].

    It gains progress along the goal, now and in the long run, less the square of its drift. The
    drift is that of the summed motion, so that the sway within a stride costs nothing.
    """
    motion = expected[:, :-1]
    drift = motion - (motion * goal).sum(-1, keepdim=True) * goal
    slope = goal - 2 * _DRIFT_COST * (1 - _MOTION_DISCOUNT) * drift
    return F.pad(slope, (0, 1), value=_LONG_RUN_WEIGHT)
