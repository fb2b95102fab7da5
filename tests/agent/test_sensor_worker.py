"""The worker that learns from replay."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from forecaster_agent.config import Config
from forecaster_agent.hierarchy.sensor_worker import (
    STEPS_PER_ROUND,
    SensorWorker,
    Steps,
    gain_slope,
)
from forecaster_agent.nn.distributions import SquashedGaussian
from forecaster_agent.nn.noise import MODE, Noise
from forecaster_agent.spaces import Shapes

from .toys import MOTION, tiny


def test_a_squashed_gaussians_surprise_is_minus_its_log_density():
    outputs, noise = torch.tensor([0.3, -0.7]).expand(50_000, 2), Noise(0)
    action, surprise = SquashedGaussian(outputs).sample_and_surprise(noise)
    density = torch.histc(action, 100, -1, 1) / len(action) * 50
    entropy = -torch.xlogy(density, density).sum() / 50
    constant = 0.5 * math.log(2 * math.pi * math.e)
    assert float(surprise.mean()) + constant == pytest.approx(float(entropy), abs=0.02)


def trained(motion, alive):
    """On random actions in a world of random sensors, where `motion(sensors, action)` holds."""
    torch.manual_seed(0)
    config = Config(units=32, layers=1, precision="float32", worker_rate=3e-3)
    worker, noise = SensorWorker(config, Shapes(0, 1, 2, False), goal_size=2), Noise(0)
    size = (STEPS_PER_ROUND, 64)
    for _ in range(150):
        before, after = noise.gaussian(2, *size, 1).sign()
        action = 2 * noise.uniform(*size, 2) - 1
        goal = torch.nn.functional.normalize(noise.gaussian(*size, 2), dim=-1)
        steps = Steps(before, action, after, motion(before, action), torch.full(size, alive), goal)
        worker.learn(steps, noise)
    return worker


def test_it_learns_to_move_in_any_direction_from_random_steps():
    """The sensor says whether the controls are reversed."""
    worker = trained(lambda sensors, action: sensors * action, alive=False)
    goals = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]]) / 2**0.5
    for sign in (1.0, -1.0):
        action = worker(torch.full((4, 1), sign), goals).sample(MODE)
        assert (sign * action * goals.sign() > 0.5).all()


@pytest.mark.parametrize(("alive", "steps"), [(True, 1 / (1 - 0.93)), (False, 1)])
def test_its_critic_sums_the_discounted_motion_until_the_episode_ends(alive, steps):
    worker = trained(lambda sensors, _: sensors.abs() * torch.tensor([0.4, -0.2]), alive)
    inputs = worker._inputs(torch.ones(1, 1), torch.tensor([[1.0, 0]]))
    expected = (worker.unit * worker.critic(inputs, torch.zeros(1, 2)))[0, :2]
    assert expected.tolist() == pytest.approx([0.4 * steps, -0.2 * steps], rel=0.15)


class Counter(gym.Env):
    """Its sensors are the step's number and the last action. It terminates after three steps."""

    action_space = spaces.Box(-1, 1, (1,))
    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (4, 4, 3), np.uint8), sensors=spaces.Box(-9, 9, (2,))
    )

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self._look(0), {}

    def step(self, action):
        self.time += 1
        return self._look(action[0]), 0.0, self.time == 3, False, {}

    def _look(self, action):
        return {"image": np.zeros((4, 4, 3), np.uint8), "sensors": np.float32([self.time, action])}


def test_replayed_steps_are_real_and_never_join_two_episodes():
    model = tiny(Counter(), **MOTION | {"action_repeat": 1, "random_steps": 999}).learn(200)
    steps = model.trainer.policies._replayed_steps()
    assert (steps.after[..., 0] - steps.before[..., 0] == 1).all()
    torch.testing.assert_close(steps.after[..., 1], steps.action[..., 0])
    assert torch.equal(steps.alive, steps.after[..., 0] < 3)
    assert set(steps.after[..., 0].flatten().tolist()) == {1, 2, 3}


def test_the_gains_slope_is_autograds():
    noise = Noise(0)
    expected = noise.gaussian(20, 4).requires_grad_()
    goal = torch.nn.functional.normalize(noise.gaussian(20, 3), dim=-1)
    motion, long_run = expected[:, :-1], expected[:, -1]
    progress = (motion * goal).sum(-1)
    drift = (motion - progress[:, None] * goal).square().sum(-1)
    (progress - 0.5 * 0.07 * drift + 0.5 * long_run).sum().backward()
    torch.testing.assert_close(gain_slope(expected.detach(), goal), expected.grad)
