"""What the collector writes into replay, and what comes back out."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from forecaster_agent.training.replay import Replay, Sizes, sequences

from .toys import Clock, tiny


def columns(model, scale, count):
    model.trainer.settle()
    replay = model.trainer.replays[scale]
    return {name: column[0, :count].tolist() for name, column in replay.columns.items()}


@pytest.mark.parametrize("terminates", [True, False])
def test_an_episode_that_ends_inside_an_action_and_a_goal(terminates):
    model = tiny(Clock(7, terminates), action_repeat=2).learn(10)
    steps = columns(model, 0, 7)
    assert steps["age"] == [0, 1, 2, 3, 4, 0, 1]
    assert steps["vector"] == [[0, 0], [2, 1.5], [4, 3.5], [6, 5.5], [7, 7], [0, 0], [2, 1.5]]
    assert steps["reward"] == [0, 1.5, 3.5, 5.5, 7 / 2, 0, 1.5]
    assert steps["terminal"] == [False] * 4 + [terminates, False, False]
    assert [sum(action) for action in steps["action"]] == [0, 1, 1, 1, 1, 0, 1]


def test_the_replay_of_decisions_holds_whole_goals():
    settings = {"manager_state": "abstract", "exploration": "none"}
    model = tiny(Clock(7, True), action_repeat=2, **settings).learn(10)
    steps, goals = columns(model, 0, 5), columns(model, 1, 4)
    assert goals["age"] == [0, 1, 2, 0]
    assert goals["vector"] == [[0], [2.5], [6], [0]]
    assert goals["reward"] == [0, (1 + 2 + 3 + 4) / 4, (5 + 6 + 7) / 4, 0]
    assert goals["terminal"] == [False, False, True, False]
    assert steps["goal"][1:] == [goals["goal"][i] for i in (1, 1, 2, 2)]


def test_a_step_that_is_really_a_reset_is_no_transition():
    env = gym.make_vec("CartPole-v1", 2, vectorization_mode="vector_entry_point")
    steps = columns(tiny(env, random_steps=999, replay_size=400).learn(300), 0, 150)
    age, reward = np.array(steps["age"]), np.array(steps["reward"])
    assert sum(steps["terminal"]) >= 2
    assert np.array_equal(reward, age > 0)
    assert np.abs(np.array(steps["vector"])[:-1][age[1:] == 1]).max() <= 0.05


def test_sequences_stay_inside_what_the_rings_still_hold():
    replay = Replay(2, 20, Sizes(0, 0, 0, 0, 0), torch.device("cpu"))
    for time in range(70):
        envs = np.arange(2 if time < 9 else 1)
        step = dict.fromkeys(replay.columns, 0) | {"age": time}
        replay.add(envs, step | {"reward": np.full(len(envs), time in (3, 60))})
    rng = np.random.default_rng(0)
    for starts in (replay.uniform(400, 5, rng), replay.favoured(400, 5, rng, None)):
        spots = sequences(starts, 5)
        assert np.array_equal(replay.column("age", spots), spots.time)
        assert set(starts.time[starts.env == 0]) == set(range(51, 66))
        assert set(starts.time[starts.env == 1]) == set(range(1, 5))
