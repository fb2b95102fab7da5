"""The memory and disk that a run will need, known before its first step."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from forecaster_agent.algorithm import Forecaster
from forecaster_agent.experiments.checkpoint import CHANGING, PIECE_BYTES
from forecaster_agent.training.trainer import replay_plan

_COPIES_IN_MEMORY = 18
"""Of the weights: working, exact, frozen, gradient and two moments, and the same for their
average and while saving."""
_COPIES_ON_DISK = 11
"""Agent, two copies and two moments, for the old and the new checkpoint, and the final agent."""


class Footprint(NamedTuple):
    """Peaks in bytes. Memory counts replay and networks, not libraries or an update's batch."""

    memory: int
    disk: int

    def __str__(self) -> str:
        return (
            f"up to {size_text(self.memory)} of memory for replay and networks, "
            f"and {size_text(self.disk)} of disk"
        )

    def check(self, folder: Path) -> None:
        """Refuse a run that cannot fit. What `folder` holds already counts towards its need."""
        used = sum(file.stat().st_size for file in folder.glob("checkpoint/*"))
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        limits = psutil.virtual_memory().total, shutil.disk_usage(existing).free + used
        for name, need, limit in zip(self._fields, self, limits, strict=True):
            if need > limit:
                raise ValueError(
                    f"This run needs {size_text(need)} of {name} and there is {size_text(limit)}: "
                    "lower replay_size."
                )


def project(model: Forecaster, steps: int) -> Footprint:
    """An episode's end adds a step to replay, so very short episodes fill it sooner than this."""
    replay = rewritten = 0
    plan = replay_plan(model.agent, model.n_envs)
    for (length, sizes), period in zip(plan, model.actor.periods, strict=False):
        stored = min(length * model.n_envs, steps // period)
        shape, kind = sizes.columns()[CHANGING]
        replay += stored * sizes.bytes()
        # A save writes before it deletes: the changing column, and what has left a full ring.
        displaced = min(stored, steps // period - stored)
        rewritten += stored * shape[0] * np.dtype(kind).itemsize + displaced * sizes.bytes()
    weights = sum(weight.nbytes for weight in model.agent.weights().values())
    return Footprint(
        memory=replay + _COPIES_IN_MEMORY * weights + 3 * PIECE_BYTES,
        disk=replay + rewritten + _COPIES_ON_DISK * weights,
    )


def size_text(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count // 2**20 + 1} MiB"
