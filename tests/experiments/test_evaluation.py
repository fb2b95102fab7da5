import math
import signal

import gymnasium as gym
import numpy as np
import pytest

from forecaster_agent.experiments import evaluation
from forecaster_agent.experiments.loading import load_player
from forecaster_agent.experiments.run_folder import RunFolder
from forecaster_agent.experiments.statistics import bootstrap_interval, rank_test, wilson_interval

from . import tiny


def play(model, env, seed):
    observation, state, earned, over = env.reset(seed=seed)[0], None, 0, False
    while not over:
        action, state = model.predict(observation, state, deterministic=True)
        observation, reward, *ended, info = env.step(action)
        earned, over = earned + reward, any(ended)
    return earned, info


def test_batched_episodes_are_those_of_the_plain_environment(old_run, monkeypatch):
    monkeypatch.setattr(evaluation, "_BATCH", 4)
    player = load_player(old_run)
    result = evaluation.evaluate(player, episodes=7, seed=3)
    env = gym.make("CartPole-v1")
    assert result.returns == [play(player.model, env, seed)[0] for seed in range(3, 10)]
    assert len(set(result.returns)) > 1
    kept = {"returns": result.returns, "successes": [], "upside_down": []}
    assert RunFolder(old_run).read_evaluation(120) == kept
    assert RunFolder(old_run).read_evaluation(200) is None


def test_skipped_frames_are_never_looked_at():
    player = load_player(tiny.FIXTURES / "maze_agent.zip", "EgoAntMaze-S-v0")
    player.env_options["max_episode_steps"] = 30
    (ending,) = evaluation._play(player, 1, 5, True)
    info = play(player.model, gym.make(player.env, **player.env_options), 5)[1]
    assert np.array_equal(ending["position"], info["position"])
    assert "success 0% (95% interval 0% to 66%)" in str(evaluation.evaluate(player, 2))


def test_only_a_final_agent_at_home_is_saved_as_the_evaluation(old_run):
    assert load_player(old_run / "agent.zip").home.path == old_run
    assert load_player(old_run, "CartPole-v0").home is None
    with tiny.at_step(150, lambda _: signal.raise_signal(signal.SIGTERM)):
        tiny.train(tiny.CART_POLE, old_run)
    player = load_player(old_run)
    assert (player.model.num_timesteps, player.home) == (150, None)


def test_intervals_match_known_values():
    assert wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson_interval(32, 32) == pytest.approx((0.8928, 1), abs=1e-4)
    # The mean of 100 fair coins has a deviation of 0.05.
    assert bootstrap_interval([0, 1] * 50) == pytest.approx([0.4, 0.6], abs=0.011)


def test_the_rank_test_counts_splits():
    assert rank_test([4, 5, 6], [1, 2, 3]) == (pytest.approx(2 / 20), True)
    assert rank_test([1, 2, 3, 4], [math.inf] * 4) == (pytest.approx(2 / 70), False)
    assert rank_test([1, 2, 3, 5], [4, 6, 7, 8])[0] == pytest.approx(4 / 70)
    assert rank_test([0] * 5, [0] * 5)[0] == 1
    assert 0 < rank_test(range(20, 40), range(20))[0] < 1e-3
