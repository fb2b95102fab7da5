"""Between an environment's spaces and the flat arrays that the agent works with."""

import dataclasses
import math
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from forecaster_agent.config import Config
from forecaster_agent.pixels import palette_size, palettes, thumbnails

Observation = np.ndarray | dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Shapes:
    """All that the networks need to know of an environment."""

    channels: int
    """Of all images together; 0 without any."""
    sensors: int
    """Values in all vectors together; 0 without any."""
    actions: int
    """Continuous values, or discrete choices."""
    discrete: bool


def image_parts(config: Config, channels: int) -> list[int]:
    """The lengths of what a flat image holds: pixels and, with `colour_levels`, a palette."""
    sizes = [channels * config.image_size**2, palette_size(channels, config.colour_levels)]
    return sizes if sizes[1] else sizes[:1]


def image_layout(space: spaces.Space[Any]) -> Literal["HW", "HWC", "CHW"] | None:
    """How an image's axes are ordered, or None if the space holds no image."""
    if not isinstance(space, spaces.Box):
        return None
    shape = space.shape
    if len(shape) == 2 and space.dtype == np.uint8:
        return "HW"
    if len(shape) != 3 or not (space.dtype == np.uint8 or space.is_bounded()):
        return None
    return "CHW" if shape[0] < min(shape[1:]) else "HWC"


class ObservationReader:
    """Turns observations into one flat image [N, P] of bytes and one vector [N, V]."""

    def __init__(self, space: spaces.Space[Any], use_images: bool) -> None:
        parts = dict(sorted(space.items())) if isinstance(space, spaces.Dict) else {None: space}
        self.images: dict[Any, spaces.Box] = {}
        self.vectors: dict[Any, spaces.Box | spaces.Discrete[Any]] = {}
        for key, part in parts.items():
            if not isinstance(part, spaces.Box | spaces.Discrete):
                raise ValueError(
                    f"The {_name(key)} is a {type(part).__name__}; Box, Discrete and a flat Dict "
                    "of them are supported. Gymnasium's FlattenObservation wrapper converts it."
                )
            if not (isinstance(part, spaces.Box) and image_layout(part)):
                if spaces.flatdim(part):
                    self.vectors[key] = part
            elif use_images:
                self.images[key] = part
        if not self.images and not self.vectors:
            raise ValueError('The observation holds no vector: use the policy "pixels".')
        self.sensors = sum(spaces.flatdim(part) for part in self.vectors.values())
        self.channels = sum(map(_channels, self.images.values()))

    def check(self, space: spaces.Space[Any]) -> None:
        """Refuse a space whose observations this reader would not understand."""
        ours = self.vectors | self.images
        parts = space.spaces if isinstance(space, spaces.Dict) else {None: space}
        for key, wanted in ours.items():
            given = parts.get(key)
            if key in self.images and isinstance(given, spaces.Box):
                low, high = (
                    _match_channel_axis(x, self.images[key].shape) for x in (given.low, given.high)
                )
                given = spaces.Box(low, high, dtype=low.dtype.type)
            if given != wanted:
                raise ValueError(f"The agent's {_name(key)} is {wanted}, not {parts.get(key)}.")

    def batched(self, observation: Any) -> tuple[Observation, bool]:
        """The observation with a batch axis, and whether it came with one."""
        arrays, counts = {}, set()
        for key, space in (self.vectors | self.images).items():
            if key is not None and not (isinstance(observation, dict) and key in observation):
                raise ValueError(f"The observation must be a dict with the key {key!r}.")
            array = np.asarray(_part(observation, key))
            shape = space.shape or ()
            if key in self.images:
                array = _match_channel_axis(array, shape)
            if shape not in (array.shape, array.shape[1:]):
                raise ValueError(f"The {_name(key)} has shape {array.shape}, not {shape}.")
            counts.add(None if array.shape == shape else len(array))
            arrays[key] = array[None] if array.shape == shape else array
        if len(counts) > 1:
            raise ValueError("The observation's keys differ in their number of environments.")
        return arrays.get(None, arrays), counts != {None}

    def count(self, observation: Observation) -> int:
        return len(_part(observation, next(iter(self.vectors or self.images))))

    def vector(self, observation: Observation) -> np.ndarray:
        parts = [np.empty((self.count(observation), 0), np.float32)]
        for key, space in self.vectors.items():
            value = _part(observation, key)
            if isinstance(space, spaces.Discrete):
                value = value.reshape(-1, 1) == space.start + np.arange(space.n)
            parts.append(_finite(value.reshape(len(value), -1).astype(np.float32), key))
        return parts[-1] if len(parts) <= 2 else np.concatenate(parts, 1)

    def image(self, observation: Observation, rows: np.ndarray, config: Config) -> np.ndarray:
        """[n, sum(image_parts)]: the pixels of all images, then the first one's palette."""
        images = []
        for key, space in self.images.items():
            pixels = _match_channel_axis(_part(observation, key)[rows], space.shape)
            if space.dtype != np.uint8:
                span = np.maximum(space.high.astype(np.float32) - space.low, 1e-9)
                pixels = ((_finite(pixels, key) - space.low) / span).clip(0, 1) * 255
                pixels = pixels.round().astype(np.uint8)
            planes = pixels.astype(np.uint8, copy=False)
            layout = image_layout(space)
            if layout != "CHW":
                planes = planes[:, None] if layout == "HW" else planes.transpose(0, 3, 1, 2)
            images.append(planes)
        parts = [thumbnails(planes, config.image_size) for planes in images]
        if images and config.colour_levels:
            parts.append(palettes(images[0], config.colour_levels))
        return np.concatenate([np.empty((len(rows), 0), np.uint8), *parts], 1)


class ActionWriter:
    """Turns the agent's actions, in [-1, 1] or one-hot, into the environment's."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        if not isinstance(space, spaces.Box | spaces.Discrete):
            raise ValueError(
                f"The action space is a {type(space).__name__}; use a Discrete or a bounded Box, "
                "for example through Gymnasium's TransformAction wrapper."
            )
        if isinstance(space, spaces.Box) and not (space.is_bounded() and space.dtype.kind == "f"):  # type: ignore[union-attr]
            raise ValueError(
                f"The action space {space} must hold floats with finite bounds: declare them, "
                "for example through Gymnasium's TransformAction wrapper."
            )
        self.space = space
        self.discrete = isinstance(space, spaces.Discrete)
        self.size = spaces.flatdim(space)

    def __call__(self, action: np.ndarray) -> np.ndarray:
        space = self.space
        if isinstance(space, spaces.Discrete):
            return np.asarray(space.start + action.argmax(-1))
        share = (action.reshape(len(action), *space.shape) + 1) / 2
        scaled = space.low * (1 - share) + space.high * share
        return np.asarray(np.minimum(np.maximum(scaled, space.low), space.high), space.dtype)


def _match_channel_axis(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """SB3 moves the channels of some environments first and leaves others as they are."""
    if array.ndim < 3 or len(shape) < 3 or array.shape[-3:] == shape:
        return array
    for move in ((-1, -3), (-3, -1)):
        if (moved := np.moveaxis(array, *move)).shape[-3:] == shape:
            return moved
    return array


def _channels(space: spaces.Box) -> int:
    return {"HW": 1, "HWC": space.shape[-1], "CHW": space.shape[0]}[image_layout(space) or "HW"]


def _part(observation: Any, key: str | None) -> Any:
    return observation if key is None else observation[key]


def _name(key: str | None) -> str:
    return "observation" if key is None else f"observation {key!r}"


class NotFiniteError(ValueError):
    """The environment gave a NaN or an infinity."""


def _finite(values: np.ndarray, key: str | None) -> np.ndarray:
    if not math.isfinite(values.sum(dtype=np.float64)):
        raise NotFiniteError(f"The {_name(key)} holds a NaN or an infinity")
    return values
