"""Thumbnails, palettes, and the novelty that is read from them."""

import math

import numpy as np
import pytest
import torch

from forecaster_agent.models.colours import Colours
from forecaster_agent.nn.running import Standardizer
from forecaster_agent.pixels import palettes, thumbnails


@pytest.mark.parametrize("shape", [(3, 64, 64), (1, 84, 84), (4, 21, 13), (2, 5, 3), (3, 8, 8)])
def test_thumbnails_are_adaptive_pooling(shape):
    planes = np.random.default_rng(0).integers(256, size=(3, *shape), dtype=np.uint8)
    means = torch.nn.functional.adaptive_avg_pool2d(torch.from_numpy(planes).double(), 8)
    assert np.abs(thumbnails(planes, 8) - means.flatten(1).numpy()).max() < 0.500001


def test_a_palette_holds_the_root_of_each_colours_share_of_each_half():
    planes = np.zeros((2, 3, 2, 4), np.uint8)
    planes[0, 0, 0, 0] = 255  # One of the left half's four pixels is red.
    planes[1, 2, :, 2:] = 255  # The whole right half is blue.
    black, blue, red = 0, 1, 4
    wanted = np.zeros((2, 2, 8))
    wanted[0, 0, [black, red]] = 221, 128
    wanted[0, 1, black] = wanted[1, 0, black] = wanted[1, 1, blue] = 255
    assert palettes(planes, levels=2).tolist() == wanted.reshape(2, 16).tolist()


def test_a_colour_is_as_rare_as_its_share_of_replay_says():
    common, rare, new = 255 * torch.eye(3, dtype=torch.uint8)
    colours = Colours(3)
    colours.survey(torch.stack([common] * 9 + [rare]))
    rarity = colours.rarity(torch.stack([common, rare, new]))
    typical = -0.9 * math.log(0.9) - 0.1 * math.log(0.1)
    wanted = [-math.log(share) - typical for share in (0.9, 0.1, 2e-4)]
    assert rarity.tolist() == pytest.approx(wanted, abs=0.01)


def test_pixels_and_palettes_each_share_one_spread():
    scale = Standardizer(3, groups=[2, 1])
    scale.update(torch.tensor([[1.0, 7, 2], [-1, -7, -2]]))
    assert scale(torch.tensor([5.0, 10, 6])).tolist() == pytest.approx([1, 2, 3], rel=1e-4)
