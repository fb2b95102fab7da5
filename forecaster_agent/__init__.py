"""Forecaster and Director: hierarchical world-model agents with Stable-Baselines3's interface."""

import importlib
from typing import TYPE_CHECKING, Any

import forecaster_envs  # noqa: F401  (registers the environments)

if TYPE_CHECKING:
    from forecaster_agent.algorithm import Director, Forecaster
    from forecaster_agent.config import Config
    from forecaster_agent.experiments.video import record_video
    from forecaster_agent.vec_env import SB3VecEnv

__all__ = ["Config", "Director", "Forecaster", "SB3VecEnv", "record_video"]

# Imported on first use, so that the command line answers without loading PyTorch.
_MODULES = {
    "Config": "config",
    "Director": "algorithm",
    "Forecaster": "algorithm",
    "SB3VecEnv": "vec_env",
    "record_video": "experiments.video",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
