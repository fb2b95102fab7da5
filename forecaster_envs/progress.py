"""Where each ant is and has been: the maze's `info`, and the path on the overhead view."""

import numpy as np

from forecaster_envs.jit import inline, jit
from forecaster_envs.kinematics import root_quat, rotate, torso_position
from forecaster_envs.layout import CELL_SIZE, Layout

_PATH_POINTS = 1024  # when they are used up, every other one is dropped
_X, _Y, _DISTANCE, _CELLS, _UPSIDE_DOWN, _STEPS_UPSIDE_DOWN, _FRACTION = range(7)


class Progress:
    """Running measures of `num_envs` episodes in one maze."""

    def __init__(self, layout: Layout, skeleton: np.ndarray, num_envs: int) -> None:
        self._skeleton = skeleton
        self._goal_distances = layout.goal_distances
        self._measures = np.zeros((num_envs, 7))
        self._visited = np.zeros((num_envs, *layout.shape), bool)
        self._paths = np.zeros((num_envs, _PATH_POINTS, 2), np.float32)

    def update(self, rows: np.ndarray, qpos: np.ndarray, steps: np.ndarray) -> None:
        """Record the ants in `rows`. One whose `steps` is 0 starts afresh."""
        records = self._measures, self._visited, self._paths
        _update(self._skeleton, self._goal_distances, rows, qpos, steps, *records)

    def infos(self) -> dict[str, np.ndarray]:
        measures = self._measures
        return {
            "position": measures[:, :_DISTANCE].copy(),
            "distance_to_goal": measures[:, _DISTANCE].copy(),
            "cells_visited": measures[:, _CELLS].astype(np.int64),
            "upside_down": measures[:, _UPSIDE_DOWN].astype(bool),
            "upside_down_fraction": measures[:, _FRACTION].copy(),
        }

    def path(self, row: int, steps: int) -> np.ndarray:
        """[points, 2] positions from the start of the episode to now."""
        recorded = self._paths[row, : steps // _path_stride(steps) + 1]
        return np.vstack([recorded, self._measures[row, :_DISTANCE]])

    def state(self) -> dict[str, np.ndarray]:
        return {"measures": self._measures, "visited": self._visited, "paths": self._paths}


@jit
def _path_stride(steps: int) -> int:
    """Steps between the recorded points of a path that is `steps` long."""
    stride = 1
    while steps >= stride * _PATH_POINTS:
        stride *= 2
    return stride


@inline
def _distance_to_goal(distances: np.ndarray, y: float, x: float, row: int, column: int) -> float:
    """The shortest way through a neighbouring cell's centre, so that it varies within a cell."""
    height, width = distances.shape
    best = np.inf
    for r in range(max(row - 1, 0), min(row + 2, height)):
        for c in range(max(column - 1, 0), min(column + 2, width)):
            if distances[r, column] < np.inf and distances[row, c] < np.inf:
                best = min(best, distances[r, c] + CELL_SIZE * np.sqrt((r - y) ** 2 + (c - x) ** 2))
    return best


@jit
def _update(
    skeleton: np.ndarray,
    goal_distances: np.ndarray,
    rows: np.ndarray,
    qpos: np.ndarray,
    steps: np.ndarray,
    measures: np.ndarray,
    visited: np.ndarray,
    paths: np.ndarray,
) -> None:
    height, width = goal_distances.shape
    for env in rows:
        step, measure, path = steps[env], measures[env], paths[env]
        if step == 0:
            measure[:], visited[env], path[:] = 0.0, False, 0.0
        x, y, _ = torso_position(skeleton, qpos[env])
        measure[_X], measure[_Y] = x, y

        grid_y, grid_x = (height - 1) / 2 - y / CELL_SIZE, (width - 1) / 2 + x / CELL_SIZE
        row, column = min(max(round(grid_y), 0), height - 1), min(max(round(grid_x), 0), width - 1)
        measure[_DISTANCE] = _distance_to_goal(goal_distances, grid_y, grid_x, row, column)
        measure[_CELLS] += not visited[env, row, column]
        visited[env, row, column] = True

        measure[_UPSIDE_DOWN] = rotate(root_quat(qpos[env]), (0.0, 0.0, 1.0))[2] < 0
        if step > 0:
            measure[_STEPS_UPSIDE_DOWN] += measure[_UPSIDE_DOWN]
            measure[_FRACTION] = measure[_STEPS_UPSIDE_DOWN] / step

        stride = _path_stride(step)
        if stride != _path_stride(step - 1):
            for point in range(_PATH_POINTS // 2):
                path[point, 0], path[point, 1] = path[2 * point, 0], path[2 * point, 1]
        if step % stride == 0:
            path[step // stride, 0], path[step // stride, 1] = x, y
