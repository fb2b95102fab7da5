import threading

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import (
    CheckpointCallback,
    EvalCallback,
    StopTrainingOnMaxEpisodes,
    StopTrainingOnRewardThreshold,
)
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from forecaster_agent import Director, Forecaster, record_video

from .toys import MOTION, Clock, Noise, same_weights, tiny


def test_evaluate_policy():
    env = Monitor(Clock(4, terminates=True))
    assert evaluate_policy(tiny(env), env, 3) == (1 + 2 + 3 + 4, 0)


@pytest.mark.parametrize("deterministic", [True, False])
def test_evaluating_recording_and_saving_do_not_change_training(deterministic, tmp_path):
    def make():
        return Monitor(gym.make("PinPad-3-v0", render_mode="rgb_array", max_episode_steps=6))

    class Watch(EvalCallback):
        def _on_event(self):
            record_video(self.model, make(), tmp_path / "video.gif")
            return True

    watch = Watch(
        make(), callback_after_eval=StopTrainingOnMaxEpisodes(99), eval_freq=30,
        n_eval_episodes=1, deterministic=deterministic, best_model_save_path=str(tmp_path),
    )  # fmt: skip
    watched = tiny("PinPad-3-v0", threads=2).learn(200, watch)
    assert (tmp_path / "best_model.zip").exists()
    assert (tmp_path / "video.gif").exists()
    assert same_weights(watched, tiny("PinPad-3-v0", threads=2).learn(200))


def test_checkpoint_callback(tmp_path):
    model = tiny("CartPole-v1", kind=Director).learn(200, CheckpointCallback(50, str(tmp_path)))
    loaded = Forecaster.load(tmp_path / "rl_model_200_steps.zip", device="cpu")
    assert type(loaded) is Director
    assert loaded.num_timesteps == 200
    assert same_weights(loaded, model)
    assert not same_weights(Forecaster.load(tmp_path / "rl_model_100_steps", device="cpu"), model)


def test_callbacks_can_stop_training():
    stop = EvalCallback(Monitor(Clock(4, True)), StopTrainingOnRewardThreshold(9), eval_freq=30)
    assert tiny(Clock(4, True)).learn(999, stop).num_timesteps == 30
    assert tiny(Clock(4, True)).learn(999, StopTrainingOnMaxEpisodes(3)).num_timesteps == 12


def test_progress_bar(capsys):
    tiny("CartPole-v1").learn(60, progress_bar=True)
    assert "100%" in "".join(capsys.readouterr())


def test_tensorboard_log(tmp_path):
    model = tiny(Clock(4, True), tensorboard_log=str(tmp_path)).learn(100, log_interval=2)
    threads = threading.active_count()
    model.learn(20, log_interval=2, reset_num_timesteps=False)
    assert threading.active_count() <= threads
    events = EventAccumulator(str(tmp_path / "Forecaster_1")).Reload()
    returns = events.Scalars("rollout/ep_rew_mean")
    assert [(event.step, event.value) for event in returns] == [(40, 10), (80, 10), (120, 10)]
    diagnostics = {"goals/attainment", "abstract_model/error_vs_no_change", "search/overruled"}
    assert diagnostics <= set(events.Tags()["scalars"])


def test_monitor_reports_the_rewards_beneath_a_wrapper(tmp_path):
    env = gym.wrappers.TransformReward(Monitor(Clock(4, True), str(tmp_path)), lambda r: -r)
    model = tiny(env).learn(12)
    assert [episode["r"] for episode in model.ep_info_buffer] == [10, 10, 10]
    assert (tmp_path / "monitor.csv").read_text().count("\n10.0,4,") == 3


def test_set_env():
    model = tiny(Clock(4, True)).learn(60)
    model.set_env(Clock(2, True))
    model.learn(40, reset_num_timesteps=False)
    assert model.num_timesteps == 100
    assert model.ep_info_buffer[-1]["r"] == 3
    with pytest.raises(ValueError, match="The agent's observation is"):
        model.set_env(Noise())


def test_two_calls_of_learn_equal_one():
    parts = tiny("CartPole-v1").learn(110).learn(90, reset_num_timesteps=False)
    assert same_weights(parts, tiny("CartPole-v1").learn(200))


def test_a_loaded_agent_learns_on(tmp_path):
    first = tiny("CartPole-v1").learn(100)
    first.save(tmp_path / "agent")
    with pytest.raises(ValueError, match="no environment"):
        Forecaster.load(tmp_path / "agent").learn(10)
    model = Forecaster.load(tmp_path / "agent", env="CartPole-v1", verbose=0)
    assert model.learn(100, reset_num_timesteps=False).num_timesteps == 200
    assert model.agent.worker.updates > first.agent.worker.updates


def test_only_the_seed_decides_the_result():
    def train(**settings):
        return tiny("EgoAntMaze-S-v0", **MOTION | settings).learn(500)

    state = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    alone = train(threads=1)
    assert alone.agent.worker.updates > 5
    assert all(same_weights(alone, train(threads=count)) for count in (2, 3))
    assert not same_weights(alone, train(seed=1))
    assert torch.equal(state[0], torch.get_rng_state())
    assert np.array_equal(state[1], np.random.get_state()[1])  # noqa: NPY002


def test_the_collecting_thread_takes_over_the_job_that_nobody_has_begun():
    model = tiny("CartPole-v1", threads=2)
    trainer, taken = model.prepare_trainer(), threading.Semaphore(0)
    learn_models, learn_policies = trainer.models.update, trainer.policies.update
    threads = []

    def models(*arguments):
        threads.append(threading.current_thread())
        taken.release()
        return learn_models(*arguments)

    def slow_policies(*arguments):
        taken.acquire(timeout=1)  # The last update has no step after it.
        learn_policies(*arguments)

    trainer.models.update, trainer.policies.update = models, slow_policies
    assert same_weights(model.learn(100), tiny("CartPole-v1", threads=1).learn(100))
    assert threads.count(threading.current_thread()) > 1
