"""The world that a layout describes: boxes for the physics, and flat faces for the camera."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import mujoco
import numpy as np

from forecaster_envs.layout import CELL_SIZE, WALLS, Layout
from forecaster_envs.resources import read_asset

WALL_HEIGHT = 2.0
GOAL_RADIUS = 1.2
SUBSTEPS = 4
CONTROL_HZ = 50
NUM_QPOS, NUM_QVEL, NUM_MOTORS = 15, 14, 8

FLOOR_COLOUR = (0.2, 0.2, 0.2)
# Grey for `*`, then matplotlib's tab10 for the digits.
_WALL_HEX = "cccccc 1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 7f7f7f bcbd22"
WALL_COLOURS = {
    symbol: tuple(channel / 255 for channel in bytes.fromhex(code))
    for symbol, code in zip(WALLS, _WALL_HEX.split(), strict=True)
}
_CLIP = 5e-4  # dm_control's near clipping plane, as a share of the model's extent


class Scenery(NamedTuple):
    """What stands still. Faces are [faces, 4, 3] float32.

    A face is an axis-aligned rectangle: its lowest corner, highest corner, normal and colour.
    """

    outer_faces: np.ndarray
    all_faces: np.ndarray
    """With the seams between boxes, which show when the lens is pressed into a wall."""
    boxes: np.ndarray
    """[boxes, 2, 3]: the lowest and highest corner of each piece of wall."""
    clip: float
    """The camera's least depth, in metres."""


def build_model(layout: Layout) -> mujoco.MjModel:
    """The ant between the walls. The goal does not collide, so it is not in the model."""
    spec = mujoco.MjSpec.from_string(read_asset("ant.xml"))
    walls = spec.body("walls")
    for centre, size, _ in _boxes(layout):
        walls.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=size)
    return spec.compile()


def _boxes(layout: Layout) -> Iterator[tuple[np.ndarray, np.ndarray, str]]:
    """The centre, half sizes and symbol of each piece of wall."""
    for symbol in WALLS:
        for top, left, height, width in _odd_rectangles(layout.grid == symbol):
            x, y = layout.position(top + (height - 1) / 2, left + (width - 1) / 2)
            size = (width / 2 * CELL_SIZE, height / 2 * CELL_SIZE, WALL_HEIGHT / 2)
            yield np.array([x, y, WALL_HEIGHT / 2]), np.array(size), symbol


def _odd_rectangles(mask: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """Cover `mask` greedily with rectangles of odd sides, as (top, left, height, width).

    These are the pieces that dm_control cuts. A leg on a seam touches both boxes, so other
    pieces would give other forces.
    """
    remaining = np.pad(mask, (0, 1))
    for top, left in np.argwhere(mask).tolist():
        if not remaining[top, left]:
            continue
        widths = np.minimum.accumulate(remaining[top:, left:].argmin(axis=1))[::2]
        widths = widths - 1 + widths % 2
        heights = 1 + 2 * np.arange(len(widths))
        best = np.argmax(widths * heights)
        height, width = int(heights[best]), int(widths[best])
        remaining[top : top + height, left : left + width] = False
        yield top, left, height, width


def build_scenery(layout: Layout, model: mujoco.MjModel) -> Scenery:
    outer = _outer_faces(layout)
    boxes, faces = [], [outer[0]]
    for centre, size, symbol in _boxes(layout):
        boxes.append((centre - size, centre + size))
        for normal in np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1)]):
            middle, half = centre + normal * size, size * (normal == 0)
            faces.append((middle - half, middle + half, normal, WALL_COLOURS[symbol]))
    clip = _CLIP * model.stat.extent
    return Scenery(outer, np.array(faces, np.float32), np.array(boxes, np.float32), clip)


def _outer_faces(layout: Layout) -> np.ndarray:
    """The floor, then every surface that can be seen from outside the walls."""
    faces = []

    def add(top: float, left: float, bottom: float, right: float, *rest: tuple[float, ...]) -> None:
        (z_low, z_high), normal, colour = rest
        low = layout.position(bottom - 0.5, left - 0.5)
        high = layout.position(top - 0.5, right - 0.5)
        faces.append(((*low, z_low), (*high, z_high), normal, colour))

    add(0, 0, *layout.shape, (0, 0), (0, 0, 1), FLOOR_COLOUR)
    symbols = np.where(layout.is_wall, layout.grid, "")
    walls = np.pad(layout.is_wall, 1)
    side, roof = (0, WALL_HEIGHT), (WALL_HEIGHT, WALL_HEIGHT)
    for row, left, right, colour in _runs(symbols):
        add(row, left, row + 1, right, roof, (0, 0, 1), colour)
    for shift, hidden in enumerate((walls[:-2, 1:-1], walls[2:, 1:-1])):
        for row, left, right, colour in _runs(np.where(hidden, "", symbols)):
            add(row + shift, left, row + shift, right, side, (0, 1 - 2 * shift, 0), colour)
    for shift, hidden in enumerate((walls[1:-1, :-2], walls[1:-1, 2:])):
        for column, top, bottom, colour in _runs(np.where(hidden, "", symbols).T):
            add(top, column + shift, bottom, column + shift, side, (2 * shift - 1, 0, 0), colour)
    return np.array(faces, np.float32)


def _runs(symbols: np.ndarray) -> Iterator[tuple[int, int, int, tuple[float, ...]]]:
    """(row, first column, end column, colour) of each run of one wall symbol."""
    for row, line in enumerate(symbols.tolist()):
        end = 0
        for symbol, run in groupby(line):
            first, end = end, end + len(list(run))
            if symbol:
                yield row, first, end, WALL_COLOURS[symbol]
