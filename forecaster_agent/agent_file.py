"""The saved agent: a zip of `agent.json` and `weights.safetensors`. Nothing in it is ever run."""

import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.torch
import torch
from gymnasium import spaces
from torch import Tensor

from forecaster_agent.files import write_atomically

FORMAT = 1
MAX_BYTES = 2**31
"""The most that an agent may unpack to."""
_MAX_HEADER_BYTES = 2**24
_KIND = "forecaster-agent"
_HEADER, _WEIGHTS = "agent.json", "weights.safetensors"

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
        "kind": _KIND,
        "format": FORMAT,
        "observation_space": _describe(agent.observation_space, "spaces/observation", tensors),
        "action_space": _describe(agent.action_space, "spaces/action", tensors),
    }
    if sum(value.nbytes for value in tensors.values()) > MAX_BYTES - _MAX_HEADER_BYTES:
        raise ValueError(f"This agent is larger than the {MAX_BYTES >> 30} GiB a file may hold.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # ZipInfo's fixed date makes equal agents equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        archive.writestr(zipfile.ZipInfo(_WEIGHTS), safetensors.torch.save(tensors))
    if isinstance(file, str | os.PathLike):
        write_atomically(_zip_path(file), buffer.getvalue())
    else:
        file.write(buffer.getvalue())


def read_agent(file: File) -> SavedAgent:
    """Raises ValueError, naming the file, unless it is a whole agent of a known format."""
    source: Path | io.BufferedIOBase
    if isinstance(file, str | os.PathLike):
        source = _zip_path(file) if _zip_path(file).is_file() else Path(file)
        if source.is_dir():
            source /= "agent.zip"
    else:
        source = file
    try:
        with zipfile.ZipFile(source) as archive:
            header = json.loads(_member(archive, _HEADER, _MAX_HEADER_BYTES))
            if not isinstance(header, dict) or header.get("kind") != _KIND:
                raise ValueError("it was not saved by this package")
            if header["format"] > FORMAT:
                raise ValueError(
                    f"it has format {header['format']} and this version reads up to {FORMAT}; "
                    "upgrade forecaster"
                )
            tensors = safetensors.torch.load(_member(archive, _WEIGHTS, MAX_BYTES))
        both = [
            _rebuild(header.pop(f"{side}_space"), tensors) for side in ("observation", "action")
        ]
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, safetensors.SafetensorError),
        *(ValueError, KeyError, TypeError, AttributeError, AssertionError, RuntimeError),
    ) as error:
        raise unreadable(file, error) from error
    return SavedAgent(header, both[0], both[1], tensors)


def unreadable(file: File, error: Exception) -> ValueError:
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else "the stream"
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
    if isinstance(error, zipfile.BadZipFile):
        cause = f"it is empty, cut short, corrupt or no zip file ({cause})"
    return ValueError(f"Cannot load {name} as an agent: {cause}.")


def _zip_path(file: str | os.PathLike[str]) -> Path:
    # Appended, not substituted: "agent_0.5" and "agent_0.7" must stay two files.
    path = Path(file)
    return path if path.suffix.lower() == ".zip" else Path(f"{path}.zip")


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"it holds no {name}, so it was not saved by this package")
    info = archive.getinfo(name)
    if info.file_size > limit:
        raise ValueError(f"its {name} would unpack to more than {limit >> 20} MiB")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"its {name} is compressed in an unsupported way")
    with archive.open(info) as member:
        return member.read(info.file_size)  # A sized read never unpacks more than was declared.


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
