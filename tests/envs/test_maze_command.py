from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from forecaster_agent.commands import maze
from forecaster_envs import random_maze

ROOM = "########\n#......#\n#.P..G.#\n#......#\n########\n"


@pytest.fixture(autouse=True)
def folder_with_a_maze(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("room.txt").write_text(ROOM)


def run(line):
    parser = ArgumentParser()
    maze.add_arguments(parser)
    maze.run(parser.parse_args(line.split()))


def test_it_describes_and_draws_a_maze(capsys):
    run("room.txt --size 160")
    assert "5 x 8 cells, 3.6 m from P to G" in capsys.readouterr().out
    picture = np.array(Image.open("room.txt.png"))
    assert picture.shape == (100, 160, 3)
    red, green, blue = picture[52, 112]  # the goal
    assert green > 50 and red == blue == 0


def test_it_writes_a_random_maze():
    run("new.txt --random 9 13 --seed 4 --out pictures/new.png")
    assert Path("new.txt").read_text() == random_maze(9, 13, seed=4)
    assert Path("pictures/new.png").exists()


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("room.txt --random 9 9", FileExistsError, "room.txt"),
        ("room.txt --out room.txt", ValueError, "would overwrite"),
        ("room.txt --out room.mp3", ValueError, "must name a picture"),
        ("room.txt --size 0", ValueError, "--size must be"),
        ("missing.txt", FileNotFoundError, "missing.txt"),
        ("new.txt --random 3 3", ValueError, "rows must be"),
    ],
)
def test_bad_input_leaves_the_folder_as_it_was(line, error, message):
    with pytest.raises(error, match=message):
        run(line)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"room.txt": ROOM}
