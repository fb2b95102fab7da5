"""Training into a run folder: start it, resume it, or leave a finished one alone."""

import contextlib
import dataclasses
import importlib.metadata
import platform
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from forecaster_agent import presets, reporting
from forecaster_agent.agent_file import SizeGuard, read_agent
from forecaster_agent.algorithm import Director, Forecaster
from forecaster_agent.config import Config
from forecaster_agent.environments import make_env, make_vec_env
from forecaster_agent.experiments.checkpoint import Checkpoint
from forecaster_agent.experiments.footprint import project
from forecaster_agent.experiments.rewinding import RewindingVectorEnv
from forecaster_agent.experiments.run_folder import (
    CHECKPOINT_SECONDS,
    FREE_SETTINGS,
    STEP,
    RunFolder,
    RunRecord,
    RunSpec,
    env_options,
)
from forecaster_agent.experiments.run_log import RunLog
from forecaster_agent.files import reading, remove_partial_files, write_text
from forecaster_agent.vec_env import SB3VecEnv

_CLASSES = {"forecaster": Forecaster, "director": Director}
_PACKAGES = ("forecaster", "torch", "numpy", "gymnasium", "stable-baselines3", "mujoco", "numba")
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGUSR2")]
"""The last is the warning that a Slurm job gets before its time limit."""
_MOST_TIME_SAVING = 0.02


def train(
    spec: RunSpec,
    folder: RunFolder,
    device: str = "auto",
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
) -> int | None:
    """Bring the run to `spec.steps`. Returns the signal that stopped it sooner, if one did."""
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(new_model(spec, device))
        if not folder.record.exists():  # Bad input must leave no folder behind.
            folder.check_unused()
            project(model, spec.steps).check(folder.path)
            start_transfer(model, spec)
        stack.enter_context(folder.writing())
        record = RunRecord(spec, dataclasses.asdict(model.config), model.transfers, [])
        if folder.record.exists():
            record = check_same_run(folder, spec, model.config)
            if _is_finished(folder, spec):
                print(f"{folder.path} is finished. Raise --steps to continue it.")
                return None
            # As it was resolved then, even if a preset has changed since.
            with reading(folder.record, "a run"):
                free = {name: getattr(model.config, name) for name in FREE_SETTINGS}
                settings = dataclasses.asdict(Config.from_settings(record.config | free))
                if settings != dataclasses.asdict(model.config):
                    stored = dataclasses.replace(spec, settings=settings)
                    model = stack.enter_context(new_model(stored, device))
        checkpoint = Checkpoint(folder.checkpoint)
        seconds = _prepare(model, dataclasses.replace(record, spec=spec), folder, checkpoint)
        log = stack.enter_context(contextlib.closing(RunLog(folder, model.num_timesteps, seconds)))
        saver = _Saver(checkpoint, log, checkpoint_seconds)
        stack.enter_context(saver.catching_signals())
        return _learn(model, spec, folder, saver)


@contextlib.contextmanager
def new_model(spec: RunSpec, device: str) -> Iterator[Forecaster]:
    """The untrained agent of a run, in environments whose episodes can be saved."""
    options = env_options(spec.env, spec.layout)
    count = presets.environment_count(spec.preset, spec.settings)
    env = make_vec_env(spec.env, count, **options)
    if not env.can_snapshot:
        env.close()
        env = SB3VecEnv(RewindingVectorEnv(lambda: make_env(spec.env, **options), count))
    with contextlib.closing(env):
        with SizeGuard():
            model = _CLASSES[spec.agent](
                spec.policy, env, spec.preset, spec.seed, device, verbose=0,
                stats_window_size=max(16, count), **spec.settings,
            )  # fmt: skip
        yield model


def start_transfer(model: Forecaster, spec: RunSpec) -> None:
    if spec.transfer_from and not model.transfers:
        print(model.transfer_from(Path(spec.transfer_from), spec.parts))


def check_same_run(folder: RunFolder, spec: RunSpec, config: Config) -> RunRecord:
    """The folder's record, unless `spec`, which resolves to `config`, asks for another run."""
    record = folder.read_record()
    before, now = dataclasses.asdict(record.spec), dataclasses.asdict(spec)
    for name in sorted({*record.spec.settings, *spec.settings}.difference(FREE_SETTINGS)):
        before[name] = record.config.get(name, getattr(Config, name, None))
        now[name] = getattr(config, name, None)
    changes = [
        "layout: another maze" if name == "layout" else f"{name}: {before[name]} -> {now[name]}"
        for name in before
        if name not in ("steps", "settings") and before[name] != now[name]
    ]
    if changes:
        raise ValueError(
            f"{folder.path} holds a different run ({'; '.join(changes)}). "
            "Repeat its settings, or choose another folder."
        )
    return record


def _is_finished(folder: RunFolder, spec: RunSpec) -> bool:
    if not folder.agent.exists():
        return False
    return bool(read_agent(folder.agent).header["num_timesteps"] >= spec.steps)


def _prepare(
    model: Forecaster, record: RunRecord, folder: RunFolder, checkpoint: Checkpoint
) -> float:
    """Bring model and folder to where training goes on. Returns the seconds trained so far."""
    spec, seconds = record.spec, 0.0
    footprint = project(model, spec.steps)
    footprint.check(folder.path)
    folder.read_log()  # Refuse a damaged one before anything is written.
    if checkpoint.state.exists():
        seconds, model.transfers = checkpoint.restore(model), record.transfers
        if model.num_timesteps >= spec.steps + model.n_envs:
            raise ValueError(f"{folder.path} is at step {model.num_timesteps:,}: raise --steps.")
    elif folder.agent.exists() or (folder.log.exists() and not folder.checkpoint.exists()):
        raise ValueError(f"{checkpoint.state} is missing, so this run cannot continue.")
    else:
        start_transfer(model, spec)
    versions = record.versions + [_versions(model)] * (record.versions[-1:] != [_versions(model)])
    folder.write_record(dataclasses.replace(record, transfers=model.transfers, versions=versions))
    if model.env and model.env.has_attr("layout"):
        write_text(folder.maze, str(model.env.get_attr("layout", 0)[0]))
    folder.checkpoint.mkdir(exist_ok=True)
    checkpoint.tidy()
    for file in (folder.record, folder.log, folder.maze, folder.agent):
        remove_partial_files(file)
    print(f"{reporting.describe_choices(model)}\n  {footprint}")
    if model.num_timesteps:
        print(f"Resuming {folder.path} at step {model.num_timesteps:,}.")
    return seconds


def _versions(model: Forecaster) -> dict[str, str]:
    return {
        "python": platform.python_version(),
        **{name: importlib.metadata.version(name) for name in _PACKAGES},
        "platform": f"{platform.system()} {platform.machine()}",
        "device": str(model.device),
        "precision": model.agent.config.precision,
    }


def _learn(model: Forecaster, spec: RunSpec, folder: RunFolder, saver: _Saver) -> int | None:
    log, checkpoint = saver.log, saver.checkpoint
    model.set_logger(Logger(None, [log, reporting.ProgressLine()]))
    try:
        remaining = max(0, spec.steps - model.num_timesteps)
        model.learn(remaining, saver, spec.log_interval, reset_num_timesteps=False)
        finished = model.num_timesteps >= spec.steps
        if finished and not (log.rows and log.rows[-1][STEP] == model.num_timesteps):
            model.dump_logs()
        checkpoint.save(model, log.seconds)
    except FloatingPointError as error:
        kept = f"The checkpoint of step {checkpoint.steps:,} is kept." if checkpoint.steps else ""
        raise FloatingPointError(
            f"Stopped at step {model.num_timesteps:,}. {error} {kept}"
        ) from error
    if not finished:
        print(f"Saved step {model.num_timesteps:,}. The same command resumes.", flush=True)
        return saver.signal
    model.save(folder.agent)
    print(f"Finished in {log.seconds / 60:.1f} min: {folder.agent}")
    return None


class _Saver(BaseCallback):
    """Saves checkpoints while `learn` runs, and ends it at the step after a signal."""

    def __init__(self, checkpoint: Checkpoint, log: RunLog, seconds: float) -> None:
        super().__init__()
        self.checkpoint, self.log, self._seconds = checkpoint, log, seconds
        self.signal: int | None = None
        self._due = time.monotonic() + seconds

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        def note(number: int, _: Any) -> None:
            if number == self.signal == signal.SIGINT:
                raise KeyboardInterrupt  # A second Ctrl-C does not wait for the save.
            self.signal = self.signal or number

        before = {number: signal.signal(number, note) for number in _STOP_SIGNALS}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _on_step(self) -> bool:
        began = time.monotonic()
        if began >= self._due and self.num_timesteps < self.locals["total_timesteps"]:
            assert isinstance(self.model, Forecaster)
            self.checkpoint.save(self.model, self.log.seconds)
            took = time.monotonic() - began
            self._due = began + max(self._seconds, took / _MOST_TIME_SAVING)
        return self.signal is None
