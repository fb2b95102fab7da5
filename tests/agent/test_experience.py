"""What the collector writes into replay, and what comes back out."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from forecaster_agent.experience import Batch
from forecaster_agent.nn.noise import Noise
from forecaster_agent.training.model_learning import whole_returns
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


@pytest.mark.parametrize(("payoffs", "sequences_at_them"), [(1, 25), (2, 50), (4, 100), (8, 100)])
def test_a_few_payoffs_get_only_part_of_their_share(payoffs, sequences_at_them):
    replay = Replay(1, 5000, Sizes(0, 0, 0, 0, 0), torch.device("cpu"))
    for time in range(5000):
        paid = np.array([time in range(10, 10 * payoffs + 1, 10)])
        replay.add(np.arange(1), dict.fromkeys(replay.columns, 0) | {"reward": paid})
    starts = replay.favoured(400, 1, np.random.default_rng(0), None, enough=4)
    # Recent steps hardly ever are that old, and each of the two eighths is rounded up.
    assert (starts.time < 100).sum() == pytest.approx(sequences_at_them, abs=2)


def test_returns_stop_at_a_termination_and_are_dropped_before_a_time_limit():
    age = torch.tensor([[3, 4, 5, 0, 1]] * 2 + [[3, 4, 5, 6, 7]]).T
    terminal = torch.zeros(5, 3, dtype=torch.bool)
    terminal[2, 0] = True
    batch = Batch(*[None] * len(Batch._fields))._replace(age=age, terminal=terminal)
    assert whole_returns(batch).T.tolist() == [[1, 1, 0, 1], [0, 0, 0, 1], [1, 1, 1, 1]]


class Latch(gym.Env):
    """Shows nothing. In half of its episodes it pays 1 at every step."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pay, self.time = float(self.np_random.integers(2)), 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        return np.zeros(1, np.float32), self.pay, False, self.time == 12, {}


def test_reward_feedback_forecasts_that_a_reward_goes_on():
    settings = {"manager_state": "abstract", "exploration": "none", "reward_feedback": True}
    sizes = {"goal_duration": 2, "update_every": 4, "abstract_batch_size": 32, "model_rate": 0.01}
    scene = tiny(Latch(), **settings, **sizes).learn(1000).agent.scene_model
    noise, goal = Noise(0), torch.zeros(200, scene.config.deter)
    with torch.no_grad():
        state, rewards = torch.zeros(200, scene.size), []
        state = scene.observe(state, goal, None, torch.zeros(200, 1), noise)
        for _ in range(4):
            state = scene.forecast(state, goal, noise)[0]
            rewards.append(scene.outcome(state).rewards[:, 0])
    # Unsure at first. Afterwards each forecast keeps to what it drew.
    assert rewards[0].std() < 0.15 < rewards[3].std()
    assert (rewards[3] - rewards[2]).abs().mean() < 0.15
