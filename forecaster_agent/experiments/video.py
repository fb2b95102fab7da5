"""Videos of an agent that show its plan."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from forecaster_agent.algorithm import Forecaster
from forecaster_agent.environments import make_env
from forecaster_agent.experiments.dashboard import WIDTH, WORLD, Dashboard
from forecaster_agent.experiments.plan_view import as_picture, view_plan
from forecaster_agent.experiments.video_file import SUFFIXES, write_video
from forecaster_agent.hierarchy.policy import ACTION, GOAL
from forecaster_envs import checks
from forecaster_envs.ant_maze import AntMazeEnv

_MOST_FPS = 30
_GIF_WIDTH, _WIDTHS = 800, (160, 3840)
_MAZE_SPEED = 2


def record_video(
    model: Forecaster,
    env: gym.Env[Any, Any] | str,
    path: str | os.PathLike[str],
    *,
    episodes: int = 1,
    seed: int = 0,
    deterministic: bool = True,
    steps: int | None = None,
    speed: float | None = None,
    width: int | None = None,
) -> Path:
    """Play whole episodes and write them to an `.mp4` or a `.gif`, which is returned.

    A maze's episode is shown until the goal is reached, since nothing follows.

    Args:
        env: an id or a single environment. All but mazes need `render_mode="rgb_array"`.
        seed: episode i starts from `reset(seed=seed + i)`.
        steps: the most that is shown of each episode.
        speed: times real time. By default 2 in a maze, else 1.
        width: of the frames in pixels. By default 1280, or 800 for a GIF.
    """
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"A video's name must end in {' or '.join(SUFFIXES)}, not {path.name!r}.")
    checks.whole_number("episodes", episodes)
    if steps is not None:
        checks.whole_number("steps", steps)
    if speed is not None and not 0.1 <= speed <= 1000:
        raise ValueError(f"speed must be from 0.1 to 1000, not {speed!r}.")
    if width is None:
        width = _GIF_WIDTH if path.suffix.lower() == ".gif" else WIDTH
    with contextlib.ExitStack() as stack:
        if isinstance(env, str):
            env = stack.enter_context(make_env(env, render_mode="rgb_array"))
        film = _Film(model, env, speed, checks.whole_number("width", width, *_WIDTHS))
        played = (film.play(seed + n, deterministic, steps) for n in range(episodes))
        write_video(path, itertools.chain.from_iterable(played), film.fps)
    return path


class _Film:
    def __init__(
        self, model: Forecaster, env: gym.Env[Any, Any], speed: float | None, width: int
    ) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(f"Pass an id or what gym.make returns, not a {type(env).__name__}.")
        self.model, self.env = model, env
        self.maze = env.unwrapped if isinstance(env.unwrapped, AntMazeEnv) else None
        if not self.maze and env.render_mode != "rgb_array":
            raise ValueError('To record this environment, make it with render_mode="rgb_array".')
        model.check_spaces(env)
        self.speed = speed or (_MAZE_SPEED if self.maze else 1)
        self.steps_per_second = env.metadata.get("render_fps") or _MOST_FPS
        self.stride = math.ceil(self.speed * self.steps_per_second / _MOST_FPS)
        self.fps = self.speed * self.steps_per_second / self.stride
        name = type(model).__name__
        title = f"{name} in {env.spec.id}" if env.spec else name
        ahead = model.config.search_depth * model.actor.periods[GOAL]
        self.dashboard = Dashboard(title, self._duration(ahead), bool(self.maze), width)

    def play(self, seed: int, deterministic: bool, limit: int | None) -> Iterator[np.ndarray]:
        """The frames of one episode. The last stays for a second."""
        model, state, earned = self.model, None, 0.0
        observation, info = self.env.reset(seed=seed)
        view, decision, step, over = None, None, 0, False
        while not over:
            action, state, thought = model.think(observation, state, None, deterministic)
            if thought.sights and (channels := model.agent.shapes.channels):
                side, image = model.config.image_size, thought.sights[ACTION].image[0]
                view = as_picture(image[: channels * side**2], side)
            if len(thought.sights) > GOAL:
                decision = torch.tensor(state.goal[0], device=model.device), thought.plan
            if step % self.stride == 0:
                if decision:
                    self.dashboard.show_plan(view_plan(model.agent, *decision))
                    decision = None
                yield self._frame(view, step, earned, info)
            observation, reward, terminated, truncated, info = self.env.step(action)
            step, earned = step + 1, earned + float(reward)
            over = terminated or truncated or step == limit
            over = over or bool(self.maze and info.get("is_success"))
        yield from [self._frame(view, step, earned, info)] * math.ceil(self.fps)

    def _frame(
        self, view: np.ndarray | None, step: int, earned: float, info: dict[str, Any]
    ) -> np.ndarray:
        status = [self._duration(step)] + [f"{self.speed:g}x speed"] * (self.speed != 1)
        if self.maze:
            side = round(WORLD * self.dashboard.scale)
            world = self.maze.render_view("overhead", side, side)
            away = f"{info['distance_to_goal']:.1f} m to the goal"
            status.insert(0, "goal reached" if info["is_success"] else away)
        else:
            world = np.asarray(self.env.render())
            status.insert(0, f"return {earned:.4g}")
        return self.dashboard.frame(world, view, "   |   ".join(status))

    def _duration(self, steps: int) -> str:
        return f"{steps / self.steps_per_second:.1f} s" if self.maze else f"{steps} steps"
