"""Whatever a user passes as an environment, as one SB3 VecEnv."""

from typing import Any

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, is_vecenv_wrapped

import forecaster_envs
from forecaster_agent.lazy_frames import LazyFrames
from forecaster_agent.presets import Traits
from forecaster_agent.spaces import ObservationReader
from forecaster_agent.vec_env import SB3VecEnv
from forecaster_envs.headless import prepare_dm_control

AnyEnv = str | gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any] | VecEnv


def make_env(env_id: str, **options: Any) -> gym.Env[Any, Any]:
    """`gym.make`, which also knows dm_control's ids if shimmy is installed."""
    _register(env_id)
    return gym.make(env_id, **options)


def make_vec_env(env_id: str, count: int, **options: Any) -> SB3VecEnv:
    """`count` copies: natively batched for this package's ids, else stepped in turn."""
    _register(env_id)
    if _is_ours(env_id):
        if "Maze" in env_id:
            options.setdefault("num_threads", 1)  # Learning keeps the other cores busy.
        return SB3VecEnv(gym.make_vec(env_id, count, **options))
    return SB3VecEnv(gym.make_vec(env_id, count, vectorization_mode="sync", **options))


def as_vec_env(env: AnyEnv, count: int) -> VecEnv:
    """`count` is used for an id only. The result reports each episode as `Monitor` does."""
    if isinstance(env, str):
        return make_vec_env(env, count)
    if isinstance(env, gym.Env):
        lazy = LazyFrames.suits(env)
        return SB3VecEnv(LazyFrames(env) if lazy else gym.vector.SyncVectorEnv([lambda: env]))
    if isinstance(env, gym.vector.VectorEnv):
        return SB3VecEnv(env)
    if isinstance(env, VecEnv):
        monitored = is_vecenv_wrapped(env, VecMonitor) or env.env_is_wrapped(Monitor)[0]
        return env if monitored else VecMonitor(env)
    raise TypeError(
        f"The environment is a {type(env).__name__}: pass an id, a Gymnasium Env or VectorEnv, "
        "or an SB3 VecEnv."
    )


def traits(env: VecEnv, use_images: bool) -> Traits:
    """From the spaces, and from three attributes where the environment has them."""
    reader = ObservationReader(env.observation_space, use_images)
    egocentric, seconds, cells = (
        env.get_attr(name, 0)[0] if env.has_attr(name) else None
        for name in ("egocentric", "dt", "image_cells")
    )
    return Traits(
        egocentric=egocentric is True,
        has_images=bool(reader.images),
        has_vectors=bool(reader.vectors),
        continuous=isinstance(env.action_space, gym.spaces.Box),
        step_seconds=float(seconds) if isinstance(seconds, float) else None,
        image_cells=cells if isinstance(cells, int) else None,
    )


def _is_ours(env_id: str) -> bool:
    spec = gym.registry.get(env_id.rpartition(":")[2])
    return spec is not None and str(spec.entry_point).startswith(forecaster_envs.__name__)


def _register(env_id: str) -> None:
    if env_id.startswith("dm_control/"):
        prepare_dm_control()
        import shimmy  # noqa: F401  (registers the ids)
