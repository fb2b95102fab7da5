"""A task with one row, as a Gymnasium `Env`."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from forecaster_envs import checks
from forecaster_envs.snapshots import load_task, save_task
from forecaster_envs.task import Arrays, Task


class TaskEnv(gym.Env[Arrays, Any]):
    """One environment. `gym.make` adds the time limit."""

    def __init__(self, task: Task, render_mode: str | None) -> None:
        checks.one_of("render_mode", render_mode, (None, "rgb_array"))
        self.task = task
        self.render_mode = render_mode
        self.observation_space = task.observation_space
        self.action_space = task.action_space
        self._started = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        start_options = self.task.check_options(options or {})
        super().reset(seed=seed)
        self.task.generators[0] = self.np_random
        self.task.start(self.task.all_rows, start_options)
        self._started = True
        return self._observe(), self.task.info(0)

    def step(self, action: Any) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        self._require_episode()
        task = self.task
        rewards, terminations = task.advance(task.all_rows, task.check_actions(action, ()))
        return self._observe(), rewards.item(), terminations.item(), False, task.info(0)

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn('render() needs render_mode="rgb_array" in gym.make')
            return None
        self._require_episode()
        return self.task.render(0)

    def snapshot(self) -> Arrays:
        """Everything needed to continue this episode and the later ones exactly."""
        self._require_episode()
        return save_task(self.task)

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Go back to a `snapshot`. `forecaster_envs.restore` also rewinds a `TimeLimit`."""
        load_task(self.task, snapshot)
        self.np_random = self.task.generators[0]
        self._started = True

    def close(self) -> None:
        self.task.close()

    def _observe(self) -> Arrays:
        return {key: batch[0] for key, batch in self.task.observe(self.task.all_rows).items()}

    def _require_episode(self) -> None:
        if not self._started:
            raise gym.error.ResetNeeded("call reset() first")
