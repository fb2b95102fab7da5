"""Runs that take a moment, and ways to compare them."""

import contextlib
import dataclasses
import io
import json
import zipfile
from pathlib import Path
from unittest import mock

from forecaster_agent.experiments import training
from forecaster_agent.experiments.run_folder import SECONDS, RunFolder, RunSpec

FIXTURES = Path(__file__).parent / "fixtures"
SETTINGS = {
    "num_envs": 2,
    "threads": 1,
    "units": 8,
    "layers": 1,
    "deter": 8,
    "stoch": 2,
    "image_size": 4,
    "goal_duration": 2,
    "goal_codes": 2,
    "goal_classes": 4,
    "batch_size": 8,
    "batch_length": 4,
    "abstract_batch_size": 8,
    "abstract_batch_length": 3,
    "imagined_starts": 8,
    "horizon": 4,
    "random_steps": 40,
    "update_every": 20,
    "replay_size": 100,
}
MOTION = SETTINGS | {"goal_space": "motion", "action_repeat": 2, "practice_updates": 0}
CART_POLE = RunSpec("CartPole-v1", "forecaster", 0, 200, settings=SETTINGS, log_interval=2)
PIN_PAD = dataclasses.replace(CART_POLE, env="PinPad-3-v0")
MAZE = dataclasses.replace(CART_POLE, env="EgoAntMaze-S-v0", settings=MOTION, steps=600)
_CLOCKS = (SECONDS, "time/fps", "time/minutes_left")


def options(settings=SETTINGS):
    return ["--log-interval", "2", "--set", *(f"{key}={value}" for key, value in settings.items())]


def train(spec, path, checkpoint_seconds=1e9, **changes):
    spec = dataclasses.replace(spec, **changes)
    return training.train(spec, RunFolder(path), "cpu", checkpoint_seconds)


@contextlib.contextmanager
def at_step(step, event):
    """Within the block, a run calls `event(saver)` on reaching `step`."""
    on_step = training._Saver._on_step

    def watch(saver):
        if saver.num_timesteps == step:
            event(saver)
        return on_step(saver)

    with mock.patch.object(training._Saver, "_on_step", watch):
        yield


def outcome(path):
    """The agent's file and the log, without what a clock decides."""
    folder = RunFolder(path)
    rows = [{k: v for k, v in row.items() if k not in _CLOCKS} for row in folder.read_log()]
    return folder.agent.read_bytes(), rows


def contents(path):
    files = (file for file in path.rglob("*") if file.is_file() and file.name != ".lock")
    return {file.relative_to(path): file.read_bytes() for file in files}


def with_header(content, change):
    """The bytes of an archive after `change(header)`."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(result, "w") as target:
        for name in source.namelist():
            member = source.read(name)
            if name.endswith(".json"):
                header = json.loads(member)
                change(header)
                member = json.dumps(header)
            target.writestr(name, member)
    return result.getvalue()
