import contextlib
import dataclasses
import errno
import itertools
import signal
import subprocess
import sys
import tracemalloc
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from forecaster_agent import Forecaster, algorithm
from forecaster_agent.experiments import checkpoint, training
from forecaster_agent.experiments.footprint import project
from forecaster_agent.experiments.run_folder import SECONDS, STEP, RunFolder
from forecaster_agent.hierarchy import motion_goals

from . import tiny

THREADED = dataclasses.replace(tiny.PIN_PAD, settings=tiny.SETTINGS | {"threads": 2})
PENDULUM = dataclasses.replace(tiny.CART_POLE, env="Pendulum-v1", agent="director", steps=440)


class CrashError(Exception):
    pass


def crash(_):
    raise CrashError


def save(saver):
    saver.checkpoint.save(saver.model, saver.log.seconds)


def stop(spec, path, step, number=signal.SIGTERM, then=lambda saver: None):
    with tiny.at_step(step, lambda saver: (then(saver), signal.raise_signal(number))):
        assert tiny.train(spec, path) == number


@pytest.mark.parametrize(
    "spec", [tiny.MAZE, THREADED, tiny.CART_POLE, PENDULUM], ids=lambda spec: spec.env
)
def test_a_stopped_run_ends_as_one_left_alone(spec, tmp_path, left_alone, monkeypatch):
    monkeypatch.setattr(motion_goals, "_DISCOVERY_UPDATES", 5)
    monkeypatch.setattr(checkpoint, "PIECE_BYTES", 2**11)
    # Before learning starts, on an update, and in mid-goal once replay has wrapped round.
    stop(spec, tmp_path, 14, signal.SIGINT)
    stop(spec, tmp_path, 120)
    stop(spec, tmp_path, spec.steps - 22)
    assert not (tmp_path / "agent.zip").exists()
    assert tiny.train(spec, tmp_path) is None
    agent, rows = tiny.outcome(tmp_path)
    assert rows[-1]["time/updates"] > 2
    assert (agent, rows) == left_alone(spec)


def test_a_larger_total_continues_exactly(tmp_path, left_alone):
    tiny.train(tiny.CART_POLE, tmp_path, steps=120)
    tiny.train(tiny.CART_POLE, tmp_path)
    assert tiny.outcome(tmp_path) == left_alone(tiny.CART_POLE)
    assert tiny.outcome(tmp_path)[0] != left_alone(dataclasses.replace(tiny.CART_POLE, seed=1))[0]


def test_both_logs_go_back_to_the_checkpoint(tmp_path, left_alone):
    with tiny.at_step(90, save), tiny.at_step(170, crash), pytest.raises(CrashError):
        tiny.train(tiny.CART_POLE, tmp_path)
    assert RunFolder(tmp_path).logged_steps() == 160
    tiny.train(tiny.CART_POLE, tmp_path)
    assert tiny.outcome(tmp_path) == left_alone(tiny.CART_POLE)
    rows = RunFolder(tmp_path).read_log()
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("time/updates")
    assert [(e.step, e.value) for e in events] == [(r[STEP], r["time/updates"]) for r in rows]


def test_the_time_trained_adds_up_over_resumes(tmp_path):
    def save_late(saver):
        saver.checkpoint.save(saver.model, 5000)

    stop(tiny.CART_POLE, tmp_path, 90, then=save_late)
    tiny.train(tiny.CART_POLE, tmp_path)
    assert RunFolder(tmp_path).read_log()[-1][SECONDS] > 5000


KILLED_WHILE_SAVING = """
import os, signal, sys, zipfile
from forecaster_agent.cli import main

def writestr(archive, info, content, write=zipfile.ZipFile.writestr):
    write(archive, info, content)
    if info.filename == "checkpoint.json":
        os.kill(os.getpid(), signal.SIGKILL)

zipfile.ZipFile.writestr = writestr
main(sys.argv[1:])
"""


def test_a_process_killed_in_mid_save_loses_nothing(tmp_path, left_alone):
    stop(tiny.CART_POLE, tmp_path, 90)
    command = ["train", "CartPole-v1", "--steps", "200", "--out", tmp_path, *tiny.options()]
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *command])
    assert killed.returncode == -signal.SIGKILL
    assert list(tmp_path.glob("checkpoint/.state.zip.*"))
    tiny.train(tiny.CART_POLE, tmp_path)
    assert tiny.outcome(tmp_path) == left_alone(tiny.CART_POLE)
    assert not list(tmp_path.rglob("*.partial"))


def test_another_process_agrees_and_saves_on_sigterm(tmp_path, left_alone):
    command = ["train", "CartPole-v1", "--steps", "1e9", "--out", tmp_path, *tiny.options()]
    command = [sys.executable, "-m", "forecaster_agent", *command]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "120 steps" in line)
        process.terminate()
        assert "The same command resumes" in process.stdout.read()
    assert process.returncode == 128 + signal.SIGTERM
    spec = dataclasses.replace(tiny.CART_POLE, steps=RunFolder(tmp_path).logged_steps() + 80)
    tiny.train(spec, tmp_path)
    assert tiny.outcome(tmp_path) == left_alone(spec)


@pytest.mark.parametrize("writes", range(1, 8, 2))
def test_a_full_disk_leaves_the_last_checkpoint_whole(writes, tmp_path, left_alone, monkeypatch):
    stop(tiny.CART_POLE, tmp_path, 90)
    written, write = itertools.count(), zipfile.ZipFile.writestr

    def fill_up(*args):
        if next(written) == writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*args)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*checkpoint"):
        patch.setattr(zipfile.ZipFile, "writestr", fill_up)
        stop(tiny.CART_POLE, tmp_path, 150)
    tiny.train(tiny.CART_POLE, tmp_path)
    assert tiny.outcome(tmp_path) == left_alone(tiny.CART_POLE)


@pytest.mark.parametrize("saves_first", [False, True])
def test_a_non_finite_loss_keeps_the_last_good_checkpoint(saves_first, tmp_path):
    stop(tiny.CART_POLE, tmp_path, 90)
    good = tiny.contents(tmp_path / "checkpoint")

    def poison(saver):
        for agent in (saver.model.trainer.agent, saver.model.agent):  # The average follows.
            agent.world_model.scales["vector"].mean.value.fill_(np.nan)
        if saves_first:
            save(saver)

    with tiny.at_step(130, poison), pytest.raises(FloatingPointError, match="step 90 is kept"):
        tiny.train(tiny.CART_POLE, tmp_path)
    assert tiny.contents(tmp_path / "checkpoint") == good
    assert not (tmp_path / "agent.zip").exists()


def test_replay_is_written_once_and_the_disk_stays_bounded(tmp_path):
    spec = dataclasses.replace(
        tiny.PIN_PAD, steps=600, settings=tiny.SETTINGS | {"image_size": 64, "random_steps": 900}
    )
    folder, saves = tmp_path / "checkpoint", []

    def save_and_look(saver):
        save(saver)
        saves.append({file.name: file.stat().st_size for file in folder.glob("replay-*")})

    with contextlib.ExitStack() as stack:
        for step in range(20, 600, 20):
            stack.enter_context(tiny.at_step(step, save_and_look))
        tiny.train(spec, tmp_path)
    with training.new_model(spec, "cpu") as model:
        ring = model.prepare_trainer().replays[0].columns["image"].nbytes
        assert sum(map(len, tiny.contents(folder).values())) < project(model, spec.steps).disk
    assert spec.steps * 3 * 64 * 64 > 2 * ring
    for before, after in itertools.pairwise(saves):
        assert sum(after[name] for name in after.keys() - before) < 0.3 * ring
        assert sum(after.values()) < 1.3 * ring


def test_five_resumes_leave_replay_and_peak_memory_unchanged(tmp_path):
    settings = tiny.SETTINGS | {"image_size": 32, "random_steps": 9000, "replay_size": 1000}
    spec = dataclasses.replace(tiny.PIN_PAD, steps=9000, settings=settings, log_interval=100)
    stop(spec, tmp_path, 1200)
    stored, peaks = [], []

    def look(saver):
        (replay,) = saver.model.trainer.replays
        stored.append((replay.count.sum() - saver.num_timesteps, replay.columns["image"].shape))

    for step in range(1202, 1212, 2):
        tracemalloc.start()
        stop(spec, tmp_path, step, then=lambda saver: (saver.model.trainer.settle(), look(saver)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert stored == [(0, (2, 500, 3072))] * 5
    assert max(peaks) < 1.1 * peaks[0]


def test_an_environment_that_ignores_its_seed_starts_new_episodes(tmp_path, capsys, monkeypatch):
    class Unseeded(CartPoleEnv):
        seeds = itertools.count()

        def reset(self, *, seed=None, options=None):
            return super().reset(seed=next(self.seeds))

    name = "Unseeded-v0"
    monkeypatch.setitem(gym.registry, name, gym.envs.registration.EnvSpec(name, Unseeded))
    spec = dataclasses.replace(tiny.CART_POLE, env=name)
    stop(spec, tmp_path, 90)
    tiny.train(spec, tmp_path)
    assert "this resume is not exact" in capsys.readouterr().out
    assert Forecaster.load(tmp_path).num_timesteps == 200


@pytest.mark.parametrize("order", [("bfloat16", "float32"), ("float32", "bfloat16")])
def test_a_run_resumes_on_hardware_of_another_precision(order, tmp_path, monkeypatch):
    for precision, steps in zip(order, (120, 200), strict=True):
        monkeypatch.setattr(algorithm, "best_precision", lambda _, chosen=precision: chosen)
        tiny.train(tiny.CART_POLE, tmp_path, steps=steps)
    versions = RunFolder(tmp_path).read_record().versions
    assert tuple(entry["precision"] for entry in versions) == order
