"""Agents really learn, and the hierarchy carries the behaviour."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from forecaster_agent import Director, Forecaster, SB3VecEnv
from forecaster_agent.hierarchy.agent import GOAL_SPACES
from forecaster_agent.hierarchy.goal_space import GoalSpace

from .toys import TwoDoors, copies, same_weights, tiny

SMALL = {
    "units": 32, "layers": 1, "deter": 16, "stoch": 4, "batch_size": 32, "batch_length": 5,
    "imagined_starts": 64, "horizon": 6, "goal_duration": 2, "update_every": 8,
    "replay_size": 9000, "random_steps": 1600, "model_rate": 5e-3, "critic_rate": 5e-3,
    "worker_rate": 3e-3, "manager_rate": 3e-3, "manager_discount": 0.7, "worker_discount": 0.7,
    "goal_codes": 4, "random_goals": 0.3, "precision": "float32",
}  # fmt: skip


def mean_return(model, shuffled=False):
    env, rng = SB3VecEnv(copies(TwoDoors, 128)), np.random.default_rng(0)
    env.seed(0)
    if shuffled:
        decode = model.agent.goal
        model.agent.goal = lambda codes: decode(codes)[rng.permutation(len(codes))]
    observation, state, total = env.reset(), None, 0
    for _ in range(12):
        action, state = model.predict(observation, state, deterministic=True)
        observation, reward, *_ = env.step(action)
        total += reward.mean()
    return total


@pytest.mark.parametrize(("kind", "pay"), [(Forecaster, 1e-4), (Director, 1e4)])
def test_learns_through_goals_alone_at_any_scale_of_reward(kind, pay):
    """The best return is 11, and always going one way gives 5.5."""
    env = copies(lambda: TwoDoors(pay), 8)
    model = tiny(env, kind=kind, **SMALL, worker_task_weight=0).learn(6000)
    solved = mean_return(model)
    assert solved > 9
    assert mean_return(model, shuffled=True) < solved - 2


@pytest.mark.parametrize("compared", [8, 1])
def test_the_manager_learns_inside_the_abstract_model(compared):
    settings = {"manager_state": "abstract", "exploration": "none", "search": False, "horizon": 2}
    env = copies(TwoDoors, 8)
    model = tiny(env, **SMALL | settings, worker_task_weight=0, compared_goals=compared).learn(6000)
    assert mean_return(model) > 9


def test_motion_goals_find_the_ants_speed_and_yaw_sensors():
    model = Forecaster("pixels", "EgoAntMaze-S-v0", seed=0, verbose=0, device="cpu")
    model.learn(model.config.random_steps)
    assert model.agent.goal_space.chosen.tolist() == [20, 21, 25]


def test_info_has_no_effect():
    class Tell(gym.Wrapper):
        def step(self, action):
            *rest, _ = self.env.step(action)
            return *rest, {"is_success": True, "position": np.ones(2), "cells_visited": 5}

    assert same_weights(tiny(TwoDoors()).learn(100), tiny(Tell(TwoDoors())).learn(100))


def test_the_papers_preset_takes_gradient_steps():
    # The published networks; only the batches are small, to keep this quick.
    settings = {"batch_size": 2, "batch_length": 17, "imagined_starts": 4, "random_steps": 0}
    model = Forecaster("pixels", "EgoAntMaze-S-v0", "paper", seed=0, verbose=0, **settings)
    before = model.get_parameters()["policy"]
    after = model.learn(112).get_parameters()["policy"]
    changed = {name for name, value in before.items() if not torch.equal(value, after[name])}
    for part in (
        "world_model.encoders.image.stages.0.0.weight",
        "world_model.decoders.image.stages.3.weight",
        "world_model.rssm.prior.head.weight",
        "goal_autoencoder.encoder.head.weight",
        "abstract_model.change.head.weight",
        "worker.actor.head.weight",
        "manager.actor.head.weight",
    ):
        assert part in changed


def test_a_goal_space_of_ones_own(monkeypatch):
    class FirstTwo(GoalSpace):
        size = 2

        def features(self, world, states):
            return states[..., :2].float()

        def reward(self, features, goal):
            return -(features - goal).square().sum(-1)

    monkeypatch.setitem(GOAL_SPACES, "first_two", FirstTwo)
    model = tiny(TwoDoors(), goal_space="first_two").learn(100)
    assert model.trainer.metrics()["worker/imagined_reward"] < 0
    assert model.predict(TwoDoors().reset()[0])[1].goal.shape == (1, 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"exploration": "place"},
        {"exploration": "place", "manager_state": "abstract"},
        {"goal_space": "motion", "manager_state": "world", "exploration": "autoencoder"},
    ],
)
def test_goal_spaces_exploration_rewards_and_manager_states_mix(settings, monkeypatch):
    monkeypatch.setattr("forecaster_agent.hierarchy.motion_goals._DISCOVERY_UPDATES", 2)
    plain = {"goal_space": "latent", "action_repeat": 1}
    metrics = tiny("EgoAntMaze-S-v0", **plain | settings).learn(240).trainer.metrics()
    assert metrics["manager/exploration_reward"] != 0
    assert np.isfinite(list(metrics.values())).all()
