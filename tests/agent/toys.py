"""Small environments and small agents."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

from forecaster_agent import Forecaster

from ..experiments.tiny import MOTION, SETTINGS

__all__ = ["MOTION", "SETTINGS"]
VECTOR = spaces.Box(-1, 1, (3,))


def tiny(env, policy="pixels", kind=Forecaster, **settings):
    return kind(policy, env, **{"seed": 0, "verbose": 0, "device": "cpu"} | SETTINGS | settings)


def same_weights(a, b):
    ours, theirs = (model.get_parameters()["policy"] for model in (a, b))
    return all(torch.equal(value, theirs[name]) for name, value in ours.items())


class Noise(gym.Env):
    """Random observations from any space. It insists on valid actions."""

    def __init__(self, observation_space=VECTOR, action_space=VECTOR, length=9):
        self.observation_space, self.action_space = observation_space, action_space
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        reward = self.np_random.random()
        return self.observation_space.sample(), reward, self.time == self.length, False, {}


class Clock(gym.Env):
    """Observes its step's number, and is paid that number."""

    observation_space = spaces.Box(0, 1000, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length, terminates):
        self.length, self.terminates = length, terminates

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time == self.length
        ends = (over and self.terminates, over and not self.terminates)
        return np.full(1, self.time, np.float32), float(self.time), *ends, {}


class TwoDoors(gym.Env):
    """A line of five cells. A sign says which end pays, 1 for each of up to 11 steps there."""

    observation_space = spaces.Box(0, 1, (7,))
    action_space = spaces.Discrete(2)

    def __init__(self, pay=1.0):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.side, self.time = 2, int(self.np_random.integers(2)), 0
        return self._look(), {}

    def step(self, action):
        self.cell, self.time = min(max(self.cell + 2 * int(action) - 1, 0), 4), self.time + 1
        return self._look(), self.pay * (self.cell == 4 * self.side), False, self.time == 12, {}

    def _look(self):
        return np.concatenate([np.eye(5)[self.cell], np.eye(2)[self.side]], dtype=np.float32)


def copies(make, count):
    return gym.vector.SyncVectorEnv([make] * count)
