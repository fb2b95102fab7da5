import gymnasium as gym
import numpy as np
import pytest

STAY, DOWN, UP, RIGHT, LEFT = range(5)
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
GREY, WHITE, PALE_GREEN = (192, 192, 192), (255, 255, 255), (223, 255, 223)

# In Pin Pad 3, from (5, 4), just below pad 1.
ONE_TWO_THREE = [UP, DOWN, RIGHT, RIGHT, *[DOWN] * 4, *[UP] * 5, *[RIGHT] * 5]


def cells(observation):
    grid = observation["image"][::4, ::4]
    assert np.array_equal(grid.repeat(4, 0).repeat(4, 1), observation["image"])
    return grid


def player(observation):
    [place] = np.argwhere(~cells(observation).any(axis=2)).tolist()
    return tuple(place)


def history(observation):
    return [tuple(colour) for colour in cells(observation)[14, 1::2] if tuple(colour) != GREY]


def start_at(place):
    env = gym.make("PinPad-3-v0")
    next(seed for seed in range(10_000) if player(env.reset(seed=seed)[0]) == place)
    return env


def walk(env, actions):
    return [env.step(action) for action in actions]


def test_moves_and_walls():
    steps = walk(start_at((6, 2)), [STAY, DOWN, UP, RIGHT, LEFT, LEFT, LEFT])
    places = [player(observation) for observation, *_ in steps]
    assert places == [(6, 2), (7, 2), (6, 2), (6, 3), (6, 2), (6, 1), (6, 1)]


def test_the_picture():
    grid = cells(start_at((5, 4)).step(UP)[0])
    expected = {
        (0, 0): GREY,
        (15, 7): GREY,
        (6, 6): WHITE,
        (4, 4): (0, 0, 0),
        (1, 1): RED,  # stood on
        (1, 14): (229, 229, 255),  # pad 3, 10% on white
        (14, 1): RED,  # the history
        (14, 3): GREY,
    }
    assert {place: tuple(grid[place]) for place in expected} == expected


def test_the_sequence_pays_once_and_ten_steps_later_the_player_respawns():
    env = start_at((5, 4))
    steps = walk(env, ONE_TWO_THREE + [STAY] * 10)
    assert [step[1] for step in steps] == [0] * 17 + [10] + [0] * 10
    for observation, *_ in steps[17:27]:
        assert history(observation) == [RED, GREEN, BLUE] and player(observation) == (4, 11)
        assert tuple(cells(observation)[6, 6]) == PALE_GREEN
    observation, *_, info = steps[27]
    assert len(history(observation)) <= 1 and player(observation) != (4, 11)
    assert tuple(cells(observation)[1, 7]) == WHITE
    assert info == {"is_success": True, "completions": 1}
    assert env.reset()[1] == {"is_success": False, "completions": 0}


def test_the_history_keeps_the_last_pads_and_ignores_a_repeat():
    env = start_at((5, 11))
    steps = walk(env, [UP, DOWN, UP, DOWN, *[LEFT] * 7, *ONE_TWO_THREE])
    assert history(steps[3][0]) == [BLUE]
    assert history(steps[-2][0]) == [BLUE, RED, GREEN]
    assert [step[1] for step in steps] == [0] * 28 + [10]


def route(observation, colour):
    """The moves to the pad of this colour that step on no other pad, read from the picture."""
    grid = cells(observation)
    pale = (grid == np.where(colour, 255, 229)).all(axis=2)
    passable = pale | np.isin(grid, (0, 255)).all(axis=2)
    moves = {DOWN: (1, 0), UP: (-1, 0), RIGHT: (0, 1), LEFT: (0, -1)}
    queue = [(player(observation), [])]
    for (row, column), actions in queue:
        if pale[row, column]:
            return actions
        for action, (down, right) in moves.items():
            if passable[place := (row + down, column + right)]:
                passable[place] = False
                queue.append((place, [*actions, action]))
    return [STAY]  # already on it


@pytest.mark.parametrize("pads", [3, 4, 5, 6])
def test_every_layout_pays_for_its_colours_in_order(pads):
    env = gym.make(f"PinPad-{pads}-v0")
    observation, _ = env.reset(seed=0)
    rewards = []
    for colour in [RED, GREEN, BLUE, (255, 255, 0), (255, 0, 255), (0, 255, 255)][:pads]:
        observation, reward, *_ = walk(env, route(observation, colour))[-1]
        rewards.append(reward)
    assert rewards == [0] * (pads - 1) + [10]


def test_a_start_is_any_cell_but_a_wall():
    env = gym.make("PinPad-4-v0")
    env.reset(seed=0)
    starts = {player(env.reset()[0]) for _ in range(2000)}
    assert starts == {(row, column) for row in range(1, 13) for column in range(1, 15)}


def test_an_episode_is_truncated_after_2000_steps():
    env = start_at((6, 2))
    assert [env.step(STAY)[2:4] for _ in range(2000)] == [(False, False)] * 1999 + [(False, True)]


@pytest.mark.parametrize("action", [5, -1, 1.5, np.nan, [1, 2], "up"])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = start_at((6, 2))
    with pytest.raises(ValueError, match="action must"):
        env.step(action)
    assert player(env.step(DOWN)[0]) == (7, 2)
