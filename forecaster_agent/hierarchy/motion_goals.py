"""Goals that are directions of movement, measured by sensors that the agent finds itself.

A sensor measures movement if its sum over a stretch of time predicts how the place features
changed. A sparse odometer learns that, and its strongest inputs become the axes of the space.
They mean the same everywhere, so a gait learned in one place works in all others.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from forecaster_agent.config import Config
from forecaster_agent.experience import Batch
from forecaster_agent.hierarchy.goal_space import GoalSpace
from forecaster_agent.models.places import Places
from forecaster_agent.models.world_model import WorldModel
from forecaster_agent.nn.noise import Noise
from forecaster_agent.nn.running import Average, Standardizer
from forecaster_agent.spaces import Shapes

AXES = 3
_DISCOVERY_UPDATES = 400
_SPARSITY = 6e-3
_DRIFT_COST = 0.5
_GOOD_PROGRESS = 0.25
_ACTIVE = 0.4
"""Movement from which a step counts as fully active; a typical one is 0.5 along each axis."""


class MotionGoals(GoalSpace):
    needs_images = False
    needs_places = True
    encoded_every = 4  # Directions stay what they are.
    chosen: Tensor

    def __init__(self, config: Config, shapes: Shapes) -> None:
        super().__init__(config, shapes)
        if not (shapes.channels and shapes.sensors):
            raise ValueError('Motion goals need images and vectors: use goal_space="latent".')
        self.sensors = shapes.sensors
        self.size = self.predicted = min(AXES, shapes.sensors)
        self.scale = Standardizer(shapes.sensors)
        self.odometer = nn.Parameter(0.005 * torch.randn(shapes.sensors, self.size))
        # How a unit of each motion changes the place features depends on the place.
        self.effect = self.mlp(Places.SIZE, Places.SIZE * (self.size + 1), gain=0.1, light=True)
        self.power = Average(shapes.sensors, rate=0.01, initial=1)
        self.strength = Average(shapes.sensors, rate=0.05)
        self.register_buffer("chosen", torch.arange(self.size))
        self.optimizer = self.optimize("odometer", self, 2 * config.model_rate)

    def features(self, world: WorldModel, states: Tensor) -> Tensor:
        assert world.extra is not None
        motion: Tensor = world.extra(states).float()
        return motion

    def reward(self, features: Tensor, goal: Tensor) -> Tensor:
        # Linear in the motion, or swinging a leg fast one way and slowly back would pay.
        progress = (features * goal).sum(-1)
        drift = features.mean(0) - progress.mean(0)[:, None] * goal
        return progress - _DRIFT_COST * drift.square().sum(-1)

    def examples(self, features: Tensor) -> Tensor:
        direction = self.project(features.mean(0))
        # With their opposites, so that the manager can always ask to go back.
        return torch.cat([direction, -direction])

    def project(self, decoded: Tensor) -> Tensor:
        return F.normalize(decoded, dim=-1)

    def next_goal(self, goal: Tensor, noise: Noise) -> Tensor:
        # A pose from which any goal can follow is worth more than a headlong dive.
        return self.project(noise.gaussian(*goal.shape))

    def target(self, batch: Batch) -> Tensor:
        return self.measure(batch.vector)

    def measure(self, vector: Tensor) -> Tensor:
        """The motion [..., size] in a `Batch`'s vectors."""
        means = vector[..., -self.sensors :].index_select(-1, self.chosen)
        return 0.5 * means * (self.power.value[self.chosen] + 1e-12).rsqrt()

    def activity(self, batch: Batch) -> Tensor:
        return (self.target(batch).norm(dim=-1) / _ACTIVE).clamp(max=1)

    def progress(self, batch: Batch) -> Tensor:
        return ((self.target(batch) * batch.goal).sum(-1) / _GOOD_PROGRESS).clamp(0, 1)

    def adapt(self, batch: Batch) -> None:
        self.power.update(batch.vector[..., -self.sensors :].mean(0).square().mean(0))

    def discovering(self) -> bool:
        return int(self.strength.count) < _DISCOVERY_UPDATES

    def discover(self, places: Tensor, sensors: Tensor, counted: Tensor) -> None:
        self.scale.update(sensors[0])
        half = len(sensors) // 2
        steps = counted.sum(0)[:, None]
        total = (sensors * counted[..., None]).sum(0)
        travel = self.scale(total / steps.clamp(min=1)) * steps / half
        odometer = self.odometer.float()
        motion = F.pad(travel @ odometer, (0, 1), value=1)
        effect = self.effect(places[0]).float().unflatten(-1, (Places.SIZE, -1))
        error = F.smooth_l1_loss((effect * motion[:, None]).sum(-1), places[1] - places[0])
        self.optimizer.minimize(Places.SIZE * error + _SPARSITY * odometer.abs().sum())
        # The median, because a body lying on its back has a huge sum in every sensor of pose.
        strength = self.strength.update(odometer.norm(dim=1) * travel.abs().median(0).values)
        self.chosen.copy_(strength.topk(self.size).indices.sort().values)
