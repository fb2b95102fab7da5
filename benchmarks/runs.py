"""What checkpoints, videos and the command line cost. Takes about a minute.

Checkpoints are timed at the size that a default run on the maze has after a million steps: replay
is filled with copies of a few real steps, and gains a minute's steps between two saves.
"""

import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import psutil

from forecaster_agent import Forecaster, record_video
from forecaster_agent.experiments.checkpoint import Checkpoint
from forecaster_agent.experiments.run_folder import CHECKPOINT_SECONDS, RunSpec
from forecaster_agent.experiments.training import new_model

SPEC = RunSpec("EgoAntMaze-S-v0", "forecaster", seed=0, steps=1_000_000)
EPISODES, EPISODE_STEPS = 50, 32


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def pretend_to_collect(model: Forecaster, steps: int) -> None:
    model.num_timesteps += steps
    for replay, period in zip(model.prepare_trainer().replays, model.actor.periods, strict=False):
        new = np.arange(steps // period // model.n_envs) + replay.count.max()
        for column in replay.columns.values():
            column[:, new % replay.length] = column[:, :1]
        replay.count[:] = new[-1] + 1


def measure_checkpoints(model: Forecaster, folder: Path) -> float:
    """The share of a run's time that its largest saves take."""
    config = model.config
    model.learn(config.random_steps + 20 * config.update_every, log_interval=None)
    steps = 30 * config.update_every
    speed = steps / seconds_of(lambda: model.learn(steps, None, None, reset_num_timesteps=False))
    pretend_to_collect(model, SPEC.steps)
    checkpoint, saves = Checkpoint(folder), []
    checkpoint.save(model, 0)
    for _ in range(3):
        pretend_to_collect(model, round(speed * CHECKPOINT_SECONDS))
        saves.append(seconds_of(lambda: checkpoint.save(model, 0)))
    with new_model(SPEC, "cpu") as fresh:
        restore = seconds_of(lambda: Checkpoint(folder).restore(fresh))
    size = sum(file.stat().st_size for file in folder.iterdir()) >> 20
    print(
        f"Checkpoint of {size} MiB: saved in {np.median(saves):.2f} s, restored in {restore:.2f} s"
    )
    return float(np.median(saves)) / CHECKPOINT_SECONDS


def measure_video(model: Forecaster, folder: Path) -> float:
    """The memory of this process and ffmpeg in the last episode, over that in the tenth."""
    sizes = []

    class Watched(gym.Wrapper[Any, Any, Any, Any]):
        def reset(self, **options: Any) -> Any:
            processes = [psutil.Process(), *psutil.Process().children()]
            sizes.append(sum(process.memory_info().rss for process in processes) >> 20)
            return self.env.reset(**options)

    env = Watched(gym.make(SPEC.env))
    record_video(model, env, folder / "a.mp4", episodes=EPISODES, steps=EPISODE_STEPS, width=640)
    print(f"Recording: {sizes[9]} MiB in episode 10, {sizes[-1]} MiB in episode {EPISODES}")
    return sizes[-1] / sizes[9]


def measure_help() -> float:
    command = [sys.executable, "-m", "forecaster_agent", "--help"]
    return min(seconds_of(lambda: subprocess.check_output(command)) for _ in range(5))


def main() -> None:
    print(f"{platform.platform()}, Python {platform.python_version()}, {psutil.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        with new_model(SPEC, "cpu") as model:
            share = measure_checkpoints(model, Path(scratch, "checkpoint"))
            model.save(Path(scratch, "agent"))
        del model  # Its replay would hide a leak.
        growth = measure_video(Forecaster.load(Path(scratch, "agent")), Path(scratch))
    at_most = [
        ("checkpoints, percent of a run", 100 * share, 3),
        ("memory of a recording, times that 40 episodes earlier", growth, 1.05),
        ("forecaster --help, seconds", measure_help(), 0.5),
    ]
    for name, value, high in at_most:
        print(f"{'met' if value <= high else 'MISSED':6} {name}: {value:.2f}, at most {high}")


if __name__ == "__main__":
    main()
