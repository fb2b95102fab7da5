"""One frame of a video: the world on the left, the agent's view and plan on the right."""

import functools
import math
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from forecaster_agent.experiments.plan_view import GoalView, PlanView

WIDTH, HEIGHT = 1280, 720
WORLD = 624
"""Side of the square in which the world is shown."""
MOST_BRANCHES = 4
"""Of a wider search, the best are shown."""
MAZE_MOTIONS = (20, 21, 25)
"""The entries of the ant's `proprio` that hold its forward and leftward speed and left turn."""

_MARGIN, _TOP, _RIGHT = 24, 72, 672
_TILE, _TILE_PITCH = 184, 200
_CARD, _CARD_PITCH, _CARD_TOP, _CARD_HEIGHT = 137, 149, 340, 356
_BACK, _PANEL, _LINE = "#12151b", "#1e232d", "#3b4352"
_TEXT, _FAINT, _ACCENT = "#eef1f6", "#9aa4b5", "#ffc53d"
_OVERSAMPLING = 3  # Pillow draws without antialiasing.


class Dashboard:
    """`lookahead` says how far the search forecasts; `ant` lets motion goals be drawn as such."""

    def __init__(self, title: str, lookahead: str, ant: bool, width: int) -> None:
        self._title, self._lookahead, self._ant = title, lookahead, ant
        self.scale = width / WIDTH
        self._size = (2 * round(width / 2), 2 * round(HEIGHT * self.scale / 2))
        self._backdrop = Image.new("RGB", (WIDTH, HEIGHT), _BACK)

    def show_plan(self, plan: PlanView) -> None:
        """Draw all that stays the same until the next decision."""
        image = self._backdrop = Image.new("RGB", (WIDTH, HEIGHT), _BACK)
        _write(image, (_MARGIN, 38), self._title, 26, _TEXT, bold=True)
        goal = "Current goal" + ", decoded" * (plan.goal.picture is not None)
        expected = plan.branches[plan.chosen].expected if plan.branches else None
        tiles = {
            "The agent's view": _picture(None, _TILE, "no camera"),
            goal: self._goal(plan.goal, _TILE, _ACCENT),
            f"Expected in {self._lookahead}": _picture(expected, _TILE, "no picture"),
        }
        for column, (caption, tile) in enumerate(list(tiles.items())[: 2 + bool(plan.branches)]):
            left = _RIGHT + column * _TILE_PITCH
            _write(image, (left, _TOP + 9), caption, 16, _FAINT)
            image.paste(tile, (left, _TOP + 26))
        heading = "Search: candidate goals, their scores and forecasts"
        if len(plan.branches) > MOST_BRANCHES:
            heading = f"Search: the best {MOST_BRANCHES} of {len(plan.branches)} candidate goals"
        elif not plan.branches:
            heading = "No search: the manager's goal is taken as it is"
        _write(image, (_RIGHT, _CARD_TOP - 18), heading, 16, _FAINT)
        ranked = np.argsort([-branch.score for branch in plan.branches], kind="stable")
        for column, index in enumerate(sorted(ranked[:MOST_BRANCHES].tolist())):
            image.paste(self._card(plan, index), (_RIGHT + column * _CARD_PITCH, _CARD_TOP))

    def frame(self, world: np.ndarray, view: np.ndarray | None, status: str) -> np.ndarray:
        """`world` and `view` are [H, W, 3] uint8 of any size, and so is the result."""
        image = self._backdrop.copy()
        _write(image, (WIDTH - _MARGIN, 38), status, 18, _TEXT, anchor="rm")
        if view is not None:
            image.paste(_picture(view, _TILE), (_RIGHT, _TOP + 26))
        image = image.resize(self._size, Image.Resampling.BICUBIC)
        # Pasted after scaling, so that a world rendered at its final size stays sharp.
        side, scene = round(WORLD * self.scale), Image.fromarray(world).convert("RGB")
        zoom = side / max(scene.size)
        size = (max(1, round(scene.width * zoom)), max(1, round(scene.height * zoom)))
        scene = scene.resize(size, Image.Resampling.BOX)
        left, top = (round(edge * self.scale) for edge in (_MARGIN, _TOP))
        image.paste(scene, (left + (side - size[0]) // 2, top + (side - size[1]) // 2))
        return np.asarray(image)

    def _card(self, plan: PlanView, index: int) -> Image.Image:
        branch, chosen = plan.branches[index], index == plan.chosen
        colour, side, middle = _ACCENT if chosen else _FAINT, _CARD - 16, _CARD // 2
        card = Image.new("RGB", (_CARD, _CARD_HEIGHT), _PANEL)
        card.paste(self._goal(branch.goal, side, colour), (8, 34))
        card.paste(_picture(branch.expected, side, "no picture"), (8, _CARD_HEIGHT - side - 8))
        name = "chosen" if chosen else f"candidate {index + 1}"
        _write(card, (middle, 19), name, 15, colour, "mm", bold=chosen)
        _write(card, (middle, 180), f"{branch.score:z.3f}", 22, colour, "mm", bold=chosen)
        scores = [other.score for other in plan.branches]
        share = (branch.score - min(scores) + 1e-9) / (max(scores) - min(scores) + 1e-9)
        draw = ImageDraw.Draw(card)
        draw.rectangle((8, 202, 7 + side, 210), _LINE)
        draw.rectangle((8, 202, 11 + share * (side - 4), 210), colour)
        if chosen:
            draw.rectangle((0, 0, _CARD - 1, _CARD_HEIGHT - 1), outline=_ACCENT, width=3)
        return card

    def _goal(self, goal: GoalView, side: int, colour: str) -> Image.Image:
        if goal.picture is not None:
            return _picture(goal.picture, side)
        large = Image.new("RGB", (side * _OVERSAMPLING,) * 2, _PANEL)
        if self._ant and goal.sensors == MAZE_MOTIONS:
            _draw_motion(large, goal.values, colour)
        else:
            _draw_bars(large, goal, colour)
        return large.reduce(_OVERSAMPLING)


def _draw_motion(image: Image.Image, motion: np.ndarray, colour: str) -> None:
    """From above with the ant facing up: an arrow for its step, and an arc for its turn."""
    draw, side = ImageDraw.Draw(image), image.width
    forward, left, turn = motion.tolist()
    centre, radius = complex(side / 2, 0.44 * side), 0.35 * side
    ring = [centre + radius * 1j ** (quarter / 16) for quarter in range(65)]
    draw.line([(point.real, point.imag) for point in ring], _LINE, side // 100)
    draw.circle((centre.real, centre.imag), side / 30, _LINE)
    step = -0.85 * radius * complex(left, forward)
    _draw_arrow(draw, centre + step * np.linspace(0, 1, 40), side, colour)
    _draw_arrow(draw, centre - 1j * radius * 1j ** -np.linspace(0, 1.3 * turn, 40), side, colour)
    words = [("back", "forward"), ("step right", "step left"), ("turn right", "turn left")]
    strongest = int(np.abs(motion).argmax())
    word = words[strongest][int(motion[strongest] > 0)]
    _write(image, (side // 2, int(0.91 * side)), word, side // 9, colour, "mm")


def _draw_arrow(draw: ImageDraw.ImageDraw, path: np.ndarray, side: int, colour: str) -> None:
    """Along `path`, whose points are complex. One shorter than its own head is left out."""
    tip, head = path[-1], side / 10
    shaft = path[np.abs(path - tip) > 0.9 * head]
    if len(shaft):
        draw.line([(point.real, point.imag) for point in shaft], colour, side // 28, "curve")
        across = 0.6j * (tip - shaft[-1])
        corners = (tip, shaft[-1] + across, shaft[-1] - across)
        draw.polygon([(point.real, point.imag) for point in corners], colour)


def _draw_bars(image: Image.Image, goal: GoalView, colour: str) -> None:
    """The goal's values, each under its sensor's number if it has one."""
    draw, side = ImageDraw.Draw(image), image.width
    heights = 0.3 * side * goal.values / max(np.abs(goal.values).max(), 1e-9)
    pitch, zero = 0.9 * side / len(heights), 0.55 * side
    draw.line((0.05 * side, zero, 0.95 * side, zero), _LINE, side // 100)
    for index, height in enumerate(heights):
        middle = 0.05 * side + (index + 0.5) * pitch
        draw.line((middle, zero, middle, zero - height), colour, math.ceil(0.6 * pitch))
        if goal.sensors:
            name = f"#{goal.sensors[index]}"
            _write(image, (int(middle), side // 8), name, side // 11, _FAINT, "mm")


def _picture(pixels: np.ndarray | None, side: int, absent: str = "") -> Image.Image:
    if pixels is not None:
        return Image.fromarray(pixels).resize((side, side), Image.Resampling.NEAREST)
    image = Image.new("RGB", (side, side), _PANEL)
    _write(image, (side // 2, side // 2), absent, 14, _FAINT, "mm")
    return image


def _write(
    image: Image.Image,
    at: tuple[int, int],
    text: str,
    size: int,
    colour: str,
    anchor: str = "lm",
    bold: bool = False,
) -> None:
    ImageDraw.Draw(image).text(at, text, colour, _font(size, bold), anchor)


@functools.cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    return ImageFont.truetype(fonts / f"DejaVuSans{'-Bold' * bold}.ttf", size)
