import gymnasium as gym
import numpy as np
import pytest

from forecaster_agent import SB3VecEnv
from forecaster_agent.nn.noise import Noise

from . import toys
from .toys import MOTION, tiny

CASES = {
    "maze": ("EgoAntMaze-S-v0", MOTION | {"action_repeat": 3}),
    "cart pole": ("CartPole-v1", {"action_repeat": 2}),
}


def batch(name, count=3):
    env_id = CASES[name][0]
    mode = "sync" if name == "cart pole" else None
    return SB3VecEnv(gym.make_vec(env_id, count, mode, max_episode_steps=20))


@pytest.mark.parametrize("name", CASES)
def test_predict_step_by_step_acts_as_the_collector(name):
    model = tiny(batch(name), **CASES[name][1] | {"random_steps": 0, "update_every": 10**6})
    model.prepare_trainer().collector.noise = Noise(5)
    model.set_random_seed(5)
    collected = []
    model.learn(150, callback=lambda names, _: collected.append(names["actions"]) or True)

    env = batch(name)
    env.seed(5)
    observation, state, dones, ends = env.reset(), None, np.ones(3, bool), 0
    for wanted in collected:
        action, state = model.predict(observation, state, dones)
        assert np.array_equal(action, wanted)
        observation, _, dones, _ = env.step(action)
        ends += dones.sum()
    assert len(collected) == 50
    assert ends >= 6


@pytest.mark.parametrize("name", CASES)
def test_episode_start_clears_only_its_own_row(name):
    env = batch(name)
    model = tiny(env, **CASES[name][1])
    observation, state = env.reset(), None
    for _ in range(7):
        action, state = model.predict(observation, state)
        observation = env.step(action)[0]
    kept, mixed, fresh = (
        model.predict(observation, memory, starts, deterministic=True)[1]
        for memory, starts in [(state, None), (state, np.array([0, 1, 0], bool)), (None, None)]
    )
    assert not np.allclose(*(np.hstack([each.world[1], each.scene[1]]) for each in (kept, mixed)))
    for old, result, new in zip(kept, mixed, fresh, strict=True):
        assert np.array_equal(result[[0, 2]], old[[0, 2]])
        np.testing.assert_allclose(result[1], new[1], atol=0.02)


def test_an_action_is_held_and_a_goal_is_kept():
    env = toys.Noise(length=99)
    model, state, actions, goals = tiny(env, action_repeat=3, goal_classes=32), None, [], []
    for _ in range(18):
        action, state = model.predict(env.observation_space.sample(), state)
        actions.append(action)
        goals.append(state.goal)
    assert np.flatnonzero(np.diff(actions, axis=0).any(1)).tolist() == [2, 5, 8, 11, 14]
    assert np.flatnonzero(np.diff(goals, axis=0).any((1, 2))).tolist() == [5, 11]


def test_deterministic_predict_repeats_and_leaves_its_state_alone():
    model, observation = tiny(toys.Noise()), np.full(3, 0.5, np.float32)
    _, state = model.predict(observation)
    before = [part.copy() for part in state]
    first, second = (model.predict(observation, state, deterministic=True)[0] for _ in range(2))
    assert first.shape == (3,)
    assert np.array_equal(first, second)
    assert all(map(np.array_equal, state, before, strict=True))


def test_predict_takes_the_goal_that_the_search_ranks_first():
    model = tiny("CartPole-v1").learn(200)
    _, state, thought = model.think(np.random.default_rng(0).normal(size=(32, 4)))
    chosen = thought.plan.choices[range(32), thought.plan.scores.argmax(1)]
    np.testing.assert_allclose(state.goal, model.agent.goal(chosen).detach(), atol=0.02)
    assert thought.plan.best.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(4),), r"shape \(4,\), not \(3,\)"),
        ((np.full(3, np.nan),), "NaN"),
        ((np.zeros((2, 3)), None, np.ones(3, bool)), "2 observations"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        tiny(toys.Noise()).predict(*arguments)
