"""The running average of the weights."""

import io

import pytest
import torch

from forecaster_agent import Forecaster

from .toys import SETTINGS, TwoDoors, same_weights, tiny

WEIGHT = "manager.actor.head.weight"


def test_the_agent_is_the_running_average_of_one_that_trains_as_if_there_were_none():
    plain, averaged = (tiny(TwoDoors(), averaged_updates=count) for count in (1, 2))
    wanted = plain.get_parameters()["policy"][WEIGHT]
    while plain._n_updates < 15:
        before = plain._n_updates
        for model in (plain, averaged):
            model.learn(SETTINGS["update_every"], reset_num_timesteps=False)
        if plain._n_updates > before:
            rate = max(0.5, 10 / (9 + plain._n_updates))
            wanted = wanted.lerp(plain.get_parameters()["policy"][WEIGHT], rate)
    torch.testing.assert_close(averaged.get_parameters()["policy"][WEIGHT], wanted)
    assert not same_weights(plain, averaged)
    assert averaged.agent.worker.updates == plain.agent.worker.updates


def test_discrete_actions_get_an_average_by_default():
    model = tiny(TwoDoors()).learn(200)
    saved, newest = model.get_parameters()["policy"], model.trainer.agent.weights()
    assert not torch.equal(saved[WEIGHT], newest[WEIGHT])


def test_the_average_is_saved_and_new_parameters_reach_the_learner():
    model, stream = tiny(TwoDoors(), averaged_updates=5).learn(200), io.BytesIO()
    model.save(stream)
    assert same_weights(model, Forecaster.load(stream))
    model.set_parameters({"policy": {WEIGHT: torch.full((8, 8), 7.0)}}, exact_match=False)
    after = model.learn(200).get_parameters()["policy"][WEIGHT]
    assert float(after.mean()) == pytest.approx(7, abs=0.1)
