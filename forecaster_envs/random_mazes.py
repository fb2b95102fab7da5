"""A seeded generator of valid mazes."""

from itertools import pairwise

import numpy as np

from forecaster_envs import checks
from forecaster_envs.layout import FLOOR, GOAL, MAX_CELLS, START, Cell, load_layout

_PITCH = 4  # a passage of three cells, as in Director's mazes, and its wall
_COLOURS = list("123456789")


def random_maze(rows: int, columns: int, seed: int) -> str:
    """The text of a maze of `rows` x `columns` cells, the same for the same arguments.

    Rooms at least 3 cells wide are joined into a tree. The ant starts in the bottom left room,
    and the goal is in the room furthest from it.
    """
    rows = checks.whole_number("rows", rows, _PITCH + 1, MAX_CELLS)
    columns = checks.whole_number("columns", columns, _PITCH + 1, MAX_CELLS)
    if max(rows, columns) <= 2 * _PITCH:
        raise ValueError(f"two rooms need 9 rows or 9 columns, got {rows} x {columns}")
    generator = np.random.default_rng(checks.whole_number("seed", seed, low=0))

    ys, xs = _wall_lines(rows), _wall_lines(columns)
    grid = np.empty((rows, columns), "U1")
    for top, bottom in pairwise(ys):
        for left, right in pairwise(xs):
            grid[top : bottom + 1, left : right + 1] = generator.choice(_COLOURS)

    def clear(*rooms: Cell) -> None:
        (top, left), (bottom, right) = min(rooms), max(rooms)
        grid[ys[top] + 1 : ys[bottom + 1], xs[left] + 1 : xs[right + 1]] = FLOOR

    start = len(ys) - 2, 0
    depths, trail = {start: 0}, [start]
    while trail:  # a depth-first walk that opens the wall to each new room
        row, column = trail[-1]
        unseen = [
            (r, c)
            for r, c in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1))
            if 0 <= r < len(ys) - 1 and 0 <= c < len(xs) - 1 and (r, c) not in depths
        ]
        if unseen:
            room = unseen[generator.integers(len(unseen))]
            clear(trail[-1], room)
            depths[room] = len(trail)
            trail.append(room)
        else:
            trail.pop()

    for (row, column), symbol in ((start, START), (max(depths, key=depths.__getitem__), GOAL)):
        grid[(ys[row] + ys[row + 1]) // 2, (xs[column] + xs[column + 1]) // 2] = symbol
    return str(load_layout("\n".join(map("".join, grid))))


def _wall_lines(cells: int) -> list[int]:
    """Where walls may stand along one side, evenly spread and at least `_PITCH` apart."""
    rooms = (cells - 1) // _PITCH
    return [line * (cells - 1) // rooms for line in range(rooms + 1)]
