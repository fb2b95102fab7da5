"""The saved agent: an archive of its settings, spaces and weights."""

import io
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.overrides import TorchFunctionMode

from forecaster_agent.archive import read_archive, write_archive
from forecaster_agent.files import reading

MAX_BYTES = 2**31
"""The most that an agent may unpack to."""
_TOO_LARGE = f"This agent is larger than the {MAX_BYTES >> 30} GiB that a file may hold."
_SIDES = ("observation", "action")

File = str | os.PathLike[str] | io.BufferedIOBase


class SavedAgent(NamedTuple):
    header: dict[str, Any]
    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]
    weights: dict[str, Tensor]


def write_agent(file: File, agent: SavedAgent) -> None:
    """A path gets `.zip` added unless it ends so, and is replaced only by a whole file."""
    tensors = {name: value.to("cpu", copy=True) for name, value in agent.weights.items()}
    header = agent.header | {
        f"{side}_space": _describe(getattr(agent, f"{side}_space"), f"spaces/{side}", tensors)
        for side in _SIDES
    }
    if sum(value.nbytes + 1024 for value in tensors.values()) > MAX_BYTES:  # With its entry.
        raise ValueError(_TOO_LARGE)
    target = _zip_path(file) if isinstance(file, str | os.PathLike) else file
    write_archive(target, "agent", header, tensors)


def read_agent(file: File) -> SavedAgent:
    """Raises ValueError, naming the file, unless it is a whole agent of a known format."""
    source = find_agent(file) if isinstance(file, str | os.PathLike) else file
    with reading(source, "an agent"):
        header, tensors = read_archive(source, "agent", MAX_BYTES)
        observations, actions = (_rebuild(header.pop(f"{side}_space"), tensors) for side in _SIDES)
    return SavedAgent(header, observations, actions, tensors)


def find_agent(name: str | os.PathLike[str]) -> Path:
    """The file that `name` means: itself, itself with `.zip`, or a run folder's agent."""
    path = _zip_path(name) if _zip_path(name).is_file() else Path(name)
    return path / "agent.zip" if path.is_dir() else path


class SizeGuard(TorchFunctionMode):
    """Stops the building of networks, before it allocates, once they outgrow `weights`.

    Without `weights`, the limit is what a file may hold.
    """

    _ALLOCATORS = (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn)
    _LEAST_COST = 2**14
    """Of one tensor, in values: countless tiny layers must be stopped early too."""

    def __init__(self, weights: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self._left, self._message = MAX_BYTES // 4, _TOO_LARGE
        if weights is not None:
            # Doubled, because not all that is allocated is saved.
            self._left = 2 * sum(value.numel() + self._LEAST_COST for value in weights.values())
            self._message = "its settings describe far larger networks than its weights"

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in self._ALLOCATORS and args:
            shape = args[0] if isinstance(args[0], tuple | list) else args
            self._left -= max(math.prod(shape), self._LEAST_COST)
            if self._left < 0:
                raise ValueError(self._message)
        return function(*args, **(kwargs or {}))


def _zip_path(file: str | os.PathLike[str]) -> Path:
    # Appended, not substituted: "agent_0.5" and "agent_0.7" must stay two files.
    path = Path(file)
    return path if path.suffix.lower() == ".zip" else Path(f"{path}.zip")


def _describe(space: spaces.Space[Any], name: str, tensors: dict[str, Tensor]) -> dict[str, Any]:
    """JSON for a space. The bounds of a Box go into `tensors`."""
    if isinstance(space, spaces.Dict):
        parts = enumerate(space.items())
        return {"dict": {key: _describe(part, f"{name}/{i}", tensors) for i, (key, part) in parts}}
    if isinstance(space, spaces.Discrete):
        return {"discrete": int(space.n), "start": int(space.start)}
    assert isinstance(space, spaces.Box)
    tensors[name] = torch.from_numpy(np.stack([space.low, space.high]))
    return {"box": name}


def _rebuild(description: dict[str, Any], tensors: dict[str, Tensor]) -> spaces.Space[Any]:
    if "dict" in description:
        parts = description["dict"].items()
        return spaces.Dict([(key, _rebuild(part, tensors)) for key, part in parts])
    if "discrete" in description:
        return spaces.Discrete(description["discrete"], start=description["start"])
    bounds = tensors.pop(description["box"]).numpy()
    return spaces.Box(bounds[0, ...], bounds[1, ...], dtype=bounds.dtype.type)
