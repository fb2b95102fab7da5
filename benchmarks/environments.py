"""Speed of the environments beside dm_control and beside MuJoCo alone. Takes under a minute.

Every maze case starts from seed 0 and takes uniformly random actions. Vector cases have 16 envs on
one thread unless they say otherwise. The cases take turns, and each one's fastest round counts.
"""

import os
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from mujoco.batch import Batch

from forecaster_agent.vec_env import SB3VecEnv
from forecaster_envs import random_maze
from forecaster_envs.scene import SUBSTEPS, build_model

MAZE = "EgoAntMaze-M-v0"
NUM_ENVS = 16
ROUNDS = 12


@dataclass
class Case:
    """Calls `step` on each of `actions`, after an untimed `reset`."""

    reset: Callable[[], object]
    step: Callable[[Any], object]
    actions: list[Any]
    steps_per_call: int = 1
    best_rate: float = 0.0

    def run_round(self) -> None:
        self.reset()
        start = time.perf_counter()
        for action in self.actions:
            self.step(action)
        rate = len(self.actions) * self.steps_per_call / (time.perf_counter() - start)
        self.best_rate = max(self.best_rate, rate)


def env_case(env: Any, calls: int = 150) -> Case:
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(calls)]
    return Case(lambda: env.reset(seed=0), env.step, actions, getattr(env, "num_envs", 1))


def vector_env(env_id: str = MAZE, **options: Any) -> Any:
    return gym.make_vec(env_id, num_envs=NUM_ENVS, num_threads=1, **options)


def physics_case(env: Any) -> Case:
    """The same model, starts and actions as `env_case(env)`, with nothing but MuJoCo's steps."""
    case = env_case(env)
    case.reset()
    batch = Batch(build_model(env.unwrapped.layout), case.steps_per_call, nthread=1)
    controls = batch.ctrl

    def reset() -> None:
        batch.reset()
        batch.qpos = env.unwrapped.qpos

    def step(action: np.ndarray) -> None:
        controls[:] = action
        batch.step(nstep=SUBSTEPS)

    return Case(reset, step, case.actions, case.steps_per_call)


def skipping_case() -> Case:
    env, everyone = vector_env(), np.ones(NUM_ENVS, bool)
    case = env_case(env)
    case.step = lambda action: (env.skip_next_frames(everyone), env.step(action))
    return case


def sb3_case() -> Case:
    env = vector_env()
    case, adapted = env_case(env), SB3VecEnv(env)
    case.step = adapted.step
    return case


def reset_case() -> Case:
    env = gym.make(MAZE)
    return Case(lambda: None, lambda seed: env.reset(seed=seed), list(range(100)))


def main() -> None:
    twin, single, batched = "dm_control twin", "`gym.make`", "`gym.make_vec`"
    physics_1, physics = "MuJoCo alone, 1 ant", f"MuJoCo alone, {NUM_ENVS} ants"
    threaded = "`gym.make_vec`, 128 envs on all cores"
    large = "`gym.make_vec`, 51 x 51 maze"
    cases = {
        twin: env_case(gym.make(MAZE, backend="dm_control"), calls=25),
        physics_1: physics_case(gym.make(MAZE)),
        single: env_case(gym.make(MAZE)),
        physics: physics_case(vector_env()),
        batched: env_case(vector_env()),
        threaded: env_case(gym.make_vec(MAZE, num_envs=128), calls=50),
        "`gym.make_vec` in `SB3VecEnv`": sb3_case(),
        '`gym.make_vec`, `obs_type="state"`': env_case(vector_env(obs_type="state")),
        "`gym.make_vec`, every frame skipped": skipping_case(),
        large: env_case(vector_env("EgoAntMaze-v0", layout=random_maze(51, 51, seed=0))),
    }
    pin_pad, resets = env_case(vector_env("PinPad-3-v0")), reset_case()
    for _ in range(ROUNDS):
        for case in (*cases.values(), pin_pad, resets):
            case.run_round()
    rates = {name: case.best_rate for name, case in cases.items()}

    print(f"{platform.platform()}, Python {platform.python_version()}, {os.cpu_count()} cores\n")
    print("| Case | Per second | Times the twin | Share of MuJoCo on one core |\n|---|--:|--:|--:|")
    for name, rate in rates.items():
        ceiling = rates[physics if cases[name].steps_per_call > 1 else physics_1]
        print(f"| {name} | {rate:,.0f} | {rate / rates[twin]:.0f} | {rate / ceiling:.0%} |")
    print(f"| `reset(seed=...)` | {resets.best_rate:,.0f} | | |")
    print(f"| Pin Pad 3, `gym.make_vec` | {pin_pad.best_rate:,.0f} | | |\n")

    at_least = [
        ("gym.make, times the twin", rates[single] / rates[twin], 40),
        ("gym.make_vec on all cores, times the twin", rates[threaded] / rates[twin], 100),
        ("gym.make, share of MuJoCo alone", rates[single] / rates[physics_1], 0.6),
        ("gym.make_vec, share of MuJoCo alone", rates[batched] / rates[physics], 0.6),
    ]
    at_most = [
        ("51 x 51 maze, times the cost of M", rates[batched] / rates[large], 3),
        ("reset, milliseconds", 1000 / resets.best_rate, 1),
    ]
    for name, value, low in at_least:
        print(f"{'met' if value >= low else 'MISSED':6} {name}: {value:.2f}, at least {low}")
    for name, value, high in at_most:
        print(f"{'met' if value <= high else 'MISSED':6} {name}: {value:.2f}, at most {high}")


if __name__ == "__main__":
    main()
