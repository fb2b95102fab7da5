import numpy as np
import pytest

from forecaster_envs import load_layout, random_maze
from forecaster_envs.layout import named_maze

CLEAN = """\
*******....
*.....*....
*.P...*1111
*.........2
*****...G.2
....*.....2
....*333333
"""
SPACES = CLEAN.replace(".", " ")
VARIANTS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n \n"),
    "trailing spaces": CLEAN.replace("\n", " \t \n"),
    "lower case": CLEAN.lower(),
    "hashes": CLEAN.replace("*", "#"),
    "spaces": SPACES,
    "spaces, trimmed": "\n".join(line.rstrip() for line in SPACES.splitlines()),
    "indented": "".join(f"    {line}\n" for line in CLEAN.splitlines()),
    "margin of floor": "....\n" + "".join(f".{line}.\n" for line in CLEAN.splitlines()),
}


def edited(row, column, symbol, text=CLEAN):
    lines = [list(line) for line in text.splitlines()]
    lines[row - 1][column - 1] = symbol
    return "\n".join(map("".join, lines))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_maze_as_people_save_it_is_the_clean_maze(variant, tmp_path):
    path = tmp_path / "maze.txt"
    path.write_bytes(VARIANTS[variant].encode())
    assert str(load_layout(path)) == str(load_layout(VARIANTS[variant])) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (edited(2, 4, "x"), "row 2, column 4: unknown symbol 'x'"),
        (edited(2, 4, "0"), "row 2, column 4: unknown symbol '0'"),
        (edited(2, 4, "\t"), r"row 2, column 4: unknown symbol '\\t'"),
        (edited(4, 6, "P"), "row 4, column 6: a second start"),
        (edited(6, 7, "g"), "row 6, column 7: a second goal"),
        (CLEAN.replace("P", "."), "no start"),
        (CLEAN.replace("G", "."), "no goal"),
        (edited(4, 1, "."), "row 4, column 1: a way out"),
        (edited(3, 9, " "), "row 3, column 9: a way out"),
        (edited(4, 7, "*", edited(5, 6, "*")), "row 5, column 9: .*walls cut it off"),
        (edited(2, 2, "*"), "row 3, column 3: the ant would start inside a wall"),
        (edited(5, 6, "*"), "row 4, column 6: .*passages 2 cells wide"),
        ("\n\n" + VARIANTS["indented"].replace("G.2", "G.."), "row 7, column 15: a way out"),
        (" \n\n", "empty"),
        ("mazes/mine.txt", "pass a pathlib.Path"),
        (None, "text or a Path"),
    ],
)
def test_a_faulty_maze_is_refused_with_its_place(text, message):
    with pytest.raises(ValueError, match=message):
        load_layout(text)


def test_a_goal_in_a_niche_can_be_touched_but_not_one_deeper():
    room = "#######\n#...###\n#.P.{}#\n#...###\n#######"
    assert load_layout(room.format("G.")).goal == (2, 4)
    with pytest.raises(ValueError, match="2 cells wide"):
        load_layout(room.format(".G"))


def test_file_errors_name_the_file(tmp_path):
    path = tmp_path / "mine.txt"
    with pytest.raises(FileNotFoundError):
        load_layout(path)
    path.write_text(CLEAN, encoding="utf-16")
    with pytest.raises(ValueError, match=r"mine\.txt: not UTF-8"):
        load_layout(path)
    path.write_text(edited(2, 4, "x"))
    with pytest.raises(ValueError, match=r"mine\.txt: row 2, column 4"):
        load_layout(path)


@pytest.mark.parametrize(
    "text", ["#" * 102, "#\n" * 102, "#" * 10**7], ids=["wide", "tall", "huge"]
)
def test_a_maze_past_the_size_limit_is_refused(text):
    with pytest.raises(ValueError, match="limit is 101 x 101"):
        load_layout(text)


def test_maze_m_has_the_published_geometry():
    layout = load_layout(named_maze("M"))
    assert layout.position(*layout.start) == pytest.approx((-3.6, -3.6))
    assert layout.position(*layout.goal) == pytest.approx((-3.6, 3.6))
    # Four cells along, one diagonal and four up, then the mirror image of the first five.
    assert layout.goal_distances[layout.start] == pytest.approx(1.2 * (12 + 2 * np.sqrt(2)))


@pytest.mark.parametrize("shape", [(5, 9), (9, 5), (12, 20), (51, 51), (101, 101)])
def test_random_mazes_are_valid_and_of_the_size_asked(shape):
    layout = load_layout(random_maze(*shape, seed=7))
    assert layout.shape == shape
    assert np.isfinite(layout.goal_distances[~layout.is_wall]).all()


def test_random_mazes_follow_their_seed():
    assert random_maze(21, 21, seed=0) == random_maze(21, 21, seed=0)
    walls = {load_layout(random_maze(21, 21, seed)).is_wall.tobytes() for seed in range(10)}
    assert len(walls) == 10


@pytest.mark.parametrize("arguments", [(4, 20, 0), (8, 8, 0), (9, 102, 0), (9.0, 9, 0), (9, 9, -1)])
def test_impossible_random_mazes_are_refused(arguments):
    with pytest.raises(ValueError, match=r"must be an integer|two rooms"):
        random_maze(*arguments)
