"""The container of agents and checkpoints: a zip of JSON and safetensors, which are only data."""

import contextlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from forecaster_agent.files import check_header, replacing

FORMAT = 1
_MAX_HEADER_BYTES = 2**24
_TENSORS = "weights.safetensors"


def write_archive(
    file: Path | io.BufferedIOBase, kind: str, header: dict[str, Any], tensors: Mapping[str, Tensor]
) -> None:
    """A path is replaced only by a whole file. `tensors` must be on the CPU."""
    header = {"kind": f"forecaster-{kind}", "format": FORMAT} | header
    target = replacing(file) if isinstance(file, Path) else contextlib.nullcontext(file)
    with target as opened, zipfile.ZipFile(opened, "w") as archive:
        # ZipInfo's fixed date makes equal contents equal files.
        archive.writestr(zipfile.ZipInfo(f"{kind}.json"), json.dumps(header, indent=1))
        archive.writestr(zipfile.ZipInfo(_TENSORS), safetensors.torch.save(dict(tensors)))


def read_archive(
    file: Path | io.BufferedIOBase, kind: str, max_bytes: int
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and the tensors, checked against their CRCs. Call it inside `files.reading`."""
    try:
        with zipfile.ZipFile(file) as archive:
            header = json.loads(_member(archive, f"{kind}.json", _MAX_HEADER_BYTES))
            check_header(header, kind, FORMAT)
            return header, safetensors.torch.load(_member(archive, _TENSORS, max_bytes))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"it is empty, cut short, corrupt or no zip file ({error})") from error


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
