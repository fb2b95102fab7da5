"""Replay: one ring of steps per environment, each step with the model's state at that point."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecaster_agent.experience import Batch

_CANDIDATES = 256
_REMEMBERED_PAYOFFS = 1024


class Spots(NamedTuple):
    """Addresses of steps; the two arrays broadcast against each other."""

    env: np.ndarray
    time: np.ndarray
    """Counted from the environment's first step ever, so it never wraps."""


class Sizes(NamedTuple):
    """Lengths of the flat arrays in one step."""

    image: int
    vector: int
    action: int
    goal: int
    state: int

    def columns(self) -> dict[str, tuple[tuple[int, ...], type]]:
        return {
            "image": ((self.image,), np.uint8),
            "vector": ((self.vector,), np.float32),
            "action": ((self.action,), np.float32),
            "goal": ((self.goal,), np.float16),
            "reward": ((), np.float32),
            "age": ((), np.int32),
            "terminal": ((), np.bool_),
            "state": ((self.state,), np.float16),
        }

    def bytes(self) -> int:
        columns = self.columns().values()
        return sum(math.prod(shape) * np.dtype(kind).itemsize for shape, kind in columns)


class Replay:
    """Episodes follow each other in a ring; `age` is 0 where one starts.

    Step i of environment e is `columns[name][e, i % length]`. Only the `state` column changes
    after it is written. Memory is taken as it fills.
    """

    def __init__(self, envs: int, length: int, sizes: Sizes, device: torch.device) -> None:
        self.length, self.sizes, self.device = length, sizes, device
        self.columns: dict[str, np.ndarray] = {
            name: np.zeros((envs, length, *shape), kind)
            for name, (shape, kind) in sizes.columns().items()
        }
        self.count = np.zeros(envs, np.int64)
        """Steps ever added, per environment."""
        self.payoffs = np.zeros((0, 2), np.int64)
        """Environment and index of the latest steps with a reward after one without."""

    def add(self, envs: np.ndarray, step: dict[str, np.ndarray]) -> None:
        """Append one step to each of `envs`."""
        index = self.count[envs]
        before = self.columns["reward"][envs, (index - 1) % self.length]
        if (paid := (step["reward"] > 0) & (before == 0)).any():
            new = np.stack([envs[paid], index[paid]], 1)
            self.payoffs = np.concatenate([self.payoffs, new])[-_REMEMBERED_PAYOFFS:]
        for name, column in self.columns.items():
            column[envs, index % self.length] = step[name]
        self.count[envs] += 1

    def holds(self, steps: int) -> bool:
        """Whether every environment has a sequence that long, and the step before it."""
        return bool(self.count.min() > steps)

    def uniform(self, count: int, steps: int, rng: np.random.Generator) -> Spots:
        """Starts of sequences, evenly over all that is stored."""
        return self._spread(rng.random(count), steps, rng)

    def recent(self, count: int, steps: int, rng: np.random.Generator) -> Spots:
        """Starts of sequences, with a chance that grows evenly from the oldest to the newest."""
        return self._spread(np.sqrt(rng.random(count)), steps, rng)

    def favoured(
        self,
        count: int,
        steps: int,
        rng: np.random.Generator,
        interest: Callable[[Batch], Tensor] | None,
        enough: int = 1,
    ) -> Spots:
        """Starts of sequences: an eighth each the newest, on the way to payoffs and around them,
        and the rest around steps drawn in proportion to `interest` and to how recent they are.

        Fewer than `enough` payoffs get that much less of their eighths.
        """
        share = count // 8
        env, index = self.recent(max(_CANDIDATES, count), 1, rng)
        picked = np.arange(count)
        if interest is not None:
            weight = interest(self.batch(Spots(env, index))).double().cpu().numpy() + 0.05
            picked = rng.choice(len(env), count, p=weight / weight.sum())
        env, index = env[picked], index[picked]
        index[:share] = self.count[env[:share]] - rng.integers(4 * steps, size=share)
        payoffs = self.payoffs[self.payoffs[:, 1] >= self._oldest(self.payoffs[:, 0])]
        if len(payoffs):
            paid = math.ceil(share * min(1, len(payoffs) / enough))
            both = slice(share, share + 2 * paid)
            env[both], index[both] = rng.choice(payoffs, 2 * paid).T
            index[share : share + paid] -= rng.integers(3 * steps, size=paid)
        index = index - rng.integers(steps, size=count)
        return Spots(env, index.clip(self._oldest(env) + 1, self.count[env] - steps))

    def column(self, name: str, spots: Spots) -> Tensor:
        return self._gather(name, self._rows(spots))

    def batch(self, spots: Spots) -> Batch:
        rows = self._rows(spots)
        return Batch(*(self._gather(name, rows) for name in Batch._fields))

    def remember_states(self, spots: Spots, states: Tensor) -> None:
        """Keep fresher states, for later sequences to start from."""
        self.columns["state"][spots.env, spots.time % self.length] = states.half().cpu().numpy()

    def _rows(self, spots: Spots) -> np.ndarray:
        return np.asarray(spots.env * self.length + spots.time % self.length)

    def _gather(self, name: str, rows: np.ndarray) -> Tensor:
        column = self.columns[name]
        values = column.reshape(len(column) * self.length, *column.shape[2:]).take(rows, 0)
        tensor = torch.as_tensor(values, device=self.device)
        return tensor.float() if values.dtype == np.float16 else tensor

    def _oldest(self, env: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(self.count[env] - self.length, 0))

    def _spread(self, share: np.ndarray, steps: int, rng: np.random.Generator) -> Spots:
        env = rng.integers(len(self.count), size=len(share))
        first, last = self._oldest(env) + 1, self.count[env] - steps
        return Spots(env, first + (share * (last - first + 1)).astype(np.int64))


def sequences(starts: Spots, steps: int) -> Spots:
    """The spots [steps, B] of the sequences that begin at `starts` [B]."""
    return Spots(starts.env, starts.time + np.arange(steps)[:, None])


def same_episode(age: Tensor) -> Tensor:
    """For ages [T + 1, ...], which of the T later steps are in the first one's episode."""
    return (age[1:] == 0).cumsum(0) == 0
