"""Egocentric Ant Maze (Hafner et al., 2022) as a Gymnasium `Env` and `VectorEnv`."""

from typing import Any

import numpy as np
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode

from forecaster_envs import checks
from forecaster_envs.cores import usable_cores
from forecaster_envs.layout import Layout, LayoutSource
from forecaster_envs.maze_task import MazeTask
from forecaster_envs.registration import MAZE_STEPS
from forecaster_envs.scene import CONTROL_HZ
from forecaster_envs.single_env import TaskEnv
from forecaster_envs.vector_env import TaskVectorEnv

_METADATA = {"render_modes": ["rgb_array"], "render_fps": CONTROL_HZ}
_ENVS_PER_THREAD = 4  # by default; with fewer, waking a thread costs more than it saves


class AntMazeEnv(TaskEnv, EzPickle):
    """A four-legged robot looks for a goal in a maze, through a camera on its torso.

    Action: 8 motor torques in [-1, 1]; larger ones are clipped.
    Observation: `image` (64, 64, 3) uint8 and `proprio` (153,) float32.
    Reward: 0 until the ant touches the goal, then 1 on that step and every later one.
    Info: `is_success`, `position`, `distance_to_goal`, `cells_visited`, `upside_down` and
    `upside_down_fraction`.
    Reset options: `qpos` (15,) and `qvel` (14,), to start from a given state.

    Args:
        layout: the maze as text, or the `Path` of its file.
        obs_type: "pixels", or "state" for `proprio` alone.
        image_size: the side of `image` in pixels.
        terminate_on_goal: whether touching the goal ends the episode.
        backend: "native", or "dm_control" for the slow reference implementation.
        view: what `render` shows: "overhead", "third_person" or "egocentric".
        width, height: the size of what `render` returns.
    """

    metadata = _METADATA
    dt = 1 / CONTROL_HZ
    egocentric = True  # The camera moves with the body.
    task: MazeTask

    def __init__(self, layout: LayoutSource, render_mode: str | None = None, **options: Any):
        TaskEnv.__init__(self, MazeTask(1, 1, layout, **options), render_mode)
        EzPickle.__init__(self, self.layout, render_mode, **options)

    @property
    def layout(self) -> Layout:
        return self.task.layout

    @property
    def qpos(self) -> np.ndarray:
        """A copy of the root's position and quaternion, and the 8 joint angles."""
        return self.task.backend.qpos[0].copy()

    @property
    def qvel(self) -> np.ndarray:
        """A copy of the root's linear and angular velocity, and the 8 joint velocities."""
        return self.task.backend.qvel[0].copy()

    def render_view(self, view: str, width: int, height: int) -> np.ndarray:
        """Any view at any size, whatever the `render_mode`: [height, width, 3] uint8."""
        self._require_episode()
        return self.task.render_view(0, view, width, height)


class AntMazeVectorEnv(TaskVectorEnv):
    """`num_envs` of `AntMazeEnv` in one batch, with the same options.

    `num_threads` never changes the results. It defaults to one for every four environments, up
    to the number of CPUs.
    """

    metadata = _METADATA
    dt = 1 / CONTROL_HZ
    egocentric = True  # The camera moves with the body.
    task: MazeTask

    def __init__(
        self,
        num_envs: int,
        layout: LayoutSource,
        num_threads: int | None = None,
        max_episode_steps: int | None = MAZE_STEPS,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        num_envs = checks.whole_number("num_envs", num_envs)
        if num_threads is None:
            num_threads = max(1, min(num_envs // _ENVS_PER_THREAD, usable_cores()))
        num_threads = min(checks.whole_number("num_threads", num_threads), num_envs)
        task = MazeTask(num_envs, num_threads, layout, **options)
        super().__init__(task, max_episode_steps, autoreset_mode, render_mode)

    @property
    def layout(self) -> Layout:
        return self.task.layout

    @property
    def qpos(self) -> np.ndarray:
        """A copy, [num_envs, 15]."""
        return self.task.backend.qpos.copy()

    @property
    def qvel(self) -> np.ndarray:
        """A copy, [num_envs, 14]."""
        return self.task.backend.qvel.copy()

    def render_view(self, view: str, width: int, height: int, index: int = 0) -> np.ndarray:
        """Any view of environment `index` at any size: [height, width, 3] uint8."""
        self._require_episodes()
        index = checks.whole_number("index", index, 0, self.num_envs - 1)
        return self.task.render_view(index, view, width, height)
