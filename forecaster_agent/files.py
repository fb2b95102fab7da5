"""Writing files so that a crash or a full disk leaves the old version whole."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new file to write, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        partial.touch(exist_ok=False)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno is not None:  # Name the file that the user knows.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(pattern: Path) -> None:
    """Delete what killed processes left of files whose names match `pattern`."""
    for partial in list(pattern.parent.glob(f".{pattern.name}.*.partial")):
        partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode())


def read_text(path: Path, max_bytes: int) -> str:
    """UTF-8, with or without a byte order mark."""
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValueError(f"it is larger than the limit of {max_bytes >> 20} MiB")
    return content.decode("utf-8-sig")


@contextlib.contextmanager
def reading(file: object, what: str) -> Iterator[None]:
    """Turns whatever a damaged file makes the block raise into a ValueError that names it."""
    try:
        yield
    except FileNotFoundError, PermissionError:
        raise
    except Exception as error:
        name = os.fspath(file) if isinstance(file, str | os.PathLike) else "the stream"
        cause = str(error).rstrip(".")
        if isinstance(error, KeyError):
            cause += " is missing"
        elif isinstance(error, UnicodeDecodeError):
            cause = "it is not UTF-8 text"
        raise ValueError(f"Cannot load {name} as {what}: {cause}.") from error


def check_header(header: object, kind: str, newest: int) -> None:
    """Every file that this package writes starts by saying what it is, and in which format."""
    if not isinstance(header, dict) or header.get("kind") != f"forecaster-{kind}":
        raise ValueError("it was not saved by this package")
    if header["format"] > newest:
        raise ValueError(
            f"it has format {header['format']} and this version reads up to {newest}; "
            "upgrade forecaster"
        )
