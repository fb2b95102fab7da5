"""Mazes as text: reading them, checking them and placing their cells in the world."""

import heapq
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from forecaster_envs.resources import read_asset

CELL_SIZE = 1.2  # metres
MAX_CELLS = 101  # along either side
MAX_CHARACTERS = 100_000  # ten times the largest maze, to leave room for padding
WALLS = "*123456789"
FLOOR, START, GOAL = ".", "P", "G"

_SPELLINGS = str.maketrans({"#": "*", " ": FLOOR, "p": START, "g": GOAL})
_SIZE_LIMIT = f"the limit is {MAX_CELLS} x {MAX_CELLS} cells"

Cell = tuple[int, int]  # row, column


@dataclass(frozen=True)
class Layout:
    """A maze in its canonical spelling. `load_layout` makes one and checks it."""

    rows: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join(self.rows) + "\n"

    @cached_property
    def grid(self) -> np.ndarray:
        """[rows, columns] one-character strings."""
        return np.array([list(row) for row in self.rows])

    @cached_property
    def is_wall(self) -> np.ndarray:
        """[rows, columns] bool."""
        return np.isin(self.grid, list(WALLS))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @property
    def start(self) -> Cell:
        return _cells(self.grid == START)[0]

    @property
    def goal(self) -> Cell:
        return _cells(self.grid == GOAL)[0]

    @cached_property
    def goal_distances(self) -> np.ndarray:
        """[rows, columns] metres from each cell to the goal over the floor; inf where cut off."""
        return CELL_SIZE * _distances(~self.is_wall, self.goal)

    def position(self, row: float, column: float) -> tuple[float, float]:
        """World x and y of a cell's centre. The grid is centred on the origin, row 0 at +y."""
        height, width = self.shape
        return (column - (width - 1) / 2) * CELL_SIZE, ((height - 1) / 2 - row) * CELL_SIZE


LayoutSource = str | os.PathLike[str] | Layout


def named_maze(name: str) -> str:
    """The text of Director's maze "S", "M", "L" or "XL"."""
    return read_asset(f"mazes/{name.lower()}.txt")


def load_layout(source: LayoutSource) -> Layout:
    """Read and check a maze: a str is the maze itself, a Path is its file.

    Raises:
        ValueError: naming the fault, with its row and column in the text, counted from 1.
    """
    if isinstance(source, str | Layout):
        return _parse(str(source))
    if not isinstance(source, os.PathLike):
        raise ValueError(f"layout must be a maze's text or a Path, got {type(source).__name__}")
    try:
        with Path(source).open(encoding="utf-8") as file:
            return _parse(file.read(MAX_CHARACTERS + 1))
    except UnicodeDecodeError as error:
        raise ValueError(f"{source}: not UTF-8 text; save it as UTF-8") from error
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


def _parse(text: str) -> Layout:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"the maze has over {MAX_CHARACTERS:,} characters; {_SIZE_LIMIT}")
    # Keyed by line number, so that errors point into the text as the user sees it.
    lines = {
        number: line.rstrip().translate(_SPELLINGS)
        for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1)
        if line.strip()
    }
    _check_symbols(lines)
    # Floor around the maze is dropped, so indentation and padding do not move it.
    used = [number for number, line in lines.items() if line.strip(FLOOR)]
    if not used:
        raise ValueError("the maze is empty")
    numbers = [number for number in lines if used[0] <= number <= used[-1]]
    left = min(len(lines[number]) - len(lines[number].lstrip(FLOOR)) for number in used)
    right = max(len(lines[number].rstrip(FLOOR)) for number in used)
    if max(len(numbers), right - left) > MAX_CELLS:
        raise ValueError(f"the maze is {len(numbers)} x {right - left} cells; {_SIZE_LIMIT}")

    layout = Layout(tuple(lines[number].ljust(right, FLOOR)[left:right] for number in numbers))
    for (row, column), fault in _faults(layout):
        raise ValueError(f"row {numbers[row]}, column {left + column + 1}: {fault}")
    return layout


def _check_symbols(lines: dict[int, str]) -> None:
    known = WALLS + FLOOR + START + GOAL
    for number, line in lines.items():
        if rest := line.lstrip(known):
            hint = "; to read a file, pass a pathlib.Path" if len(lines) == 1 else ""
            raise ValueError(
                f"row {number}, column {len(line) - len(rest) + 1}: unknown symbol {rest[0]!r}; "
                f"use 1-9, * or # for walls, . or a space for floor, P and G{hint}"
            )


def _faults(layout: Layout) -> Iterator[tuple[Cell, str]]:
    """What makes the maze unplayable, and where. Each check assumes that the earlier ones pass."""
    for symbol, name in ((START, "start"), (GOAL, "goal")):
        found = _cells(layout.grid == symbol)
        if not found:
            height, width = layout.shape
            raise ValueError(
                f"no {name} in the maze's {height} rows and {width} columns; "
                f"mark one cell with {symbol}"
            )
        if len(found) > 1:
            yield found[1], f"a second {name}; a maze has exactly one {symbol}"

    free = ~layout.is_wall
    from_start = _distances(free, layout.start)
    if (gap := _way_out(layout, from_start)) is not None:
        yield gap, "a way out of the maze; close it with a wall"
    if math.isinf(from_start[layout.goal]):
        yield layout.goal, "the ant cannot reach the goal; walls cut it off from the start"

    row, column = layout.start
    if not free[row - 1 : row + 2, column - 1 : column + 2].all():
        yield layout.start, "the ant would start inside a wall; leave the 8 cells around P free"

    # The ant stands 1.5 m wide and a cell is 1.2 m, so it moves as a block of 2 x 2 cells.
    # Blocks that share only one cell leave a diagonal gap of 1.7 m, which is enough.
    blocks = free[:-1, :-1] & free[1:, :-1] & free[:-1, 1:] & free[1:, 1:]
    entered = np.pad(np.isfinite(_distances(blocks, layout.start, cut_corners=True)), 1)
    covered = entered[:-1, :-1] | entered[1:, :-1] | entered[:-1, 1:] | entered[1:, 1:]
    # The goal's sphere reaches into the cells beside it, so a goal in a niche can be touched.
    if layout.goal_distances[covered].min() > CELL_SIZE:
        narrows = _nearest(layout.goal_distances, covered)
        yield narrows, "the ant cannot reach the goal from here; it needs passages 2 cells wide"


def _way_out(layout: Layout, from_start: np.ndarray) -> Cell | None:
    """The nearest cell that the ant can walk to and that has no wall between it and the edge."""
    edge = np.ones(layout.shape, bool)
    edge[1:-1, 1:-1] = False
    if np.isinf(from_start[edge]).all():
        return None
    exposed = np.zeros(layout.shape, bool)
    for turn in range(4):
        walls_before = np.logical_or.accumulate(np.rot90(layout.is_wall, turn))
        exposed |= ~np.rot90(walls_before, -turn)
    # A gap is seen from outside and has walls on both sides; cells behind it are only seen.
    walls = np.pad(layout.is_wall, 1)
    between_walls = (walls[1:-1, :-2] & walls[1:-1, 2:]) | (walls[:-2, 1:-1] & walls[2:, 1:-1])
    return _nearest(from_start, edge | (exposed & between_walls))


def _cells(mask: np.ndarray) -> list[Cell]:
    return [(row, column) for row, column in np.argwhere(mask).tolist()]


def _nearest(distances: np.ndarray, among: np.ndarray) -> Cell:
    return min(_cells(among), key=lambda cell: distances[cell])


def _distances(free: np.ndarray, source: Cell, cut_corners: bool = False) -> np.ndarray:
    """Dijkstra's path lengths in cells, with straight and diagonal moves."""
    open_cells = set(_cells(free))
    distances = np.full(free.shape, np.inf)
    settled: set[Cell] = set()
    queue = [(0.0, source)]
    while queue:
        distance, cell = heapq.heappop(queue)
        if cell in settled:
            continue
        settled.add(cell)
        distances[cell] = distance
        row, column = cell
        for r in (row - 1, row, row + 1):
            for c in (column - 1, column, column + 1):
                crossed = {(r, c)} if cut_corners else {(r, c), (r, column), (row, c)}
                if (r, c) not in settled and crossed <= open_cells:
                    heapq.heappush(queue, (distance + math.hypot(r - row, c - column), (r, c)))
    return distances
