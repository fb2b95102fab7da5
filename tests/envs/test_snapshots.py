import io

import gymnasium as gym
import numpy as np
import pytest

import forecaster_envs

IDS = ["EgoAntMaze-S-v0", "PinPad-3-v0"]


def through_a_file(snapshot):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **snapshot)
    file.seek(0)
    return np.load(file)


@pytest.mark.parametrize("env_id", IDS)
def test_a_new_env_continues_exactly_to_its_time_limit_and_next_episode(env_id, play, same):
    env, other = (gym.make(env_id, max_episode_steps=60, render_mode="rgb_array") for _ in range(2))
    env.reset(seed=0)
    play(env, 40)
    forecaster_envs.restore(other, through_a_file(env.unwrapped.snapshot()))
    expected, got = ([play(e, 20), e.render(), e.reset()] for e in (env, other))
    assert same(got, expected)
    assert [step[3] for step in got[0]] == [False] * 19 + [True]


@pytest.mark.parametrize("steps", [17, 20], ids=["mid-episode", "reset pending"])
@pytest.mark.parametrize("env_id", IDS)
def test_a_vector_env_rewinds_and_moves_to_another(env_id, steps, play, same):
    env, other = (
        gym.make_vec(env_id, num_envs=3, num_threads=n, max_episode_steps=20) for n in (1, 2)
    )
    env.reset(seed=0)
    play(env, steps)
    snapshot = env.snapshot()
    expected = play(env, 30)
    for target in (env, other):
        target.restore(through_a_file(snapshot))
        assert same(play(target, 30), expected)


def test_a_reached_goal_stays_reached(maze, pose):
    maze.reset(options={"qpos": pose(-3.6, 3.6)})
    snapshot = maze.unwrapped.snapshot()
    maze.reset()
    snapshot["physics"] = maze.unwrapped.snapshot()["physics"]  # back at the start
    maze.unwrapped.restore(snapshot)
    assert maze.step(np.zeros(8))[1] == 1


@pytest.mark.parametrize(
    ("env_id", "num_envs", "message"),
    [
        ("EgoAntMaze-M-v0", 2, "another layout"),
        ("EgoAntMaze-S-v0", 3, "these 2 environments need"),
        ("PinPad-3-v0", 2, "not a snapshot of this environment"),
    ],
)
def test_a_foreign_snapshot_is_refused_and_changes_nothing(env_id, num_envs, message, same):
    env, other = gym.make_vec("EgoAntMaze-S-v0", 2), gym.make_vec(env_id, num_envs)
    env.reset(seed=0), other.reset(seed=1)
    before = env.snapshot()
    with pytest.raises(ValueError, match=message):
        env.restore(other.snapshot())
    assert same(env.snapshot(), before)
