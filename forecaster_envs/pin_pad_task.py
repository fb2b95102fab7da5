"""The rules and the picture of Visual Pin Pad, for a batch of players."""

from typing import Any

import numpy as np
from gymnasium import spaces

from forecaster_envs import checks
from forecaster_envs.jit import jit
from forecaster_envs.registration import PAD_COUNTS
from forecaster_envs.resources import read_asset
from forecaster_envs.task import Arrays, Task

REWARD = 10.0
PAUSE_STEPS = 10  # from the reward to the respawn

_GRID, _CELL_PIXELS = 16, 4
_IMAGE_SHAPE = (_GRID * _CELL_PIXELS, _GRID * _CELL_PIXELS, 3)
_WALL, _FLOOR = -1, 0  # tiles; a pad is its number
_HISTORY_ROW = 14
_MOVES = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])  # stay, down, up, right, left

_GREY, _WHITE, _PAUSE_GREEN = (192, 192, 192), (255, 255, 255), (223, 255, 223)
# Black for the player, then pads 1 to 6.
_COLOURS = 255 * np.array(
    [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1)], np.uint8
)


class PinPadTask(Task):
    """Step on pads 1 to `pads` in order."""

    def __init__(self, num_envs: int, pads: int) -> None:
        super().__init__(num_envs)
        pads = checks.whole_number("pads", pads, min(PAD_COUNTS), max(PAD_COUNTS))
        self.action_space = spaces.Discrete(len(_MOVES))
        self.observation_space = spaces.Dict(image=spaces.Box(0, 255, _IMAGE_SHAPE, np.uint8))

        self._text = read_asset(f"pinpads/{pads}.txt")
        self._tiles = np.full((_GRID, _GRID), _WALL)
        for row, line in enumerate(self._text.split()):
            self._tiles[row] = [_WALL if s == "#" else _FLOOR if s == "." else int(s) for s in line]
        self._spawns = np.argwhere(self._tiles != _WALL)
        self._backdrops = _backdrops(self._tiles, pads)

        self._players = np.zeros((num_envs, 2), np.int64)  # row, column
        self._histories = np.zeros((num_envs, pads), np.int64)  # oldest first, then zeros
        self._pauses = np.zeros(num_envs, np.int64)  # steps left until the respawn
        self._completions = np.zeros(num_envs, np.int64)

    def check_actions(self, actions: Any, batch_shape: tuple[int, ...]) -> np.ndarray:
        actions = checks.numbers("action", actions, batch_shape).reshape(-1)
        if actions.dtype.kind == "f" or not set(actions.tolist()).issubset(range(len(_MOVES))):
            raise ValueError(f"action must be an integer from 0 to 4, got {actions.tolist()}")
        return actions.astype(np.int64)

    def start(self, rows: np.ndarray, options: Arrays) -> None:
        self._respawn(rows)
        self.steps[rows] = self._pauses[rows] = self._completions[rows] = 0

    def _respawn(self, rows: np.ndarray) -> None:
        for row in rows:
            self._players[row] = self._spawns[self.generators[row].integers(len(self._spawns))]
            self._histories[row] = 0

    def advance(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._respawn(rows[self._pauses[rows] == 1])
        rewards = np.zeros(self.num_envs)
        players = self._players, self._histories, self._pauses
        _advance(self._tiles, rows, actions, *players, self._completions, self.steps, rewards)
        return rewards, np.zeros(self.num_envs, bool)

    def observe(self, rows: np.ndarray) -> Arrays:
        allocate = np.empty if len(rows) == self.num_envs else np.zeros
        images = allocate((self.num_envs, *_IMAGE_SHAPE), np.uint8)
        players = self._players, self._histories, self._pauses
        _draw(self._tiles, self._backdrops, rows, *players, images)
        return {"image": images}

    def infos(self) -> Arrays:
        return {"is_success": self._completions > 0, "completions": self._completions.copy()}

    def render(self, row: int) -> np.ndarray:
        return self.observe(np.array([row]))["image"][row].copy()

    def state(self) -> Arrays:
        return {
            "players": self._players,
            "histories": self._histories,
            "pauses": self._pauses,
            "completions": self._completions,
        }

    def identity(self) -> str:
        return self._text


def _backdrops(tiles: np.ndarray, pads: int) -> np.ndarray:
    """The picture without player and history: [paused, tile stood on, 64, 64, 3]."""
    backdrops = np.empty((2, pads + 1, _GRID, _GRID, 3), np.uint8)
    backdrops[0], backdrops[1] = _WHITE, _PAUSE_GREEN
    backdrops[:, :, tiles == _WALL] = _GREY
    for pad in range(1, pads + 1):
        backdrops[:, :, tiles == pad] = (_COLOURS[pad] + 9 * np.array(_WHITE)) // 10
        backdrops[:, pad, tiles == pad] = _COLOURS[pad]
    return backdrops.repeat(_CELL_PIXELS, axis=2).repeat(_CELL_PIXELS, axis=3)


@jit
def _advance(
    tiles: np.ndarray,
    rows: np.ndarray,
    actions: np.ndarray,
    players: np.ndarray,
    histories: np.ndarray,
    pauses: np.ndarray,
    completions: np.ndarray,
    steps: np.ndarray,
    rewards: np.ndarray,
) -> None:
    pads = histories.shape[1]
    for env in rows:
        player, history, move = players[env], histories[env], _MOVES[actions[env]]
        steps[env] += 1
        pauses[env] = max(pauses[env] - 1, 0)
        tile = tiles[player[0] + move[0], player[1] + move[1]]
        if tile != _WALL:
            player += move

        length = np.count_nonzero(history)
        if tile > _FLOOR and (length == 0 or history[length - 1] != tile):
            if length == pads:
                for entry in range(pads - 1):
                    history[entry] = history[entry + 1]
            history[min(length, pads - 1)] = tile

        solved = pauses[env] == 0
        for entry in range(pads):
            solved &= history[entry] == entry + 1
        if solved:
            rewards[env], pauses[env] = REWARD, PAUSE_STEPS
            completions[env] += 1


@jit
def _paint_cell(image: np.ndarray, row: int, column: int, colour: np.ndarray) -> None:
    for y in range(row * _CELL_PIXELS, (row + 1) * _CELL_PIXELS):
        for x in range(column * _CELL_PIXELS, (column + 1) * _CELL_PIXELS):
            image[y, x, 0], image[y, x, 1], image[y, x, 2] = colour[0], colour[1], colour[2]


@jit
def _draw(
    tiles: np.ndarray,
    backdrops: np.ndarray,
    rows: np.ndarray,
    players: np.ndarray,
    histories: np.ndarray,
    pauses: np.ndarray,
    images: np.ndarray,
) -> None:
    for env in rows:
        row, column = players[env]
        pixels = images[env].ravel()
        backdrop = backdrops[min(pauses[env], 1), tiles[row, column]].ravel()
        for index in range(len(pixels)):  # Numba's slice assignment is far slower
            pixels[index] = backdrop[index]
        _paint_cell(images[env], row, column, _COLOURS[0])
        for entry, pad in enumerate(histories[env]):
            if pad:
                _paint_cell(images[env], _HISTORY_ROW, 2 * entry + 1, _COLOURS[pad])
