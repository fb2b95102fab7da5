import gymnasium as gym
import numpy as np
import pytest

import forecaster_envs  # noqa: F401 (registers the ids)


@pytest.fixture
def pose():
    """Makes a qpos that stands at x, y and faces `heading` radians from +x."""

    def make(x, y, heading=0.0):
        return np.array([x, y, 0, np.cos(heading / 2), 0, 0, np.sin(heading / 2), *[0] * 8])

    return make


@pytest.fixture
def play():
    """Takes seeded random actions and returns what each step gave."""

    def run(env, steps, seed=0):
        env.action_space.seed(seed)
        return [env.step(env.action_space.sample()) for _ in range(steps)]

    return run


@pytest.fixture
def same():
    """Whether two nests of arrays are equal in every bit, type and shape."""
    from gymnasium.utils.env_checker import data_equivalence

    return lambda a, b: data_equivalence(a, b, exact=True)


@pytest.fixture
def maze():
    """Maze M, reset with seed 0."""
    with gym.make("EgoAntMaze-M-v0") as env:
        env.reset(seed=0)
        yield env
