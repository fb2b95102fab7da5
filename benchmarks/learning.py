"""Train on one task with default settings, then score it with SB3's `evaluate_policy`.

python benchmarks/learning.py cartpole --seed 1
"""

import argparse
import dataclasses
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.evaluation import evaluate_policy

from forecaster_agent import Director, Forecaster
from forecaster_agent.environments import make_env


def swing_up() -> gym.Env[Any, Any]:
    """dm_control's cartpole from 64 x 64 pixels alone. Shadows would take most of the time."""
    flags = {"shadow": False, "reflection": False}
    camera = {"height": 64, "width": 64, "camera_id": 0, "render_flag_overrides": flags}
    env = make_env("dm_control/cartpole-swingup-v0", render_mode="rgb_array", render_kwargs=camera)
    return gym.wrappers.AddRenderObservation(env)


@dataclasses.dataclass
class Task:
    env: str | Callable[[], gym.Env[Any, Any]]
    steps: int
    target: float
    episodes: int = 32
    agent: type[Forecaster] = Forecaster


TASKS = {
    "cartpole": Task("CartPole-v1", 50_000, 450),
    "pendulum": Task("Pendulum-v1", 50_000, -250),
    "swing-up": Task(swing_up, 300_000, 600, episodes=10),
    "pin-pad": Task("PinPad-3-v0", 500_000, 300, episodes=10),
    "pin-pad-director": Task("PinPad-3-v0", 500_000, 300, episodes=10, agent=Director),
    "maze-one-env": Task(lambda: gym.make("EgoAntMaze-S-v0"), 400_000, 1600),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2, help="changes the time, not the result")
    parser.add_argument("--steps", type=int, help="instead of the task's own number")
    args = parser.parse_args()
    task, start = TASKS[args.task], time.perf_counter()
    task.steps = args.steps or task.steps
    env = task.env if isinstance(task.env, str) else task.env()
    model = task.agent("pixels", env, seed=args.seed, threads=args.threads).learn(task.steps)
    minutes = (time.perf_counter() - start) / 60
    plain = make_env(env) if isinstance(env, str) else env
    plain.reset(seed=0)
    returns = evaluate_policy(model, plain, task.episodes, return_episode_rewards=True, warn=False)
    score = np.mean(returns[0])
    print(
        f"{'met' if score >= task.target else 'MISSED':6} {args.task}, seed {args.seed}: return "
        f"{score:.0f}, at least {task.target}, after {task.steps:,} steps in {minutes:.1f} min"
    )


if __name__ == "__main__":
    main()
