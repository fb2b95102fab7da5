"""Snapshots for environments that have none: an episode's seed, and the actions taken since."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np


class NotRepeatableError(Exception):
    """The same seed and actions led somewhere else."""


class Journal(gym.Wrapper[Any, Any, Any, Any]):
    """Gives every episode a seed of its own, and writes its actions down."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._seed = 0
        self._actions = bytearray()
        self._observation: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        following = int(np.random.SeedSequence(self._seed).generate_state(1)[0])
        self._seed = following if seed is None else seed
        self._actions.clear()
        self._observation, info = self.env.reset(seed=self._seed, options=options)
        return self._observation, info

    def step(self, action: Any) -> Any:
        self._actions += np.asarray(action, self.action_space.dtype).tobytes()
        result = self.env.step(action)
        self._observation = result[0]
        return result

    def snapshot(self) -> tuple[np.ndarray, np.ndarray]:
        """The seed with a checksum of the last observation, and the actions [T, ...]."""
        actions = np.frombuffer(self._actions.copy(), self.action_space.dtype)
        shape = self.action_space.shape or ()
        return np.array([self._seed, self._checksum()]), actions.reshape(-1, *shape)

    def restore(self, marks: np.ndarray, actions: np.ndarray) -> None:
        seed, checksum = marks.tolist()
        self.reset(seed=seed)
        if any(any(self.step(action)[2:4]) for action in actions) or self._checksum() != checksum:
            raise NotRepeatableError("The environment does not repeat an episode from its seed.")

    def _checksum(self) -> int:
        flat = gym.spaces.flatten(self.observation_space, self._observation)
        return zlib.crc32(np.asarray(flat).tobytes())


class RewindingVectorEnv(gym.vector.SyncVectorEnv):
    """For `SB3VecEnv`, which resets a row at once, so that no ended episode is ever saved."""

    def __init__(self, make: Callable[[], gym.Env[Any, Any]], count: int) -> None:
        super().__init__([lambda: Journal(make())] * count)

    def snapshot(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for row, (marks, actions) in enumerate(self.call("snapshot")):
            arrays |= {f"{row}/marks": marks, f"{row}/actions": actions}
        return arrays

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        self.reset()
        for row, env in enumerate(self.envs):
            env.get_wrapper_attr("restore")(snapshot[f"{row}/marks"], snapshot[f"{row}/actions"])
