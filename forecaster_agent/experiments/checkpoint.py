"""Checkpoints from which training continues exactly.

A save first adds files: the agent, and pieces with what is new in replay. It then replaces
`state.zip`, which names the files that count, and only then deletes the others. Whenever it is
cut off, `state.zip` and the files it names are whole.
"""

import collections
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from forecaster_agent.agent_file import MAX_BYTES
from forecaster_agent.algorithm import Forecaster
from forecaster_agent.archive import read_archive, write_archive
from forecaster_agent.experiments.rewinding import NotRepeatableError
from forecaster_agent.files import reading, remove_partial_files
from forecaster_agent.training.replay import Replay
from forecaster_agent.training.snapshot import restore_snapshot, take_snapshot
from forecaster_agent.vec_env import SB3VecEnv

PIECE_BYTES = 2**24
"""Replay is written and read this much at a time, so neither needs a second copy of it."""
CHANGING = "state"
"""The one column of replay that changes after it is written, so every save writes it anew."""
_MAX_STATE_BYTES = 5 * MAX_BYTES  # Two copies and two optimiser moments for each weight.


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state = folder / "state.zip"
        self.steps = 0
        """Of the last save or restore."""
        self._pieces: list[dict[str, Any]] = []
        """Each holds the steps from `first` up to `last`, per environment, of one replay."""

    def agent(self, steps: int) -> Path:
        return self.folder / f"agent-{steps}.zip"

    def latest_agent(self) -> Path:
        with reading(self.state, "a checkpoint"):
            return self.agent(int(self._read_state()[0]["steps"]))

    def save(self, model: Forecaster, seconds: float) -> None:
        """Call it between two steps. `seconds` is handed back by `restore`."""
        trainer, steps = model.prepare_trainer(), model.num_timesteps
        if steps == self.steps:
            return
        tensors = take_snapshot(trainer)
        for name, weight in model.agent.weights().items():
            if weight.isnan().any():
                raise FloatingPointError(f"The weight {name} is not finite.")
        for name, array in _env(model).snapshot().items():
            tensors[f"env/{name}"] = torch.from_numpy(np.ascontiguousarray(array))
        pieces = [
            piece
            for scale, replay in enumerate(trainer.replays)
            for piece in self._save_replay(scale, replay, steps)
        ]
        model.save(self.agent(steps))
        header = {
            "steps": steps,
            "seconds": seconds,
            "episodes": model._episode_num,
            "latest_episodes": list(model.ep_info_buffer or ()),
            "pieces": pieces,
        }
        write_archive(self.state, "checkpoint", header, tensors)
        self.steps, self._pieces = steps, pieces
        self.tidy()

    def restore(self, model: Forecaster) -> float:
        """Into a new model with the run's config. Returns the seconds trained so far."""
        trainer = model.prepare_trainer()
        with reading(self.state, "a checkpoint"):
            header, tensors = self._read_state()
            self.steps, seconds = int(header["steps"]), float(header["seconds"])
            self._pieces = list(header["pieces"])
            # By name only: a file cannot point outside its folder.
            files = [self.folder / Path(piece["file"]).name for piece in self._pieces]
        model.set_parameters(self.agent(self.steps))
        for file, piece in zip(files, self._pieces, strict=True):
            with reading(file, "a piece of replay"):
                _load_piece(file, piece, trainer.replays[piece["scale"]])
        with reading(self.state, "a checkpoint"):
            restore_snapshot(trainer, tensors)
            model.num_timesteps, model._n_updates = self.steps, trainer.updates
            model._episode_num = int(header["episodes"])
            window = model._stats_window_size
            model.ep_info_buffer = collections.deque(header["latest_episodes"], window)
            try:
                _env(model).restore(_section(tensors, "env/"))
                model._last_obs = trainer.collector.observation
            except NotRepeatableError as error:
                print(f"{error} New episodes start, so this resume is not exact.")
                _env(model).seed(self.steps)
        return seconds

    def tidy(self) -> None:
        """Delete what `state.zip` does not name: older saves, and any that were cut off."""
        named = {self.state.name, self.agent(self.steps).name, *(p["file"] for p in self._pieces)}
        remove_partial_files(self.folder / "*.zip")
        for pattern in ("agent-*.zip", "replay-*.zip"):
            for file in list(self.folder.glob(pattern)):
                if file.name not in named:
                    file.unlink()

    def _read_state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return read_archive(self.state, "checkpoint", _MAX_STATE_BYTES)

    def _save_replay(self, scale: int, replay: Replay, steps: int) -> list[dict[str, Any]]:
        """Write what is new, and return all the pieces that make up `replay`, oldest first."""
        oldest = np.maximum(replay.count - replay.length, 0)
        pieces = [
            piece
            for piece in self._pieces
            if piece["scale"] == scale and piece["lasting"] and (piece["last"] > oldest).any()
        ]
        unsaved = np.maximum(pieces[-1]["last"], oldest) if pieces else oldest
        lasting = [name for name in replay.columns if name != CHANGING]
        for names, start in ((lasting, unsaved), ([CHANGING], oldest)):
            step_bytes = sum(replay.columns[name][:, 0].nbytes for name in names)
            if not step_bytes:  # Without a world model, actions have no state.
                continue
            stride = max(1, PIECE_BYTES // step_bytes)
            for offset in range(0, (replay.count - start).max(), stride):
                first, last = (np.minimum(start + offset + n, replay.count) for n in (0, stride))
                piece = {
                    "file": f"replay-{steps}-{scale}-{len(pieces)}.zip",
                    "scale": scale,
                    "lasting": names is lasting,
                    "first": first.tolist(),
                    "last": last.tolist(),
                }
                spots = _spots(piece, replay)
                columns = {name: torch.from_numpy(replay.columns[name][spots]) for name in names}
                write_archive(self.folder / piece["file"], "replay", {"piece": piece}, columns)
                pieces.append(piece)
        return pieces


def _load_piece(file: Path, piece: dict[str, Any], replay: Replay) -> None:
    header, columns = read_archive(file, "replay", MAX_BYTES)
    if header["piece"] != piece:
        raise ValueError("it belongs to another checkpoint")
    spots = _spots(piece, replay)
    for name, values in columns.items():
        replay.columns[name][spots] = values.numpy()


def _spots(piece: dict[str, Any], replay: Replay) -> tuple[np.ndarray, np.ndarray]:
    """Where a piece's steps lie in replay's columns."""
    first, lengths = np.array(piece["first"]), np.subtract(piece["last"], piece["first"])
    if lengths.max() > replay.length:
        raise ValueError("it is longer than replay")
    env, offset = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
    return env, (first[env] + offset) % replay.length


def _env(model: Forecaster) -> SB3VecEnv:
    assert isinstance(model.env, SB3VecEnv)
    return model.env


def _section(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, np.ndarray]:
    return {k.removeprefix(prefix): v.numpy() for k, v in tensors.items() if k.startswith(prefix)}
