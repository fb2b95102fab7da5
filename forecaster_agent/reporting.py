"""What a run tells its user. This is the only place that reads an environment's `info`."""

import os
import time
from typing import TYPE_CHECKING, Any

import numpy as np
from stable_baselines3.common import utils
from stable_baselines3.common.logger import KVWriter, Logger, make_output_format

if TYPE_CHECKING:
    from forecaster_agent.algorithm import Forecaster

_EPISODE_KEYS = {
    "r": "rollout/ep_rew_mean",
    "l": "rollout/ep_len_mean",
    "is_success": "rollout/success_rate",
    "cells_visited": "rollout/cells_visited",
    "upside_down_fraction": "rollout/upside_down",
}
_SHOWN = {
    "time/total_timesteps": "{:>10,} steps",
    "time/fps": "{:,.0f} steps/s",
    "time/minutes_left": "{:.1f} min left",
    "rollout/success_rate": "success {:.0%}",
    "rollout/ep_rew_mean": "return {:.5g}",
    "rollout/cells_visited": "cells visited {:.0f}",
    "rollout/upside_down": "upside down {:.0%}",
    "eval/mean_reward": "evaluation {:.5g}",
}


class ProgressLine(KVWriter):
    """Prints one line per log."""

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        shown = [text.format(key_values[key]) for key, text in _SHOWN.items() if key in key_values]
        print(" | ".join(shown), flush=True)

    def close(self) -> None:
        pass


def make_logger(model: Forecaster, name: str, new_run: bool) -> Logger:
    """As SB3's, but one line per log, and no folder unless TensorBoard's is asked for."""
    writers: list[KVWriter] = [ProgressLine()] if model.verbose == 1 else []
    folder = None
    if model.tensorboard_log is not None:
        run = max(1, utils.get_latest_run_id(model.tensorboard_log, name) + new_run)
        folder = os.path.join(model.tensorboard_log, f"{name}_{run}")
        writers.append(make_output_format("tensorboard", folder))
    if model.verbose > 1:
        writers.append(make_output_format("stdout", "."))
    return Logger(folder, writers)


def describe_choices(model: Forecaster) -> str:
    config, shapes = model.agent.config, model.agent.shapes
    search = f"search {config.search_branches} wide and {config.search_depth} deep"
    choices = [
        f"{model.n_envs} environment{'s' * (model.n_envs > 1)}",
        f"action repeat {config.action_repeat}",
        f"images at {config.image_size} x {config.image_size}" if shapes.channels else "no images",
        f"{config.goal_space} goals every {config.goal_duration} actions",
        f"{config.exploration} exploration",
        search if config.search else "no search",
        f"an update every {config.update_every} steps",
    ]
    return (
        f"{type(model).__name__} on {model.device} in {config.precision}, preset {model.preset}, "
        f"seed {model.seed}\n  {', '.join(choices)}"
    )


def note_episodes(model: Forecaster, infos: Any, dones: np.ndarray) -> None:
    """Keep the statistics of the episodes that just ended, as plain numbers."""
    assert model.ep_info_buffer is not None
    for row in np.flatnonzero(dones):
        facts = {**infos[row], **infos[row].get("episode", {})}
        model.ep_info_buffer.append(
            {key: float(facts[key]) for key in _EPISODE_KEYS if key in facts}
        )
        model._episode_num += 1


def record_progress(model: Forecaster) -> None:
    record = model.logger.record
    for name, value in model.prepare_trainer().metrics().items():
        record(name, value)
    for key, name in _EPISODE_KEYS.items():
        if values := [episode[key] for episode in model.ep_info_buffer or () if key in episode]:
            record(name, float(np.mean(values)))
    seconds = max((time.time_ns() - model.start_time) / 1e9, 1e-9)
    speed = max(model.num_timesteps - model._num_timesteps_at_start, 1) / seconds
    record("time/total_timesteps", model.num_timesteps, exclude="tensorboard")
    record("time/episodes", model._episode_num)
    record("time/updates", model._n_updates)
    record("time/fps", speed)
    record("time/time_elapsed", seconds)
    record("time/minutes_left", max(model._total_timesteps - model.num_timesteps, 0) / speed / 60)
