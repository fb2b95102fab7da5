"""Colour histograms, which say what is in view however the camera sways."""

import numpy as np

_STRIPS = 2
"""Left and right are counted apart."""
_MOST_SAMPLES = 32
"""Along each side of an image."""


def palette_size(channels: int, levels: int) -> int:
    return _STRIPS * levels ** min(channels, 3) if channels else 0


def palettes(planes: np.ndarray, levels: int) -> np.ndarray:
    """Bytes [N, C, H, W] to bytes [N, palette_size]: the root of each colour's share of a strip.

    Colours are those of the first three channels.
    """
    down, across = (max(1, side // _MOST_SAMPLES) for side in planes.shape[2:])
    samples = planes[:, :3, ::down, ::across]
    count, channels, height, width = samples.shape
    # Finer among dark colours, where shading crowds them together.
    level = (np.sqrt(np.arange(256) / 256) * levels).astype(np.int32)
    bins = _STRIPS * np.arange(count)[:, None, None] + np.arange(width) * _STRIPS // width
    for channel in range(channels):
        bins = bins * levels + level[samples[:, channel]]
    size = palette_size(channels, levels)
    shares = np.bincount(bins.ravel(), minlength=count * size) * (_STRIPS / (height * width))
    return (255 * np.sqrt(shares.clip(max=1))).round().astype(np.uint8).reshape(count, size)
