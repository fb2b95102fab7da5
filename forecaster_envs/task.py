"""The batched core behind both faces of an environment, `TaskEnv` and `TaskVectorEnv`."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

Arrays = dict[str, np.ndarray]


class Task(ABC):
    """The rules of `num_envs` independent episodes, without time limits or autoresets.

    `rows` are always sorted int64 indices of environments. Whatever a method returns is new
    memory, except for `state`.
    """

    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]

    def __init__(self, num_envs: int) -> None:
        self.num_envs = num_envs
        self.all_rows = np.arange(num_envs)
        self.steps = np.zeros(num_envs, np.int64)
        # One generator a row, so that an episode does not depend on the size of its batch.
        self.generators = [np.random.default_rng() for _ in range(num_envs)]

    @abstractmethod
    def check_actions(self, actions: Any, batch_shape: tuple[int, ...]) -> np.ndarray:
        """`actions` as [num_envs, ...], or a ValueError. `batch_shape` is () for a single env."""

    def check_options(self, options: dict[str, Any]) -> Arrays:
        """The options of a reset as `start` takes them, or a ValueError."""
        if options:
            raise ValueError(f"unknown reset options: {', '.join(map(repr, options))}")
        return {}

    @abstractmethod
    def start(self, rows: np.ndarray, options: Arrays) -> None:
        """Begin new episodes in `rows`, and zero their `steps`."""

    @abstractmethod
    def advance(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step `rows` and count it in `steps`. Returns rewards and terminations, both [N]."""

    @abstractmethod
    def observe(self, rows: np.ndarray) -> Arrays:
        """Observations [N, ...]. Images outside `rows` are zeros."""

    @abstractmethod
    def infos(self) -> Arrays:
        """Infos [N, ...]."""

    def info(self, row: int) -> dict[str, Any]:
        """One environment's info, with Python's own scalars."""
        infos = self.infos().items()
        return {key: batch.item(row) if batch.ndim == 1 else batch[row] for key, batch in infos}

    @abstractmethod
    def render(self, row: int) -> np.ndarray:
        """One environment's picture for people."""

    @abstractmethod
    def state(self) -> Arrays:
        """The live arrays that, with `steps` and `generators`, decide all that follows."""

    @abstractmethod
    def identity(self) -> str:
        """Text that is equal for two tasks only if one can continue the other's episodes."""

    def close(self) -> None:  # noqa: B027 (most tasks hold nothing to release)
        """Release threads and rendering contexts."""
