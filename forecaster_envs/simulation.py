"""Many ants in one maze, stepped together by MuJoCo and seen through the ray caster."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol
from weakref import WeakSet

import mujoco
import numpy as np
from mujoco.batch import Batch

from forecaster_envs.camera import Camera
from forecaster_envs.kinematics import NUM_PROPRIO, read_skeleton, sense
from forecaster_envs.layout import Layout
from forecaster_envs.scene import NUM_QPOS, SUBSTEPS

_FRAMES_PER_THREAD = 16  # fewer are drawn sooner than another thread wakes


class Backend(Protocol):
    """What the maze task needs of a simulator. `rows` are sorted indices of environments."""

    qpos: np.ndarray  # [N, 15]
    qvel: np.ndarray  # [N, 14]
    reached: np.ndarray  # [N] bool: the goal has been touched in this episode
    proprio: np.ndarray  # [N, 153] float32

    def place(self, rows: np.ndarray, qpos: np.ndarray, qvel: np.ndarray) -> None:
        """Start episodes from `qpos` [len(rows), 15] and `qvel` [len(rows), 14]."""

    def step(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Advance `rows` by one control step under their part of `actions` [N, 8]."""

    def draw(self, rows: np.ndarray, images: np.ndarray) -> None:
        """Fill `rows` of `images` [N, size, size, 3]."""

    def state(self) -> dict[str, np.ndarray]:
        """The live arrays that hold everything a later step depends on."""

    def close(self) -> None:
        """Release threads and rendering contexts."""


class Simulation:
    """The fast `Backend`."""

    def __init__(
        self, layout: Layout, model: mujoco.MjModel, camera: Camera, num_envs: int, num_threads: int
    ) -> None:
        self._camera = camera
        self._skeleton = read_skeleton(model)
        self._goal = np.array([*layout.position(*layout.goal), 0.0])
        self._num_threads = num_threads
        self._substeps = np.zeros((num_envs, SUBSTEPS, NUM_QPOS))
        self.reached = np.zeros(num_envs, bool)
        self.proprio = np.zeros((num_envs, NUM_PROPRIO), np.float32)
        self._start_threads(model)
        if num_threads > 1:
            _THREADED.add(self)

    def _start_threads(self, model: mujoco.MjModel) -> None:
        self._batch = Batch(model, len(self.reached), self._num_threads)
        self._painters = ThreadPoolExecutor(self._num_threads)  # starts threads only when used
        self._ctrl, self._forces = self._batch.ctrl, self._batch.sensordata
        self.qpos, self.qvel = self._batch.qpos, self._batch.qvel

    def recover_from_fork(self) -> None:
        """Move to new threads, because a forked child has none of its parent's."""
        inherited = self._batch
        # Freeing the old batch would wait for ever for its threads, so it is leaked.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
        self._start_threads(inherited.model)
        self._batch.state[:] = inherited.state

    def place(self, rows: np.ndarray, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self._batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self.qpos[rows], self.qvel[rows], self.reached[rows] = qpos, qvel, False
        self._batch.forward(rows)
        self._sense(rows, self.qpos[rows].reshape(len(rows), 1, NUM_QPOS))

    def step(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self._ctrl[:] = actions
        ids = None if len(rows) == len(actions) else rows
        substeps = self._substeps[: len(rows)]
        self._batch.rollout(SUBSTEPS, ids=ids, out={"qpos": substeps})
        self._sense(rows, substeps)
        if np.count_nonzero(self._batch.warning):  # MuJoCo has moved those ants to the origin
            failed = np.flatnonzero(self._batch.warning.reshape(len(actions), -1).any(axis=1))
            raise RuntimeError(
                f"the physics diverged in environments {failed.tolist()}; "
                "reset them, with a gentler qpos and qvel"
            )

    def _sense(self, rows: np.ndarray, substeps: np.ndarray) -> None:
        skeleton, goal, forces = self._skeleton, self._goal, self._forces
        sense(skeleton, goal, rows, substeps, self.qvel, forces, self.reached, self.proprio)

    def draw(self, rows: np.ndarray, images: np.ndarray) -> None:
        threads = min(self._num_threads, len(rows) // _FRAMES_PER_THREAD)
        scene = self.qpos, self.reached, images
        if threads < 2:
            self._camera.observe(rows, *scene)
            return
        own, *others = np.array_split(rows, threads)
        jobs = [self._painters.submit(self._camera.observe, part, *scene) for part in others]
        self._camera.observe(own, *scene)
        for job in jobs:
            job.result()

    def state(self) -> dict[str, np.ndarray]:
        # MuJoCo's state includes the solver's warm start, without which a rerun would drift.
        return {"physics": self._batch.state, "reached": self.reached, "proprio": self.proprio}

    def close(self) -> None:
        self._painters.shutdown()


_THREADED: WeakSet[Simulation] = WeakSet()


def _after_fork() -> None:
    for simulation in _THREADED:
        simulation.recover_from_fork()


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(after_in_child=_after_fork)
