"""The rules of Egocentric Ant Maze, for a batch of ants."""

from typing import Any

import numpy as np
from gymnasium import spaces

from forecaster_envs import checks
from forecaster_envs.camera import MAX_PIXELS, Camera, check_view
from forecaster_envs.kinematics import NUM_PROPRIO, read_skeleton
from forecaster_envs.layout import LayoutSource, load_layout
from forecaster_envs.progress import Progress
from forecaster_envs.scene import NUM_MOTORS, NUM_QPOS, NUM_QVEL, build_model, build_scenery
from forecaster_envs.simulation import Backend, Simulation
from forecaster_envs.task import Arrays, Task

_STATE_SIZES = {"qpos": NUM_QPOS, "qvel": NUM_QVEL}


class MazeTask(Task):
    """The arguments after `num_threads` are those that `AntMazeEnv` documents."""

    def __init__(
        self,
        num_envs: int,
        num_threads: int,
        layout: LayoutSource,
        *,
        obs_type: str = "pixels",
        image_size: int = 64,
        terminate_on_goal: bool = False,
        backend: str = "native",
        view: str = "overhead",
        width: int = 480,
        height: int = 480,
    ) -> None:
        super().__init__(num_envs)
        checks.one_of("obs_type", obs_type, ("pixels", "state"))
        checks.one_of("backend", backend, ("native", "dm_control"))
        checks.one_of("terminate_on_goal", terminate_on_goal, (False, True))
        size = checks.whole_number("image_size", image_size, high=MAX_PIXELS)
        check_view(view, width, height)
        self.layout = load_layout(layout)
        self._view = view, width, height
        self._terminate_on_goal = bool(terminate_on_goal)
        self._image_shape = (size, size, 3) if obs_type == "pixels" else None

        self.action_space = spaces.Box(-1.0, 1.0, (NUM_MOTORS,), np.float32)
        parts: dict[str, spaces.Space[Any]] = {}
        if self._image_shape:
            parts["image"] = spaces.Box(0, 255, self._image_shape, np.uint8)
        parts["proprio"] = spaces.Box(-np.inf, np.inf, (NUM_PROPRIO,), np.float32)
        self.observation_space = spaces.Dict(parts)

        model = build_model(self.layout)
        skeleton = read_skeleton(model)
        self._camera = Camera(self.layout, build_scenery(self.layout, model), skeleton)
        self._progress = Progress(self.layout, skeleton, num_envs)
        self.backend: Backend
        if backend == "native":
            self.backend = Simulation(self.layout, model, self._camera, num_envs, num_threads)
        else:
            from forecaster_envs.dm_twin import Twin  # an optional dependency

            self.backend = Twin(self.layout, num_envs, size if self._image_shape else None)

    def check_actions(self, actions: Any, batch_shape: tuple[int, ...]) -> np.ndarray:
        actions = checks.numbers("action", actions, (*batch_shape, NUM_MOTORS))
        checks.finite("action", actions)
        return actions.reshape(self.num_envs, NUM_MOTORS)

    def check_options(self, options: dict[str, Any]) -> Arrays:
        super().check_options({key: options[key] for key in options.keys() - _STATE_SIZES})
        state = {}
        for name, value in options.items():
            batch_shape = (self.num_envs, _STATE_SIZES[name])
            array = checks.numbers(name, value, batch_shape[-2 if np.ndim(value) == 2 else -1 :])
            checks.finite(name, array)
            state[name] = np.broadcast_to(array, batch_shape).astype(np.float64)
        if "qpos" in state:
            norms = np.linalg.norm(state["qpos"][:, 3:7], axis=1, keepdims=True)
            if not norms.all():
                raise ValueError("qpos[3:7] is the torso's quaternion and must not be zero")
            state["qpos"][:, 3:7] /= norms
        return state

    def start(self, rows: np.ndarray, options: Arrays) -> None:
        if "qpos" in options:
            qpos = options["qpos"][rows]
        else:
            half_turn = np.array([self.generators[row].uniform(0, np.pi) for row in rows])
            qpos = np.zeros((len(rows), NUM_QPOS))
            qpos[:, :2] = self.layout.position(*self.layout.start)
            qpos[:, 3], qpos[:, 6] = np.cos(half_turn), np.sin(half_turn)
        qvel = options["qvel"][rows] if "qvel" in options else np.zeros((len(rows), NUM_QVEL))
        self.backend.place(rows, qpos, qvel)
        self.steps[rows] = 0
        self._progress.update(rows, self.backend.qpos, self.steps)

    def advance(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.backend.step(rows, actions)
        self.steps[rows] += 1
        self._progress.update(rows, self.backend.qpos, self.steps)
        reached = self.backend.reached
        return reached.astype(np.float64), reached & self._terminate_on_goal

    def observe(self, rows: np.ndarray) -> Arrays:
        proprio = self.backend.proprio.copy()
        if not self._image_shape:
            return {"proprio": proprio}
        images = np.zeros((self.num_envs, *self._image_shape), np.uint8)
        if len(rows):
            self.backend.draw(rows, images)
        return {"image": images, "proprio": proprio}

    def infos(self) -> Arrays:
        return {"is_success": self.backend.reached.copy(), **self._progress.infos()}

    def render(self, row: int) -> np.ndarray:
        return self.render_view(row, *self._view)

    def render_view(self, row: int, view: str, width: int, height: int) -> np.ndarray:
        qpos, reached = self.backend.qpos[row].copy(), self.backend.reached.item(row)
        path = self._progress.path(row, self.steps.item(row))
        return self._camera.view(view, width, height, qpos, reached, path)

    def state(self) -> Arrays:
        return self.backend.state() | self._progress.state()

    def identity(self) -> str:
        return str(self.layout)

    def close(self) -> None:
        self.backend.close()
