import subprocess
import sys

import pytest

from forecaster_agent.cli import COMMANDS, main
from forecaster_agent.commands.options import read_settings
from forecaster_agent.experiments.run_folder import RunFolder

from ..experiments import tiny


def test_help_lists_the_commands_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "forecaster_agent", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in result.stdout for name in COMMANDS)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "gymnasium" in imported
    assert not imported & {"torch", "mujoco", "numba", "matplotlib", "stable_baselines3"}


def test_train_prints_what_makes_a_maze_run_readable(tmp_path, capsys):
    settings = tiny.SETTINGS | {"num_envs": 1, "random_steps": 4000, "action_repeat": 20}
    command = ["train", "EgoAntMaze-S-v0", "--steps", "3e3", "--out", str(tmp_path)]
    assert main([*command, *tiny.options(settings), "--device=CPU", "--log-interval=100"]) == 0
    printed = capsys.readouterr().out
    shown = ("on cpu", "of memory", "of disk", "steps/s", "min left", "success 0%", "return 0")
    assert all(text in printed for text in (*shown, "cells visited", "upside down"))


def test_train_then_evaluate_then_video(tmp_path, capsys):
    run, config = str(tmp_path / "run"), tmp_path / "settings.toml"
    config.write_text("units = 99\nsearch_branches = 6\n")
    command = ["train", "CartPole-v1", "--steps", "100", "--out", run, "--config", str(config)]
    assert main([*command, *tiny.options()]) == 0
    folder = RunFolder(tmp_path / "run")
    resolved = folder.read_record().config
    assert (resolved["units"], resolved["search_branches"]) == (8, 6)
    diagnostics = {"goals/attainment", "abstract_model/error_vs_no_change", "search/overruled"}
    assert diagnostics <= folder.read_log()[-1].keys()
    assert main(["evaluate", run, "--episodes", "3", "--stochastic"]) == 0
    assert "95% interval" in capsys.readouterr().out
    assert len(folder.read_evaluation(100)["returns"]) == 3
    assert main(["video", run, "--out", f"{run}/a.mp4", "--steps", "4", "--width", "160"]) == 0
    assert (tmp_path / "run/a.mp4").read_bytes()[4:8] == b"ftyp"


@pytest.mark.parametrize(
    "text",
    [
        'units = 8\nsearch = false\nactivation = "elu"\nkl_target = none\nmodel_rate = 1e-3\n',
        "\ufeffUnits=8\r\n\r\n  SEARCH = False # off\r\nactivation=ELU\r\nkl_target=None\r\n"
        "model_rate=.001",
        "#\nunits: 8.0\nsearch: FALSE\nactivation: 'elu'\nkl_target: null\nmodel_rate: 0.001\n",
    ],
)
def test_settings_as_people_type_them(text, tmp_path):
    (tmp_path / "settings").write_bytes(text.encode())
    expected = {"units": 8, "search": False, "activation": "elu", "kl_target": None}
    assert read_settings(tmp_path / "settings") == expected | {"model_rate": 0.001}


def test_an_included_agent_is_filmed_in_its_own_maze(tmp_path, capsys):
    command = ["video", "--out", f"{tmp_path}/a.gif", "--steps", "4", "--width", "160"]
    assert main([*command, "--pretrained", "EgoAntMaze-M-v0"]) == 0
    assert (tmp_path / "a.gif").read_bytes()[:3] == b"GIF"
    assert main([*command, "--pretrained", "../M"]) != 0
    assert "Choose from: EgoAntMaze-L-v0, EgoAntMaze-M-v0" in capsys.readouterr().err
