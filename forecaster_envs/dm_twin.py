"""The maze built from dm_control's locomotion parts, as Director builds it: slow, and the oracle.

It takes only the layout and the task's figures from this package. Physics, sensors, pictures and
the touching of the goal are dm_control's own.
"""

import numpy as np

from forecaster_envs.headless import prepare_dm_control
from forecaster_envs.kinematics import NUM_PROPRIO, PROPRIO_SIZES
from forecaster_envs.layout import CELL_SIZE, FLOOR, Layout
from forecaster_envs.scene import (
    CONTROL_HZ,
    GOAL_RADIUS,
    NUM_QPOS,
    NUM_QVEL,
    SUBSTEPS,
    WALL_COLOURS,
    WALL_HEIGHT,
)

prepare_dm_control()

try:
    import labmaze
    from dm_control import composer, mjcf
    from dm_control.locomotion.arenas.mazes import MazeWithTargets
    from dm_control.locomotion.props.target_sphere import TargetSphere
    from dm_control.locomotion.tasks.random_goal_maze import NullGoalMaze, RepeatSingleGoalMaze
    from dm_control.locomotion.walkers.ant import Ant
    from shimmy.dm_control_compatibility import DmControlCompatibilityV0
except ImportError as error:
    raise ImportError(
        'backend="dm_control" needs the twin extra (see docs/environments.md) and OpenGL '
        f"(on Debian: libegl1 and libgl1-mesa-dri). Importing it failed with: {error}"
    ) from error


class _FlatColour(composer.Entity):
    """Provides a wall's texture."""

    def _build(self, colour: tuple[float, ...]) -> None:
        self._root = mjcf.RootElement(model="paint")
        texture = self._root.asset.add(
            "texture", name="wall", type="2d", builtin="flat", rgb1=colour, width=100, height=100
        )
        self.textures = [texture]

    @property
    def mjcf_model(self) -> mjcf.RootElement:
        return self._root


class _StayAfterGoal(RepeatSingleGoalMaze):
    """Starts from a given state, pays from the goal on, and neither respawns nor terminates."""

    start_state: tuple[np.ndarray, np.ndarray]

    def _respawn(self, physics: mjcf.Physics, random_state: np.random.RandomState) -> None:
        physics.data.qpos[:], physics.data.qvel[:] = self.start_state
        self._target.reset(physics)
        physics.forward()

    def after_step(self, physics: mjcf.Physics, random_state: np.random.RandomState) -> None:
        NullGoalMaze.after_step(self, physics, random_state)
        self._rewarded_this_step = self._target.activated

    def should_terminate_episode(self, physics: mjcf.Physics) -> bool:
        return False


def _build_env(layout: Layout, image_size: int | None) -> DmControlCompatibilityV0:
    maze = labmaze.FixedMazeWithRandomGoals(
        str(layout).replace(FLOOR, " "), num_spawns=1, num_objects=1
    )
    paints = {symbol: _FlatColour(colour) for symbol, colour in WALL_COLOURS.items()}
    ant = Ant()
    task = _StayAfterGoal(
        walker=ant,
        maze_arena=MazeWithTargets(maze, CELL_SIZE, WALL_HEIGHT, wall_textures=paints),
        target=TargetSphere(radius=GOAL_RADIUS, height_above_ground=0.0),
        contact_termination=False,
        physics_timestep=1 / CONTROL_HZ / SUBSTEPS,
        control_timestep=1 / CONTROL_HZ,
    )
    camera = ant.observables.egocentric_camera
    camera.enabled = image_size is not None
    if image_size is not None:
        camera.width = camera.height = image_size
        frame = task.root_entity.mjcf_model.visual.get_children("global")
        frame.offwidth, frame.offheight = max(image_size, 640), max(image_size, 480)
    # The maze never changes, so it is compiled once instead of at every reset.
    env = composer.Environment(
        task, strip_singleton_obs_buffer_dim=True, recompile_mjcf_every_episode=False
    )
    return DmControlCompatibilityV0(env)


class Twin:
    """A `simulation.Backend` of one dm_control environment a row."""

    def __init__(self, layout: Layout, num_envs: int, image_size: int | None) -> None:
        self.envs = [_build_env(layout, image_size) for _ in range(num_envs)]
        self.qpos = np.zeros((num_envs, NUM_QPOS))
        self.qvel = np.zeros((num_envs, NUM_QVEL))
        self.reached = np.zeros(num_envs, bool)
        self.proprio = np.zeros((num_envs, NUM_PROPRIO), np.float32)
        self._observations: list[dict[str, np.ndarray]] = [{} for _ in range(num_envs)]

    def place(self, rows: np.ndarray, qpos: np.ndarray, qvel: np.ndarray) -> None:
        for row, *state in zip(rows, qpos, qvel, strict=True):
            task = self.envs[row].task
            task.start_state = state
            observation, _ = self.envs[row].reset()
            self._record(row, observation, task._target.activated)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> None:
        for row in rows:
            observation, reward, *_ = self.envs[row].step(actions[row])
            self._record(row, observation, reward == 1)

    def _record(self, row: int, observation: dict[str, np.ndarray], reached: bool) -> None:
        data = self.envs[row].physics.data
        self.qpos[row], self.qvel[row], self.reached[row] = data.qpos, data.qvel, reached
        self.proprio[row] = np.hstack([observation[f"walker/{name}"] for name in PROPRIO_SIZES])
        self._observations[row] = observation

    def draw(self, rows: np.ndarray, images: np.ndarray) -> None:
        for row in rows:
            images[row] = self._observations[row]["walker/egocentric_camera"]

    def state(self) -> dict[str, np.ndarray]:
        raise NotImplementedError('snapshots need backend="native"')

    def close(self) -> None:
        while self.envs:
            self.envs.pop().close()
