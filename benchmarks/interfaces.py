"""Times each way of using the agent, on small and large inputs. Takes two minutes."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from common import MAZE, learning_rate, seconds, warmed_up
from learning import swing_up

from forecaster_agent import Forecaster, record_video

IMPORT = "from forecaster_agent import Forecaster"


def camera_env() -> gym.Env[Any, Any]:
    space = gym.spaces.Box(0, 255, (84, 84, 3), np.uint8)
    frame = space.sample()
    return gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda _: frame, space)


LEARNERS: dict[str, Callable[[], Forecaster]] = {
    "Maze M": warmed_up,
    "Maze M, `threads=1`": lambda: warmed_up(threads=1),
    'Maze M, `precision="float32"`': lambda: warmed_up(precision="float32"),
    "Maze M, one `gym.make` env": lambda: warmed_up(gym.make(MAZE)),
    "Maze M, `num_envs=64`": lambda: warmed_up(num_envs=64),
    'Maze M, `"state"`': lambda: warmed_up(policy="state"),
    "Pin Pad 3": lambda: warmed_up("PinPad-3-v0"),
    "CartPole": lambda: warmed_up("CartPole-v1"),
    "One env with 84 x 84 images": lambda: warmed_up(camera_env()),
    "One dm_control cartpole, from pixels": lambda: warmed_up(swing_up()),
}


def main() -> None:
    print("| `learn` | Steps a second | Steps an update |\n|---|--:|--:|")
    for name, make in LEARNERS.items():
        model = make()
        print(f"| {name} | {learning_rate(model):,.0f} | {model.config.update_every} |")
    small, large = (Forecaster(preset=preset, verbose=0) for preset in ("fast", "paper"))
    python = [sys.executable, "-c"]
    with tempfile.TemporaryDirectory() as folder:
        file, video = Path(folder, "agent"), partial(record_video, small, MAZE, f"{folder}/a.mp4")
        calls: dict[str, Callable[[], object]] = {
            "`save`, `fast`": lambda: small.save(file),
            "`load`, `fast`": lambda: Forecaster.load(file),
            "`save`, `paper`": lambda: large.save(file),
            "`load`, `paper`": lambda: Forecaster.load(file),
            "`record_video`, 50 steps": lambda: video(steps=50),
            "`record_video`, 500 steps": lambda: video(steps=500),
            "Importing `Forecaster` in a new process": lambda: subprocess.check_call(
                [*python, IMPORT]
            ),
            "The same, and the first step of `learn`": lambda: subprocess.check_call(
                [*python, f"{IMPORT}; Forecaster(verbose=0).learn(1)"]
            ),
        }
        print("\n| Call | Seconds |\n|---|--:|")
        for name, call in calls.items():
            print(f"| {name} | {seconds(call, 2):.2f} |")


if __name__ == "__main__":
    main()
