"""The ant's own camera and the views for people, all drawn by the ray caster."""

import numpy as np
from PIL import Image, ImageDraw

from forecaster_envs import checks
from forecaster_envs.jit import jit
from forecaster_envs.kinematics import (
    NUM_BODIES,
    add,
    ant_capsules,
    root_quat,
    rotate,
    torso_position,
)
from forecaster_envs.layout import CELL_SIZE, Layout
from forecaster_envs.ray_caster import FOUR_SAMPLES, ONE_SAMPLE, draw
from forecaster_envs.scene import FLOOR_COLOUR, GOAL_RADIUS, WALL_HEIGHT, Scenery

VIEWS = ("egocentric", "overhead", "third_person")
MAX_PIXELS = 4096  # along either side

_EYE = (0.25, 0.0, 0.11)  # in the torso's frame
_ANT_PAINT = [(0.8, 0.6, 0.4)] * 2
_GOAL_PAINT = [(0.0, 0.4, 0.0), (0.0, 0.7, 0.0)]
_PAINTS = np.array([_ANT_PAINT] * NUM_BODIES + [_GOAL_PAINT], np.float32)
_PATH_COLOUR = (255, 255, 255)
_CHASE_OFFSET = np.array([0.0, -1.9, 4.4])  # steep enough to see over a wall beside the ant


def check_view(view: str, width: int, height: int) -> None:
    """Refuse an unknown view or an impossible size."""
    checks.one_of("view", view, VIEWS)
    checks.whole_number("width", width, high=MAX_PIXELS)
    checks.whole_number("height", height, high=MAX_PIXELS)


class Camera:
    """Pictures of one maze with an ant in it."""

    def __init__(self, layout: Layout, scenery: Scenery, skeleton: np.ndarray) -> None:
        self._size = CELL_SIZE * np.array(layout.shape[::-1])
        self._skeleton = skeleton
        self._scenery = scenery
        self._goal = np.array([*layout.position(*layout.goal), 0.0] * 2 + [GOAL_RADIUS])

    def observe(
        self, rows: np.ndarray, qpos: np.ndarray, reached: np.ndarray, images: np.ndarray
    ) -> None:
        """Draw what the ants in `rows` see into `images` [N, size, size, 3], off the GIL."""
        _observe(self._skeleton, self._scenery, self._goal, rows, qpos, reached, images)

    def view(
        self, view: str, width: int, height: int, qpos: np.ndarray, reached: bool, path: np.ndarray
    ) -> np.ndarray:
        """One antialiased picture, [height, width, 3] uint8. `path` is [points, 2] in metres."""
        check_view(view, width, height)
        aspect = width / height
        capsules = _capsules(self._skeleton, qpos, self._goal, reached)
        if view == "egocentric":
            camera = _egocentric(self._skeleton, qpos, aspect)
        elif view == "third_person":
            target = np.array([*capsules[0, :2], 0.4])
            camera = _look_at(target, _CHASE_OFFSET, 0.7, aspect)
        else:
            half_height = 0.52 * max(self._size[1], self._size[0] / aspect)
            altitude = 12 * half_height
            roofs = np.array([0.0, 0.0, WALL_HEIGHT])
            camera = _look_at(roofs, np.array([0, 0, altitude]), half_height / altitude, aspect)
        image = np.empty((height, width, 3), np.uint8)
        draw(camera, self._scenery, capsules, _PAINTS, FOUR_SAMPLES, image)
        return _with_path(image, camera, path) if view == "overhead" else image


def _look_at(target: np.ndarray, offset: np.ndarray, zoom: float, aspect: float) -> np.ndarray:
    """A camera at `target + offset` with +x to its right. `zoom` is tan(half its vertical view)."""
    forward = -offset / np.linalg.norm(offset)
    right = np.array([1.0, 0.0, 0.0])
    up = np.cross(right, forward)
    return np.array([target + offset, zoom * aspect * right, zoom * up, forward])


def _with_path(image: np.ndarray, overhead: np.ndarray, path: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    pixels_per_metre = height / (2 * overhead[2, 1] * overhead[0, 2])
    points = path * (pixels_per_metre, -pixels_per_metre) + (width / 2, height / 2)
    picture = Image.fromarray(image)
    thickness = max(1, round(0.06 * pixels_per_metre))
    ImageDraw.Draw(picture).line(points.ravel().tolist(), _PATH_COLOUR, thickness)
    # Only the floor is this dark, so the path passes under the ant and the goal.
    is_floor = image.max(axis=2, keepdims=True) <= 255 * max(FLOOR_COLOUR)
    return np.where(is_floor, np.asarray(picture), image)


@jit
def _egocentric(skeleton: np.ndarray, qpos: np.ndarray, aspect: float) -> np.ndarray:
    """The torso's camera: along +x, with a vertical field of view of 90 degrees."""
    quat = root_quat(qpos)
    eye = add(torso_position(skeleton, qpos), rotate(quat, _EYE))
    right, up = rotate(quat, (0.0, -aspect, 0.0)), rotate(quat, (0.0, 0.0, 1.0))
    return np.array((eye, right, up, rotate(quat, (1.0, 0.0, 0.0))))


@jit
def _capsules(
    skeleton: np.ndarray, qpos: np.ndarray, goal: np.ndarray, reached: bool
) -> np.ndarray:
    """The ant and, until it is reached, the goal."""
    ant = ant_capsules(skeleton, qpos)
    capsules = np.empty((NUM_BODIES + (not reached), 7))
    for index in range(len(capsules)):
        for k in range(7):
            capsules[index, k] = ant[index, k] if index < NUM_BODIES else goal[k]
    return capsules


@jit
def _observe(
    skeleton: np.ndarray,
    scenery: Scenery,
    goal: np.ndarray,
    rows: np.ndarray,
    qpos: np.ndarray,
    reached: np.ndarray,
    images: np.ndarray,
) -> None:
    for row in rows:
        camera = _egocentric(skeleton, qpos[row], 1.0)
        capsules = _capsules(skeleton, qpos[row], goal, reached[row])
        draw(camera, scenery, capsules, _PAINTS, ONE_SAMPLE, images[row])
