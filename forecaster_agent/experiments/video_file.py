"""Frames to an MP4 or a GIF, one at a time, through the ffmpeg that imageio brings."""

import contextlib
import itertools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from forecaster_agent.files import replacing

SUFFIXES = (".mp4", ".gif")
_MP4 = ["-f", "mp4", "-crf", "20", "-preset", "veryfast", "-movflags", "+faststart"]
_LOSSLESS = ["-qp", "0", "-preset", "ultrafast"]


def write_video(path: Path, frames: Iterator[np.ndarray], fps: float) -> None:
    """`frames` are [H, W, 3] uint8 with even sides. `path` is replaced only by a whole video."""
    with replacing(path) as partial, tempfile.TemporaryDirectory() as scratch:
        if path.suffix.lower() == ".mp4":
            _encode(partial, frames, fps, "libx264", "yuv420p", _MP4)
            return
        # Two passes over a file: in one, all frames would wait in memory for their palette.
        source, palette = Path(scratch, "frames.mkv"), Path(scratch, "palette.png")
        _encode(source, frames, fps, "libx264rgb", "rgb24", _LOSSLESS)
        _ffmpeg("-i", source, "-vf", "palettegen", palette)
        mapping = "paletteuse=dither=none:diff_mode=rectangle"
        _ffmpeg("-i", source, "-i", palette, "-lavfi", mapping, "-f", "gif", partial.absolute())


def _encode(
    path: Path, frames: Iterator[np.ndarray], fps: float, codec: str, pixels: str, more: list[str]
) -> None:
    first = next(frames)
    writer = imageio_ffmpeg.write_frames(
        str(path.absolute()), first.shape[1::-1], pix_fmt_out=pixels, fps=fps, quality=None,
        codec=codec, macro_block_size=2, ffmpeg_log_level="error", output_params=more,
    )  # fmt: skip
    with contextlib.closing(writer):
        writer.send(None)
        for frame in itertools.chain([first], frames):
            writer.send(np.ascontiguousarray(frame))
    # The writer ignores ffmpeg's exit status, so a full disk shows only on reading back.
    _ffmpeg("-i", path.absolute(), "-c", "copy", "-f", "null", "-")


def _ffmpeg(*arguments: str | Path) -> None:
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-nostdin", "-v", "error", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise OSError(f"ffmpeg could not write the video: {result.stderr}")
