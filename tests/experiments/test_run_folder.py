import dataclasses
import json
import shutil

import pytest

from forecaster_agent import Forecaster, presets
from forecaster_agent.experiments.run_folder import RunFolder
from forecaster_envs.layout import named_maze

from . import tiny


def test_a_run_keeps_what_is_needed_to_repeat_it(tmp_path):
    layout = named_maze("S")
    tiny.train(tiny.MAZE, tmp_path, env="EgoAntMaze-v0", layout=layout, steps=10)
    folder = RunFolder(tmp_path)
    record = folder.read_record()
    assert record.config == dataclasses.asdict(Forecaster.load(tmp_path).config)
    assert {"torch", "mujoco", "python"} <= record.versions[0].keys()
    assert folder.maze.read_text() == layout
    assert folder.logged_steps() == 10
    with pytest.raises(ValueError, match="layout: another maze"):
        tiny.train(tiny.MAZE, tmp_path, env="EgoAntMaze-v0", layout=named_maze("M"))


@pytest.mark.parametrize("steps", [120, 50])
def test_a_finished_run_is_left_alone(old_run, steps):
    before = tiny.contents(old_run)
    tiny.train(tiny.CART_POLE, old_run, steps=steps)
    assert tiny.contents(old_run) == before


def test_a_run_of_format_1_continues(old_run):
    before = RunFolder(old_run).read_log()
    tiny.train(tiny.CART_POLE, old_run)
    rows = RunFolder(old_run).read_log()
    assert rows[: len(before)] == before
    assert rows[-1]["time/updates"] == before[-1]["time/updates"] + 4


def test_a_run_outlives_new_settings_and_changed_presets(old_run, monkeypatch):
    content = json.loads((old_run / "run.json").read_text())
    del content["config"]["weight_decay"]
    (old_run / "run.json").write_text(json.dumps(content))
    monkeypatch.setitem(presets.PRESETS, "fast", {"worker_rate": 0.5})
    tiny.train(tiny.CART_POLE, old_run, settings=tiny.SETTINGS | {"threads": 2})
    config = Forecaster.load(old_run).config
    assert (config.worker_rate, config.threads) == (content["config"]["worker_rate"], 2)


@pytest.mark.parametrize(
    ("change", "diff"),
    [
        ({"seed": 1}, "seed: 0 -> 1"),
        ({"env": "Acrobot-v1"}, "env: CartPole-v1 -> Acrobot-v1"),
        ({"agent": "director"}, "agent: forecaster -> director"),
        ({"settings": tiny.SETTINGS | {"search": False}}, "search: True -> False"),
        ({"settings": {k: v for k, v in tiny.SETTINGS.items() if k != "units"}}, "units: 8 -> "),
    ],
)
def test_other_changes_are_refused_with_a_diff(old_run, change, diff):
    before = tiny.contents(old_run)
    with pytest.raises(ValueError, match=diff):
        tiny.train(tiny.CART_POLE, old_run, **change)
    assert tiny.contents(old_run) == before


@pytest.mark.parametrize("lost", [["checkpoint"], ["checkpoint", "agent.zip"]])
def test_a_run_without_its_checkpoint_is_not_overwritten(old_run, lost):
    shutil.rmtree(old_run / lost[0])
    for name in lost[1:]:
        (old_run / name).unlink()
    before = tiny.contents(old_run)
    with pytest.raises(ValueError, match="cannot continue"):
        tiny.train(tiny.CART_POLE, old_run)
    assert tiny.contents(old_run) == before


def test_a_total_that_the_run_has_passed_is_refused(old_run):
    (old_run / "agent.zip").unlink()
    with pytest.raises(ValueError, match="at step 120"):
        tiny.train(tiny.CART_POLE, old_run, steps=50)


def test_a_folder_is_in_use_only_while_it_trains(tmp_path):
    seen = []
    with tiny.at_step(2, lambda _: seen.append(RunFolder(tmp_path).in_use())):
        tiny.train(tiny.CART_POLE, tmp_path, steps=4)
    assert [*seen, RunFolder(tmp_path).in_use()] == [True, False]


def test_a_log_saved_by_a_spreadsheet_reads_the_same(old_run):
    folder = RunFolder(old_run)
    rows, text = folder.read_log(), folder.log.read_text()
    folder.log.write_bytes(f"\ufeff\n{text.upper()},,,\n\n".replace("\n", "\r\n").encode())
    assert folder.read_log() == rows
