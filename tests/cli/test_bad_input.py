"""Every bad input gets one line that names the cause and a non-zero exit, and loses nothing."""

import io
import json
import shlex
import shutil
import struct
import zipfile
from pathlib import Path

import pytest

from forecaster_agent.cli import main
from forecaster_agent.experiments.run_folder import RunFolder

from ..experiments import tiny

NEW = "train CartPole-v1 --steps 200 --out new"
RESUME = "train CartPole-v1 --steps 200 --out run " + " ".join(tiny.options())


@pytest.fixture
def refuses(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny.FIXTURES / "run", "run")
    shutil.copy(tiny.FIXTURES / "maze_agent.zip", "ant.zip")

    def check(command, *words):
        before = tiny.contents(tmp_path)
        try:
            status = main(shlex.split(command))
        except SystemExit as stop:
            status = stop.code
        (line,) = capsys.readouterr().err.splitlines()
        assert status in (1, 2)
        assert [word for word in words if word not in line] == [], line
        assert tiny.contents(tmp_path) == before
        assert not Path("new").exists()

    return check


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("trian", "invalid choice"),
        ("train CartPole-v1 --out new", "--steps"),
        ("train mine.txt --steps 200 --out new", "EgoAntMaze-v0 --layout mine.txt"),
        (f"{NEW} --steps 1.5", "whole number"),
        (f"{NEW} --steps inf", "whole number"),
        (f"{NEW} --seed 1e10", "seed must be"),
        (f"{NEW} --set unit=8", "Did you mean 'units'"),
        (f"{NEW} --set units", "key=value"),
        (f"{NEW} --set units=1,000", "units must be a whole number"),
        (f"{NEW} --set units=8 units=9", "set twice"),
        (f"{NEW} --set layers=1e9", "from 1 to 100"),
        (f"{NEW} --set num_envs=1e9", "from 1 to 4096"),
        (f"{NEW} --set units=1e7", "larger than the 2 GiB"),
        (f"{NEW} --steps 1e13 --set replay_size=1e13", "lower replay_size"),
        (f"{NEW} --agent director --set search=true", "search"),
        (f"{NEW} --device tpu", "device must be"),
        (f"{NEW} --config nothing.toml", "nothing.toml: No such file"),
        (f"{NEW} --config ant.zip", "ant.zip as settings: it is not UTF-8"),
        (f"{NEW} --config run/run.json", "line 1"),
        (f"{NEW} --layout run/run.json", "unknown symbol"),
        (f"{NEW} --parts worker", "needs --transfer-from"),
        (f"{NEW} --transfer-from nothing", "nothing: No such file"),
        (f"{NEW} --transfer-from run --parts legs", "no part 'legs'"),
        (f"{NEW} --transfer-from ant.zip", "ant.zip has"),
        ("train EgoAntMaze-Z-v0 --steps 10 --out new", "doesn't exist"),
        ("train CartPole-v1 --steps 10 --out ant.zip", "ant.zip"),
        (f"{RESUME} --seed 1", "seed: 0 -> 1"),
        ("evaluate nothing", "nothing: No such file"),
        ("evaluate ant.zip", "--env"),
        ("evaluate ant.zip --env CartPole-v1", "The agent's observation"),
        ("evaluate run --episodes 0", "from 1 up"),
        ("video run --out a.avi", ".mp4 or .gif"),
        ("video run --speed nan", "speed must be"),
        ("video run --width 1e6", "width"),
        ("compare CartPole-v1 --steps 9 --out new --agents dreamer", "no agent 'dreamer'"),
        ("compare CartPole-v1 --steps 9 --out new --agents director:unit=8", "no setting 'unit'"),
        ("compare CartPole-v1 Nothing-v0 --steps 9 --out new", "doesn't exist"),
        ("plot run/checkpoint --out new", "no run folder"),
        ("plot run --out new --mark Other-v0 1 1 x", "Other-v0"),
    ],
)
def test_a_bad_command(refuses, command, cause):
    refuses(command, cause)


def foreign(_):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("policy.pth", "weights")
    return stream.getvalue()


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def declares_gigabytes(content):
    size = content.index(b"PK\x01\x02", len(content) - 200) + 24  # The first member's, unpacked.
    return content[:size] + struct.pack("<I", 2**32 - 2) + content[size + 4 :]


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-100],
    "corrupt": flipped,
    "not saved by this package": foreign,
    "upgrade forecaster": lambda content: tiny.with_header(content, lambda h: h.update(format=2)),
    "would unpack to more than": declares_gigabytes,
}


@pytest.mark.parametrize("cause", DAMAGE)
@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("agent.zip", "evaluate run"),
        ("checkpoint/state.zip", RESUME),
        ("checkpoint/replay-*", RESUME),
    ],
    ids=["agent", "state", "replay"],
)
def test_a_damaged_archive(refuses, pattern, command, cause):
    file = min(Path("run").glob(pattern))
    file.write_bytes(DAMAGE[cause](file.read_bytes()))
    refuses(command, file.name, cause)


@pytest.mark.parametrize("huge", [{"units": 10**6}, {"layers": 100}, {"image_size": 10**5}])
def test_a_header_that_asks_for_enormous_networks(refuses, huge):
    file = Path("ant.zip")
    file.write_bytes(tiny.with_header(file.read_bytes(), lambda h: h["config"].update(huge)))
    refuses("evaluate ant.zip --env EgoAntMaze-S-v0", "ant.zip", "far larger networks")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("run.json", lambda text: "", "empty"),
        ("run.json", lambda text: text[:50], "cut short"),
        ("run.json", lambda text: "[]", "not saved by this package"),
        ("run.json", lambda text: text.replace('"format": 1', '"format": 2'), "upgrade"),
        ("run.json", lambda text: text.replace('"seed": 0', '"seed": "0"'), "seed cannot be"),
        ("run.json", lambda text: " " * 2**24 + text, "limit of 16 MiB"),
        ("progress.csv", lambda text: text.replace(",", ";"), "comma-separated"),
        ("progress.csv", lambda text: text[:-60], "line 4"),
        ("progress.csv", lambda text: text + text.splitlines()[1], "out of order"),
    ],
)
def test_a_damaged_text_file(refuses, name, change, cause):
    file = Path("run", name)
    file.write_text(change(file.read_text()))
    refuses(RESUME, name, cause)


def test_a_run_cannot_make_us_import_a_module(refuses):
    content = json.loads(Path("run/run.json").read_text())
    content["spec"]["env"] = "a_strangers_module:CartPole-v1"
    Path("run/run.json").write_text(json.dumps(content))
    refuses("evaluate run", "imports a module")


def test_a_second_writer(refuses):
    with RunFolder(Path("run")).writing():
        refuses(RESUME, "Another process")


def test_a_folder_that_holds_someone_elses_agent(refuses):
    Path("run/run.json").unlink()
    refuses(RESUME, "is no run")


def test_a_maze_file_for_a_named_maze(refuses):
    layout = Path(__file__).parents[2] / "assets/mazes/m.txt"
    command = f"train EgoAntMaze-S-v0 --steps 10 --out new --layout {shlex.quote(str(layout))}"
    refuses(command, "needs the id EgoAntMaze-v0")
