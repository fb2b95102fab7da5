"""What checkpoints, videos and the command line cost. Takes about a minute.

Checkpoints are timed at the size that a default run on the maze has after a million steps: replay
is filled with copies of a few real steps, and gains a minute's steps between two saves.
"""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from common import pretend_to_collect, report, seconds

from forecaster_agent import Forecaster, record_video
from forecaster_agent.experiments.checkpoint import Checkpoint
from forecaster_agent.experiments.run_folder import CHECKPOINT_SECONDS, RunSpec
from forecaster_agent.experiments.training import new_model

SPEC = RunSpec("EgoAntMaze-S-v0", "forecaster", seed=0, steps=1_000_000)
EPISODES, EPISODE_STEPS = 50, 32


def measure_checkpoints(model: Forecaster, folder: Path) -> float:
    """The share of a run's time that its largest saves take."""
    config = model.config
    model.learn(config.random_steps + 20 * config.update_every, log_interval=None)
    steps = 30 * config.update_every
    speed = steps / seconds(lambda: model.learn(steps, None, None, reset_num_timesteps=False))
    pretend_to_collect(model, SPEC.steps)
    checkpoint, saves = Checkpoint(folder), []
    checkpoint.save(model, 0)
    for _ in range(3):
        pretend_to_collect(model, round(speed * CHECKPOINT_SECONDS))
        saves.append(seconds(lambda: checkpoint.save(model, 0)))
    with new_model(SPEC, "cpu") as fresh:
        restore = seconds(lambda: Checkpoint(folder).restore(fresh))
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
    return seconds(lambda: subprocess.check_output(command), 5)


def main() -> None:
    print(f"{platform.platform()}, Python {platform.python_version()}, {psutil.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        with new_model(SPEC, "cpu") as model:
            share = measure_checkpoints(model, Path(scratch, "checkpoint"))
            model.save(Path(scratch, "agent"))
        del model  # Its replay would hide a leak.
        growth = measure_video(Forecaster.load(Path(scratch, "agent")), Path(scratch))
    report("checkpoints, percent of a run", 100 * share, at_most=3)
    report("memory of a recording, times that 40 episodes earlier", growth, at_most=1.05)
    report("forecaster --help, seconds", measure_help(), at_most=0.5)


if __name__ == "__main__":
    main()
