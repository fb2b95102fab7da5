"""A task as a Gymnasium `VectorEnv`: time limits, autoresets and partial resets."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from forecaster_envs import checks
from forecaster_envs.snapshots import load_task, save_task
from forecaster_envs.task import Arrays, Task


class TaskVectorEnv(VectorEnv[Arrays, np.ndarray, np.ndarray]):
    """Gives what `SyncVectorEnv` would over single environments, in one batch."""

    supports_reset_mask = True

    def __init__(
        self,
        task: Task,
        max_episode_steps: int | None,
        autoreset_mode: AutoresetMode | str,
        render_mode: str | None,
    ) -> None:
        checks.one_of("render_mode", render_mode, (None, "rgb_array"))
        self.task = task
        self.num_envs = task.num_envs
        self.render_mode = render_mode
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = task.observation_space
        self.single_action_space = task.action_space
        self.observation_space = batch_space(task.observation_space, self.num_envs)
        self.action_space = batch_space(task.action_space, self.num_envs)

        self._step_limit = np.iinfo(np.int64).max
        if max_episode_steps not in (None, -1):  # -1 is gym.make's word for no limit
            self._step_limit = checks.whole_number("max_episode_steps", max_episode_steps)
        self._started = False
        self._ended = np.zeros(self.num_envs, bool)  # these rows await their reset
        self._skipped = np.zeros(self.num_envs, bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Arrays, dict[str, Any]]:
        """Reset all rows, or those in `options["reset_mask"]`. Row i gets `seed + i`."""
        options = dict(options or {})
        mask = options.pop("reset_mask", np.ones(self.num_envs, bool))
        mask = checks.row_mask("reset_mask", mask, self.num_envs)
        if not mask.all():
            self._require_episodes()
        start_options = self.task.check_options(options)

        rows = np.flatnonzero(mask)
        if seed is not None:
            self._seed(rows.tolist(), seed)
        self.task.start(rows, start_options)
        self._started = True
        self._ended[rows] = self._skipped[rows] = False
        return self.task.observe(self.task.all_rows), _masked(self.task.infos(), mask)

    def step(
        self, actions: np.ndarray
    ) -> tuple[Arrays, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        self._require_episodes()
        task, restarting = self.task, self._ended.copy()
        actions = task.check_actions(actions, (self.num_envs,))
        if not np.count_nonzero(restarting):
            rewards, terminations = task.advance(task.all_rows, actions)
        elif self.autoreset_mode == AutoresetMode.DISABLED:
            raise gym.error.ResetNeeded(
                f"environments {np.flatnonzero(restarting).tolist()} have ended and autoreset is "
                'disabled; call reset(options={"reset_mask": mask}) first'
            )
        else:
            rewards, terminations = task.advance(np.flatnonzero(~restarting), actions)
            task.start(np.flatnonzero(restarting), {})
            rewards[restarting], terminations[restarting] = 0.0, False
        truncations = task.steps >= self._step_limit
        ended = terminations | truncations

        final: dict[str, Any] = {}
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._ended[:] = ended
        elif np.count_nonzero(ended):
            final = self._final_infos(ended)
            task.start(np.flatnonzero(ended), {})

        observations = task.observe((~self._skipped | ended | restarting).nonzero()[0])
        self._skipped[:] = False
        infos = _masked(task.infos(), np.ones(self.num_envs, bool)) | final
        return observations, rewards, terminations, truncations, infos

    def skip_next_frames(self, mask: np.ndarray) -> None:
        """Leave these rows' images as zeros in the next step, unless it ends or starts them."""
        self._skipped[:] = checks.row_mask("mask", mask, self.num_envs)

    def render(self) -> Any:
        """One picture for each environment."""
        if self.render_mode is None:
            gym.logger.warn('render() needs render_mode="rgb_array" in gym.make_vec')
            return None
        self._require_episodes()
        return tuple(self.task.render(row) for row in range(self.num_envs))

    def snapshot(self) -> Arrays:
        """Everything needed to continue these episodes and the later ones exactly."""
        self._require_episodes()
        return save_task(self.task, ended=self._ended, skipped=self._skipped)

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Go back to a `snapshot`. No reset is needed first."""
        load_task(self.task, snapshot, ended=self._ended, skipped=self._skipped)
        self._started = True

    def close_extras(self, **kwargs: Any) -> None:
        self.task.close()

    def _seed(self, rows: list[int], seed: int | np.integer | Sequence[int | None]) -> None:
        if isinstance(seed, int | np.integer):
            seed = range(int(seed), int(seed) + self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"got {len(seed)} seeds for {self.num_envs} environments")
        seeded = {row: seeding.np_random(seed[row]) for row in rows if seed[row] is not None}
        for row, (generator, _) in seeded.items():
            self.task.generators[row] = generator
        if 0 in seeded:
            self._np_random, self._np_random_seed = seeded[0]

    def _final_infos(self, ended: np.ndarray) -> dict[str, Any]:
        rows = np.flatnonzero(ended)
        observations = self.task.observe(rows)
        final_obs = np.full(self.num_envs, None, object)
        for row in rows:
            final_obs[row] = {key: batch[row].copy() for key, batch in observations.items()}
        final_info = _masked(self.task.infos(), ended)
        return _masked({"final_obs": final_obs, "final_info": final_info}, ended)

    def _require_episodes(self) -> None:
        if not self._started:
            raise gym.error.ResetNeeded("reset all environments first")


def _masked(infos: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """Add Gymnasium's `_key` entries, which say in which rows each `key` is present."""
    return infos | {f"_{key}": mask.copy() for key in infos}
