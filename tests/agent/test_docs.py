"""The manual's Python runs, with its training runs and episodes cut short."""

import functools
import re
from pathlib import Path

import gymnasium as gym
import pytest

from forecaster_agent import Forecaster
from forecaster_agent.experiments import video
from forecaster_agent.hierarchy.agent import GOAL_SPACES

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/agent.md", "docs/method.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    learn, record = Forecaster.learn, video.record_video
    monkeypatch.setattr(Forecaster, "learn", lambda model, _: learn(model, 320))
    monkeypatch.setattr(video, "record_video", functools.partial(record, steps=12, width=320))
    monkeypatch.setattr(gym, "make", functools.partial(gym.make, max_episode_steps=10))
    monkeypatch.setitem(GOAL_SPACES, "first_two", None)  # So that it is removed again.
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(block, names)
    assert names["model"].num_timesteps == 320
