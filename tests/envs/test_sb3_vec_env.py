import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from forecaster_agent.vec_env import SB3VecEnv


def sync(env_id, mode=AutoresetMode.NEXT_STEP, copy=True, **options):
    settings = {"autoreset_mode": mode, "copy": copy}
    return gym.make_vec(env_id, 3, "sync", settings, **options)


def native(env_id, mode=AutoresetMode.NEXT_STEP, **options):
    return gym.make_vec(env_id, 3, autoreset_mode=mode, **options)


def play(env, steps):
    env.action_space.seed(0)
    results = [
        env.step(np.array([env.action_space.sample() for _ in range(3)])) for _ in range(steps)
    ]
    for *_, infos in results:
        for info in infos:
            info.get("episode", {}).pop("t", None)  # wall-clock time
    return results


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("env_id", "make"),
    [
        ("EgoAntMaze-S-v0", native),
        ("PinPad-3-v0", native),
        ("CartPole-v1", sync),
        ("CartPole-v1", lambda *args, **options: sync(*args, copy=False, **options)),
    ],
)
def test_it_gives_what_sb3s_own_vec_env_gives(env_id, make, mode):
    ours = SB3VecEnv(make(env_id, mode, max_episode_steps=18))
    theirs = DummyVecEnv([lambda: Monitor(gym.make(env_id, max_episode_steps=18))] * 3)
    ours.seed(5), theirs.seed(5)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    results = play(ours, 60)
    np.testing.assert_equal(results, play(theirs, 60))
    timeouts = {
        info["TimeLimit.truncated"] for *_, infos in results for info in infos if "episode" in info
    }
    assert timeouts == ({True, False} if env_id == "CartPole-v1" else {True})
    assert results[0][1].dtype == np.float32


def test_an_env_without_partial_resets_flags_its_restarts():
    env = SB3VecEnv(gym.make_vec("CartPole-v1", 3, max_episode_steps=4))
    env.seed(0)
    env.reset()
    infos = [infos[0] for *_, infos in play(env, 10)]
    assert [step for step, info in enumerate(infos) if "terminal_observation" in info] == [3, 8]
    assert [step for step, info in enumerate(infos) if info.get("restarted")] == [4, 9]
    assert infos[3]["episode"] == infos[8]["episode"] == {"r": 4.0, "l": 4}


def test_an_episode_record_from_the_env_is_kept():
    doubled = [
        lambda env: gym.wrappers.RecordEpisodeStatistics(env),
        lambda env: gym.wrappers.TransformReward(env, lambda reward: 2 * reward),
    ]
    env = SB3VecEnv(sync("CartPole-v1", wrappers=doubled, max_episode_steps=4))
    env.reset()
    assert play(env, 4)[-1][3][0]["episode"] == {"r": 4.0, "l": 4}


def test_a_snapshot_carries_the_episode_sums():
    env, other = (SB3VecEnv(native("EgoAntMaze-S-v0", max_episode_steps=6)) for _ in range(2))
    env.seed(0), other.seed(1)
    env.reset()
    play(env, 4)
    other.restore(env.snapshot())
    results = play(other, 4)
    np.testing.assert_equal(results, play(env, 4))
    assert results[1][3][0]["episode"]["l"] == 6
    assert env.can_snapshot and not SB3VecEnv(sync("CartPole-v1")).can_snapshot


def test_attributes_and_methods_of_sub_environments():
    env = SB3VecEnv(sync("CartPole-v1"))
    env.set_attr("gravity", 1.0, indices=1)
    assert env.get_attr("gravity") == [9.8, 1.0, 9.8]
    assert env.env_method("get_wrapper_attr", "gravity", indices=[1]) == [1.0]
    assert env.env_is_wrapped(Monitor) == env.env_is_wrapped(gym.wrappers.TimeLimit) == [True] * 3
    assert env.env_is_wrapped(gym.wrappers.ClipAction) == [False] * 3


def test_an_async_env_survives_a_missing_attribute():
    env = SB3VecEnv(gym.make_vec("CartPole-v1", 3, "async", max_episode_steps=2))
    with pytest.raises(AttributeError, match="nothing"):
        env.get_attr("nothing")
    env.reset()
    assert [dones.all() for _, _, dones, _ in play(env, 4)] == [False, True, False, True]
    env.close()


def test_attributes_options_and_pictures_of_a_batched_env(pose):
    env = SB3VecEnv(native("EgoAntMaze-M-v0", render_mode="rgb_array", width=30, height=20))
    env.set_options({"qpos": pose(0, 3.6)})
    env.reset()
    assert env.reset_infos[2]["position"] == pytest.approx([0, 3.6])
    assert env.get_attr("dt") == [0.02] * 3
    assert env.render().shape == (40, 60, 3)
    with pytest.raises(ValueError, match="cannot address single rows"):
        env.env_method("reset", indices=0)


def test_sb3s_algorithms_train_and_evaluate_on_it():
    env = SB3VecEnv(native("EgoAntMaze-S-v0", max_episode_steps=8))
    model = PPO("MultiInputPolicy", env, n_steps=8, batch_size=24, n_epochs=1, seed=0).learn(24)
    assert [episode["l"] for episode in model.ep_info_buffer] == [8] * 3
    assert list(model.ep_success_buffer) == [False] * 3
    assert evaluate_policy(model, env, 3, return_episode_rewards=True) == ([0.0] * 3, [8] * 3)
