import io
import os
import pickle
import zipfile

import numpy as np
import pytest
import torch

from forecaster_agent import Forecaster, agent_file

from . import tiny

AGENT = tiny.FIXTURES / "maze_agent.zip"


def same_weights(a, b):
    a, b = a.agent.weights(), b.agent.weights()
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def test_an_agent_of_format_1_loads_and_acts():
    model = Forecaster.load(AGENT, device="cpu")
    model.observation_space.seed(0)
    action, _ = model.predict(model.observation_space.sample())
    assert model.num_timesteps == tiny.MAZE.steps
    assert model.action_space.contains(action)


def test_a_stream_and_a_dotted_name_round_trip(tmp_path):
    model, stream = Forecaster.load(AGENT), io.BytesIO()
    model.save(stream)
    model.save(tmp_path / "agent_0.5")
    assert stream.getvalue() == (tmp_path / "agent_0.5.zip").read_bytes()
    assert same_weights(Forecaster.load(tmp_path / "agent_0.5"), model)


def test_a_file_says_nothing_of_the_hardware_that_saved_it():
    saved = agent_file.read_agent(AGENT)
    assert "device" not in saved.header | saved.header["config"]
    assert saved.header["config"]["precision"] == "auto"
    assert torch.bfloat16 not in {weight.dtype for weight in saved.weights.values()}


def test_a_setting_added_later_gets_its_default():
    older = tiny.with_header(AGENT.read_bytes(), lambda header: header["config"].pop("activation"))
    model = Forecaster.load(io.BytesIO(older))
    assert same_weights(model, Forecaster.load(AGENT))
    assert "worker" in model.transfer_from(io.BytesIO(older)).copied


def test_any_flipped_byte_is_refused_or_harmless():
    content, original = AGENT.read_bytes(), agent_file.read_agent(AGENT)
    ends = [*range(60), *range(len(content) - 160, len(content))]
    refused = 0
    for place in [*ends, *np.random.default_rng(0).integers(len(content), size=100)]:
        damaged = bytearray(content)
        damaged[place] ^= 0xFF
        try:
            saved = agent_file.read_agent(io.BytesIO(damaged))
        except ValueError as error:
            assert "Cannot load the stream" in str(error)
            refused += 1
        else:
            assert saved.header == original.header
            assert all(torch.equal(saved.weights[k], v) for k, v in original.weights.items())
    assert refused > 100


def test_a_pickle_in_a_file_is_never_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(AGENT) as source, zipfile.ZipFile(tmp_path / "a.zip", "w") as target:
        target.writestr("agent.json", source.read("agent.json"))
        for name in ("weights.safetensors", "policy.pth", "data"):
            target.writestr(name, pickle.dumps(Payload()))
    with pytest.raises(ValueError, match=r"a\.zip"):
        Forecaster.load(tmp_path / "a.zip")
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    model = Forecaster.load(AGENT)
    model.save(tmp_path / "agent")
    before = tiny.contents(tmp_path)
    model.num_timesteps += 1
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError, match=r"agent\.zip"):
        model.save(tmp_path / "agent")
    assert tiny.contents(tmp_path) == before
