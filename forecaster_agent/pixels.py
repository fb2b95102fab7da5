"""What the agent keeps of a frame: a thumbnail, and colour histograms.

The histograms say what is in view however the camera sways. `planes` are bytes [N, C, H, W].
"""

import numpy as np

from forecaster_envs.jit import jit

_STRIPS = 2
"""Left and right are counted apart."""
_MOST_SAMPLES = 32
"""Along each side of an image."""


def thumbnails(planes: np.ndarray, size: int) -> np.ndarray:
    """Bytes [N, C * size * size], each new pixel the mean of those it covers."""
    if planes.shape[2:] != (size, size):
        pixels = np.ascontiguousarray(planes.transpose(0, 2, 3, 1))
        planes = np.empty((*planes.shape[:2], size, size), np.uint8)
        _shrink(pixels.reshape(*pixels.shape[:2], -1), planes)
    return planes.reshape(len(planes), -1)


@jit
def _shrink(lines: np.ndarray, out: np.ndarray) -> None:
    """`lines` [N, H, W * C] into `out` [N, C, size, size], with adaptive pooling's windows."""
    count, channels, size, _ = out.shape
    height, width = lines.shape[1], lines.shape[2] // channels
    band = np.empty(width * channels, np.uint32)
    for n, i in np.ndindex(count, size):
        top, bottom = i * height // size, -(-(i + 1) * height // size)
        band[:] = 0
        for y in range(top, bottom):
            for k in range(len(band)):
                band[k] += lines[n, y, k]
        for j in range(size):
            left, right = j * width // size, -(-(j + 1) * width // size)
            for channel in range(channels):
                total = 0
                for x in range(left, right):
                    total += band[x * channels + channel]
                out[n, channel, i, j] = np.rint(total / ((bottom - top) * (right - left)))


def palette_size(channels: int, levels: int) -> int:
    return _STRIPS * levels ** min(channels, 3) if channels else 0


def palettes(planes: np.ndarray, levels: int) -> np.ndarray:
    """Bytes [N, palette_size]: the root of each colour's share of a strip.

    Colours are those of the first three channels.
    """
    down, across = (max(1, side // _MOST_SAMPLES) for side in planes.shape[2:])
    samples = planes[:, :3, ::down, ::across]
    count, channels, height, width = samples.shape
    counts = np.zeros((count, palette_size(channels, levels)), np.int64)
    _count_colours(samples, levels, counts)
    shares = counts * (_STRIPS / (height * width))
    return (255 * np.sqrt(shares.clip(max=1))).round().astype(np.uint8)


@jit
def _count_colours(samples: np.ndarray, levels: int, counts: np.ndarray) -> None:
    count, channels, height, width = samples.shape
    level = np.empty(256, np.int64)
    for value in range(256):  # Finer among dark colours, where shading crowds them together.
        level[value] = int(np.sqrt(value / 256) * levels)
    for n, x in np.ndindex(count, width):
        strip = x * _STRIPS // width
        for y in range(height):
            colour = strip
            for channel in range(channels):
                colour = colour * levels + level[samples[n, channel, y, x]]
            counts[n, colour] += 1
