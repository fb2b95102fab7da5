"""Any Gymnasium `VectorEnv` as a Stable-Baselines3 `VecEnv`, without splitting its batch."""

import time
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

_SNAPSHOT_PREFIX = "sb3_"


class SB3VecEnv(VecEnv):
    """Lets SB3's algorithms step a natively batched environment.

    A row that ends is reset in the same step, and its info holds `terminal_observation` and
    `Monitor`'s `episode`. The exception is a next-step env that cannot reset single rows, such
    as Gymnasium's own batched CartPole. Its row returns the last observation with `done`; the
    step after is really its reset, ignores the action and has `info["restarted"] = True`.
    An env other than `SyncVectorEnv` and `AsyncVectorEnv` declares that it can reset single
    rows with the attribute `supports_reset_mask = True`.
    """

    def __init__(self, vector_env: VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(vector_env, VectorEnv):
            raise TypeError(
                f"SB3VecEnv wraps what gym.make_vec returns, got {type(vector_env).__name__}"
            )
        self.vector_env = vector_env
        core = vector_env.unwrapped
        self._has_sub_envs = isinstance(core, SyncVectorEnv | AsyncVectorEnv)
        # The attribute comes first: Sync and Async envs share `metadata` with their env's class.
        declared = vector_env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(core, "autoreset_mode", declared))
        self._resets_rows = (
            self._has_sub_envs
            or self._mode == AutoresetMode.DISABLED
            or getattr(core, "supports_reset_mask", False)
        )
        num_envs = vector_env.num_envs
        self._returns = np.zeros(num_envs)
        self._lengths = np.zeros(num_envs, np.int64)
        self._restarting = np.zeros(num_envs, bool)
        self._start_time = time.monotonic()
        self._actions = np.zeros(0)
        super().__init__(
            num_envs, vector_env.single_observation_space, vector_env.single_action_space
        )
        if "render_fps" in vector_env.metadata:
            self.metadata["render_fps"] = vector_env.metadata["render_fps"]

    def reset(self) -> VecEnvObs:
        # `seed()` numbers the rows upwards from one seed, as Gymnasium does.
        options = self._options[0]
        if any(not data_equivalence(o, options) for o in self._options[1:]):
            raise ValueError("a VectorEnv takes the same reset options for all its environments")
        observations, infos = self.vector_env.reset(seed=self._seeds[0], options=options or None)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _split_infos(infos, self.num_envs)
        self._returns[:], self._lengths[:], self._restarting[:] = 0.0, 0, False
        return self._owned(observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, batch = self.vector_env.step(self._actions)
        dones = np.logical_or(terminated, truncated)
        timeouts = np.logical_and(truncated, np.logical_not(terminated))
        rewards = np.array(rewards)
        infos = _split_infos({**batch, "TimeLimit.truncated": timeouts}, self.num_envs)
        observations = self._owned(observations)

        self._returns += rewards
        self._lengths += 1
        for row in self._restarting.nonzero()[0]:
            infos[row]["restarted"] = True
            self._returns[row], self._lengths[row], self._restarting[row] = 0.0, 0, False
        if np.count_nonzero(dones):
            observations = self._end_episodes(dones, observations, infos)
        return observations, rewards.astype(np.float32), dones, infos

    def _end_episodes(
        self, dones: np.ndarray, observations: Any, infos: list[dict[str, Any]]
    ) -> Any:
        """Complete the infos of the rows that ended, and return the observations to act on."""
        rows = np.flatnonzero(dones).tolist()
        for row in rows:
            info = infos[row]
            if self._mode == AutoresetMode.SAME_STEP:
                # Beside the final entries, this info describes the new episode.
                self.reset_infos[row] = info
                outer = {k: info.pop(k) for k in ("TimeLimit.truncated", "episode") if k in info}
                last_observation = info.pop("final_obs")
                info = infos[row] = info.pop("final_info", {}) | outer
            else:
                last_observation = _copy_row(observations, row)
            info["terminal_observation"] = last_observation
            seconds = round(time.monotonic() - self._start_time, 6)
            sums = {"r": self._returns.item(row), "l": self._lengths.item(row), "t": seconds}
            info.setdefault("episode", sums)
        self._returns[rows], self._lengths[rows] = 0.0, 0

        if self._mode == AutoresetMode.SAME_STEP:
            return observations
        if not self._resets_rows:
            self._restarting[rows] = True
            return observations
        fresh, batch = self.vector_env.reset(options={"reset_mask": dones.copy()})
        reset_infos = _split_infos(batch, self.num_envs)
        for row in rows:
            self.reset_infos[row] = reset_infos[row]
        return self._owned(fresh)

    def _owned(self, observations: Any) -> Any:
        """SB3 keeps observations across steps, so it cannot be given a reused buffer."""
        reused = not getattr(self.vector_env.unwrapped, "copy", True)
        return deepcopy(observations) if reused else observations

    def snapshot(self) -> dict[str, np.ndarray]:
        """The env's own snapshot and the running episode sums.

        Raises:
            AttributeError: if the env has no `snapshot`; `can_snapshot` tells beforehand.
        """
        sums = {name: array.copy() for name, array in self._sums().items()}
        return self._core().snapshot() | sums

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Go back to a `snapshot`, in place of a reset."""
        sums = self._sums()
        if missing := sums.keys() - snapshot.keys():
            raise ValueError(f"not a snapshot of an SB3VecEnv: it lacks {sorted(missing)}")
        self._core().restore({name: snapshot[name] for name in snapshot if name not in sums})
        for name, array in sums.items():
            array[...] = snapshot[name]
        self._reset_seeds()

    @property
    def can_snapshot(self) -> bool:
        """Whether the env underneath has `snapshot` and `restore`."""
        core = self._core()
        return getattr(core, "can_snapshot", hasattr(core, "snapshot") and hasattr(core, "restore"))

    def _sums(self) -> dict[str, np.ndarray]:
        sums = {"returns": self._returns, "lengths": self._lengths, "restarting": self._restarting}
        return {_SNAPSHOT_PREFIX + name: array for name, array in sums.items()}

    def _core(self) -> Any:
        return self.vector_env.unwrapped

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        frames: Any = self.vector_env.render()
        return [None] * self.num_envs if frames is None else list(frames)

    def has_attr(self, attr_name: str) -> bool:
        if self._has_sub_envs:  # asking an async env for what it lacks would end its workers
            return all(self._core().call("has_wrapper_attr", attr_name))
        return super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each sub-environment's attribute, or a batched env's own, once for each row."""
        if not self._has_sub_envs:
            values = [getattr(self._core(), attr_name)] * self.num_envs
        elif not self.has_attr(attr_name):
            raise AttributeError(f"the environments have no attribute {attr_name!r}")
        else:
            values = self._core().call("get_wrapper_attr", attr_name)
        return [values[row] for row in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if (envs := self._local_envs(indices)) is not None:
            for env in envs:
                env.set_wrapper_attr(attr_name, value)
        elif self._has_sub_envs:
            self._core().set_attr(attr_name, [value] * self.num_envs)
        else:
            setattr(self._core(), attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call each sub-environment's method, or a batched env's own once for all rows."""
        if (envs := self._local_envs(indices)) is not None:
            return [env.get_wrapper_attr(method_name)(*args, **kwargs) for env in envs]
        if self._has_sub_envs:
            results = self._core().call(method_name, *args, **kwargs)
        else:
            results = [getattr(self._core(), method_name)(*args, **kwargs)] * self.num_envs
        return [results[row] for row in self._get_indices(indices)]

    def _local_envs(self, indices: VecEnvIndices) -> list[gym.Env[Any, Any]] | None:
        """The chosen sub-environments, or None if all rows can only be addressed together."""
        rows = list(self._get_indices(indices))
        core = self.vector_env.unwrapped
        if isinstance(core, SyncVectorEnv):
            return [core.envs[row] for row in rows]
        if set(rows) != set(range(self.num_envs)):
            raise ValueError(f"{type(core).__name__} cannot address single rows; drop `indices`")
        return None

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """True for `Monitor`, whose work is done here. Others are seen in a `SyncVectorEnv`."""
        core = self.vector_env.unwrapped
        return [
            wrapper_class is Monitor
            or (isinstance(core, SyncVectorEnv) and is_wrapped(core.envs[row], wrapper_class))
            for row in self._get_indices(indices)
        ]


def _split_infos(batch: Mapping[str, Any], num_envs: int) -> list[dict[str, Any]]:
    """Gymnasium's dict of arrays and `_key` masks as one dict for each row."""
    infos: list[dict[str, Any]] = [{} for _ in range(num_envs)]
    for key, values in batch.items():
        if isinstance(key, str) and key.startswith("_") and key[1:] in batch:
            continue
        if isinstance(values, Mapping):
            values = _split_infos(values, num_envs)
        elif np.shape(values)[:1] != (num_envs,):  # about the whole batch
            values = [values] * num_envs
        elif isinstance(values, np.ndarray) and values.ndim == 1:
            values = values.tolist()
        mask = batch.get(f"_{key}")
        if mask is None or np.count_nonzero(mask) == num_envs:
            for info, value in zip(infos, values, strict=False):
                info[key] = value
        else:
            for row in np.flatnonzero(mask):
                infos[row][key] = values[row]
    return infos


def _copy_row(observations: Any, row: int) -> Any:
    if isinstance(observations, Mapping):
        return {key: _copy_row(value, row) for key, value in observations.items()}
    if isinstance(observations, tuple):
        return tuple(_copy_row(value, row) for value in observations)
    return observations[row].copy()
