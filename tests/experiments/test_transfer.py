import io
import shutil

import pytest
import torch

from forecaster_agent import Director, Forecaster
from forecaster_agent.experiments.run_folder import RunFolder
from forecaster_agent.hierarchy import manager

from . import tiny

SOURCE = tiny.FIXTURES / "maze_agent.zip"
AS_SOURCE = {"worker_state": "world", "colour_levels": 0}


def mark(model):
    """`model` saved with 7 for every number, so that what is copied shows."""
    stream = io.BytesIO()
    for weight in model.agent.weights().values():
        weight.fill_(7)
    model.save(stream)
    return stream


@pytest.fixture(scope="module")
def marked():
    return mark(student())


def student(**changes):
    return Forecaster("pixels", "EgoAntMaze-M-v0", seed=1, verbose=0, **tiny.MOTION | changes)


def copied(model, prefix):
    """Whether the weights under `prefix` came from `marked`: {True}, {False} or both."""
    weights = model.agent.weights().items()
    return {bool((weight == 7).all()) for name, weight in weights if name.startswith(prefix)}


def test_a_worker_that_reads_the_sensors_needs_no_world_model(marked):
    model = student()
    assert model.transfer_from(marked, ["worker"]).copied == ["goal_autoencoder", "worker"]
    assert copied(model, "worker.") == copied(model, "goal_space.") == {True}


def test_a_part_brings_what_it_depends_on_and_no_more():
    model = student(**AS_SOURCE)
    report = model.transfer_from(mark(Forecaster.load(SOURCE)), ["worker"])
    assert report.copied == ["world_model", "goal_autoencoder", "worker"]
    assert report.fresh[:2] == ["manager", "abstract_model"]
    for part in ("worker.", "world_model.rssm.", "goal_autoencoder.", "goal_space."):
        assert copied(model, part) == {True}
    assert copied(model, "manager.") == copied(model, "abstract_model.") == {False}


def test_the_manager_brings_the_state_it_reads_but_not_the_forecast(marked):
    model = student()
    model.transfer_from(marked, ["worker", "manager"])
    assert copied(model, "abstract_model.rssm.cell.") == {True}
    assert copied(model, "abstract_model.rssm.prior.") == {False}


def test_beliefs_about_the_old_task_stay_behind(marked):
    model = student()
    model.transfer_from(marked)
    assert copied(model, "manager.actor.") == copied(model, "abstract_model.rssm.") == {True}
    for belief in ("places.colours.", "abstract_model.outcome.", "manager.critic."):
        assert copied(model, belief) == {False}
    assert copied(model, "places.known") == copied(model, "places.typical.") == {False}


def test_a_transferred_manager_waits_for_its_critic_and_a_new_one_does_not(tmp_path, monkeypatch):
    def actor_learns(model, updates):
        before = model.get_parameters()["policy"]["manager.actor.head.weight"]
        critic = model.prepare_trainer().agent.manager.critic
        end = critic.optimizer.steps + updates
        while critic.optimizer.steps < end:
            model.learn(1, reset_num_timesteps=False)
        return not torch.equal(before, model.agent.weights()["manager.actor.head.weight"])

    monkeypatch.setattr(manager, "_CRITIC_HEAD_START", 5)
    source, model = (Forecaster("state", "CartPole-v1", verbose=0, **tiny.SETTINGS) for _ in "ab")
    assert actor_learns(source, 1)
    assert actor_learns(source, 9)
    source.save(tmp_path / "source")
    model.transfer_from(tmp_path / "source")
    assert not actor_learns(model, 4)
    assert actor_learns(model, 1)


@pytest.mark.parametrize(
    ("changes", "parts", "message"),
    [
        ({}, ["wroker"], "Did you mean 'worker'"),
        ({}, [], "no part"),
        ({"action_repeat": 3}, ["worker"], "action_repeat=2 and this agent 3"),
        ({"worker_state": "sensors"}, ["worker"], "worker_state='world' and this agent 'sensors'"),
        ({"units": 16}, ["worker"], "maze_agent.zip.*shape"),
    ],
)
def test_a_transfer_that_does_not_fit_changes_nothing(changes, parts, message):
    model = student(**AS_SOURCE | changes)
    before = model.get_parameters()["policy"]
    with pytest.raises(ValueError, match=message):
        model.transfer_from(SOURCE, parts)
    assert all(torch.equal(before[name], value) for name, value in model.agent.weights().items())
    assert model.transfers == []


def test_director_has_no_abstract_model_to_take():
    model = Director("state", "CartPole-v1", verbose=0, **tiny.SETTINGS)
    with pytest.raises(ValueError, match="leave it out of parts"):
        model.transfer_from(tiny.FIXTURES / "run")
    assert "manager" in model.transfer_from(tiny.FIXTURES / "run", ["manager"]).copied


def test_a_run_records_its_source_and_resumes_without_it(tmp_path, capsys):
    source, out = shutil.copy(SOURCE, tmp_path / "source.zip"), tmp_path / "run"
    transfer = {"transfer_from": str(source), "parts": ["worker"]}
    transfer["settings"] = tiny.MOTION | AS_SOURCE
    tiny.train(tiny.MAZE, out, steps=10, **transfer)
    assert f"Copied from {source} ({tiny.MAZE.steps} steps)" in capsys.readouterr().out
    source.unlink()
    tiny.train(tiny.MAZE, out, steps=20, **transfer)
    model = Forecaster.load(out)
    assert model.transfers == RunFolder(out).read_record().transfers
    assert [transfer["source"] for transfer in model.transfers] == [str(source)]
    states = (each.agent.worker.state_dict().values() for each in (model, Forecaster.load(SOURCE)))
    assert all(map(torch.equal, *states, strict=True))
