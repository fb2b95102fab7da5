"""Convolutional image networks. Images are flat, [..., C * S * S], on both sides."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from forecaster_agent.nn.layers import ACTIVATIONS

_HALVINGS = 4


class ConvEncoder(nn.Module):
    def __init__(self, channels: int, size: int, depth: int, activation: str) -> None:
        super().__init__()
        self.shape = (channels, size, size)
        self.activation = ACTIVATIONS[activation]
        widths = [channels] + [depth << i for i in range(_HALVINGS)]
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 4, 2, 1), nn.GroupNorm(1, b)) for a, b in pairwise(widths)
        )
        self.outputs = widths[-1] * (size >> _HALVINGS) ** 2

    def forward(self, image: Tensor) -> Tensor:
        # A quarter faster on a CPU. The decoder would be slower that way.
        x = image.reshape(-1, *self.shape).contiguous(memory_format=torch.channels_last)
        for stage in self.stages:
            x = self.activation(stage(x))
        return x.reshape(*image.shape[:-1], -1)


class ConvDecoder(nn.Module):
    def __init__(self, inputs: int, channels: int, size: int, depth: int, activation: str) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[activation]
        widths = [depth << i for i in reversed(range(_HALVINGS))] + [channels]
        side = size >> _HALVINGS
        self.shape = (widths[0], side, side)
        self.project = nn.Linear(inputs, widths[0] * side * side)
        self.norms = nn.ModuleList(nn.GroupNorm(1, width) for width in widths[:-1])
        self.stages = nn.ModuleList(nn.ConvTranspose2d(a, b, 4, 2, 1) for a, b in pairwise(widths))

    def forward(self, state: Tensor) -> Tensor:
        x: Tensor = self.project(state).reshape(-1, *self.shape)
        for norm, stage in zip(self.norms, self.stages, strict=True):
            x = stage(self.activation(norm(x)))
        return x.reshape(*state.shape[:-1], -1)
