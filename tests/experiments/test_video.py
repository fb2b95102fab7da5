import tracemalloc

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
import torch
from PIL import Image

from forecaster_agent import Director, Forecaster, record_video
from forecaster_agent.experiments import dashboard
from forecaster_agent.experiments.plan_view import GoalView, as_picture, view_plan

from . import tiny


@pytest.fixture(scope="module")
def ant():
    return Forecaster.load(tiny.FIXTURES / "maze_agent.zip")


def read_frames(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(raw, np.uint8).reshape(height, width, 3) for raw in reader])


def test_an_mp4_shows_the_maze_and_the_chosen_branch(ant, tmp_path):
    env = gym.make("EgoAntMaze-S-v0")
    frames = read_frames(record_video(ant, env, tmp_path / "new" / "a.MP4", steps=20, width=640))
    assert frames.shape == (20 // 4 + 25, 360, 640, 3)
    maze = env.unwrapped.render_view("overhead", 312, 312).astype(int)
    assert np.abs(frames[-1, 36:348, 12:324] - maze).mean() < 4
    highlighted = (np.abs(frames[0, 170:, 336:] - np.array([255, 197, 61])).max(-1) < 40).any(0)
    assert 60 < np.ptp(np.flatnonzero(highlighted)) < 72  # One card of the four.


def test_a_maze_episode_ends_at_the_goal(ant, tmp_path):
    class AtTheGoal(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            layout = self.unwrapped.layout
            qpos = [*layout.position(*layout.goal), 0, 1] + [0] * 11
            return self.env.reset(seed=seed, options={"qpos": qpos})

    env = AtTheGoal(gym.make("EgoAntMaze-S-v0"))
    assert len(read_frames(record_video(ant, env, tmp_path / "a.mp4", width=160))) == 1 + 25


def test_a_gif_of_director_in_another_environment(tmp_path):
    model = Director("pixels", "PinPad-3-v0", seed=0, verbose=0, **tiny.SETTINGS)
    with Image.open(record_video(model, "PinPad-3-v0", tmp_path / "a.gif", steps=6)) as gif:
        assert (gif.format, gif.size) == ("GIF", (800, 450))
        assert gif.n_frames > 6


def test_memory_stays_flat_over_many_episodes(tmp_path):
    model = Forecaster.load(tiny.FIXTURES / "run")
    env, peaks = gym.make("CartPole-v1", render_mode="rgb_array"), []
    env.render = lambda: np.zeros((8, 8, 3), np.uint8)
    for episodes in (2, 12):
        tracemalloc.start()
        record_video(model, env, tmp_path / "a.mp4", episodes=episodes, steps=1, width=320)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 5 * 320 * 180 * 3


def test_the_plan_shown_is_the_plan_followed(ant):
    observation, _ = gym.make("EgoAntMaze-S-v0").reset(seed=0)
    _, state, thought = ant.think(observation)
    plan = view_plan(ant.agent, torch.tensor(state.goal[0]), thought.plan)
    chosen = plan.branches[plan.chosen]
    assert chosen.score == max(branch.score for branch in plan.branches)
    assert chosen.goal.values == pytest.approx(state.goal[0], abs=0.02)
    shrunk = observation["image"].reshape(4, 16, 4, 16, 3).mean((1, 3))
    assert as_picture(thought.sights[0].image[0], 4) == pytest.approx(shrunk, abs=1)


@pytest.mark.parametrize(
    ("motion", "rows", "columns"),
    [
        ([1, 0, 0], (25, 80), (85, 115)),
        ([0, 1, 0], (75, 100), (35, 95)),
        ([0, 0, 1], (15, 125), (15, 80)),
    ],
    ids=["forward is up", "left is left", "a left turn runs anticlockwise"],
)
def test_a_motion_goal_points_the_right_way(motion, rows, columns):
    goal = GoalView(np.array(motion, float), dashboard.MAZE_MOTIONS, None)
    tile = dashboard.Dashboard("", "", True, 1280)._goal(goal, 200, "#ff0000")
    drawn = np.argwhere(np.asarray(tile)[:165, :, 0] > 200).mean(0)
    assert rows[0] < drawn[0] < rows[1]
    assert columns[0] < drawn[1] < columns[1]


def test_the_sensors_drawn_as_motion_measure_it():
    env = gym.make("EgoAntMaze-S-v0", obs_type="state")
    qvel = np.zeros(14)
    qvel[[0, 1, 5]] = 1, 2, 3
    state = {"qpos": [0, -3.6, 1, 1] + [0] * 11, "qvel": qvel}
    proprio = env.reset(options=state)[0]["proprio"]
    assert proprio[list(dashboard.MAZE_MOTIONS)] == pytest.approx([1, 2, 3], abs=0.05)


def test_a_failed_recording_keeps_the_old_video(ant, tmp_path):
    (tmp_path / "a.mp4").write_text("old")
    broken = gym.wrappers.TransformReward(gym.make("EgoAntMaze-S-v0"), lambda reward: 1 / reward)
    with pytest.raises(ZeroDivisionError):
        record_video(ant, broken, tmp_path / "a.mp4", width=160)
    assert list(tiny.contents(tmp_path).values()) == [b"old"]


def test_an_environment_that_cannot_be_recorded_is_refused(ant, tmp_path):
    with pytest.raises(ValueError, match="render_mode"):
        record_video(ant, gym.make("CartPole-v1"), tmp_path / "a.mp4")
    with pytest.raises(TypeError, match=r"gym\.make"):
        record_video(ant, gym.make_vec("CartPole-v1"), tmp_path / "a.mp4")
