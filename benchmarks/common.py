"""What the agent's benchmarks share."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from forecaster_agent import Forecaster

MAZE = "EgoAntMaze-M-v0"


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The fastest of `rounds`."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def report(name: str, value: float, at_least: float = 0, at_most: float = math.inf) -> None:
    target = f"at least {at_least}" if at_least else f"at most {at_most}"
    print(f"{'met' if at_least <= value <= at_most else 'MISSED':6} {name}: {value:.2f}, {target}")


def warmed_up(env: Any = MAZE, policy: str = "pixels", **settings: Any) -> Forecaster:
    """An agent in its steady state: past its random steps, and with no practice."""
    settings = {"random_steps": 0, "practice_updates": 0} | settings
    model = Forecaster(policy, env, seed=0, device="cpu", verbose=0, **settings)
    while model.agent.worker.updates < 2:
        model.learn(model.config.update_every, reset_num_timesteps=False)
    return model


def learning_rate(model: Forecaster, updates: int = 30, rounds: int = 1) -> float:
    steps = updates * model.config.update_every
    return steps / seconds(lambda: model.learn(steps, reset_num_timesteps=False), rounds)


def pretend_to_collect(model: Forecaster, steps: int) -> None:
    """Fill replay with that many steps' worth of copies of the real ones in it."""
    model.num_timesteps += steps
    for replay, period in zip(model.prepare_trainer().replays, model.actor.periods, strict=False):
        real = replay.count.min()
        new = np.arange(steps // period // model.n_envs) + replay.count.max()
        for column in replay.columns.values():
            for some in np.array_split(new, 100):
                column[:, some % replay.length] = column[:, some % real % replay.length]
        replay.count[:] = new[-1] + 1
