"""Spares Gymnasium's `AddRenderObservation` the frames that the agent does not look at."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np


class _Skipping(gym.Wrapper[Any, Any, Any, Any]):
    env: gym.wrappers.AddRenderObservation[Any, Any]
    skip = False

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.env.step(action)
        if self.skip and not (terminated or truncated):
            frame = np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        else:
            frame = self.env.observation(observation)
        self.skip = False
        return frame, reward, terminated, truncated, info


class LazyFrames(gym.vector.SyncVectorEnv):
    """One environment, with the `skip_next_frames` of this package's vector environments."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._skipping = _Skipping(env)
        super().__init__([lambda: self._skipping])

    @staticmethod
    def suits(env: gym.Env[Any, Any]) -> bool:
        """Only where the frame is the whole observation, and no later wrapper could read it."""
        whole = isinstance(env.observation_space, gym.spaces.Box)
        return whole and type(env) is gym.wrappers.AddRenderObservation

    def skip_next_frames(self, rows: np.ndarray) -> None:
        self._skipping.skip = bool(rows[0])
