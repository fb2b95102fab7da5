import gymnasium as gym
import numpy as np
import pytest

from forecaster_envs import random_maze
from forecaster_envs.camera import VIEWS

STILL = np.zeros(8, np.float32)
GOAL = np.array([-3.6, 3.6])

# Found by a cross-entropy search for speed: the amplitudes of a sine, a cosine and a constant for
# each motor, over a period of 21 steps.
GALLOP = np.array(
    [
        [3.08, -4.82, 2.28, 4.14, 0.42, -1.22, -0.26, 1.82],
        [0.92, 0.24, -1.78, -3.84, -4.98, -7.12, -4.12, 1.16],
        [0.94, -0.25, -0.49, -0.86, -0.26, 0.33, 0.56, -0.38],
    ]
)


def sees_goal(image):
    return ((image[..., 0] == 0) & (image[..., 1] > 25) & (image[..., 2] == 0)).any()


def throw_at_goal(env, pose):
    qvel = np.zeros(14)
    qvel[0] = -5
    return env.reset(options={"qpos": pose(GOAL[0] + 2.3, GOAL[1], np.pi), "qvel": qvel})


def test_an_episode_starts_at_rest_on_p_with_a_uniform_heading(maze):
    headings = []
    for seed in range(400):
        maze.reset(seed=seed)
        qpos = maze.unwrapped.qpos
        assert qpos[:3] == pytest.approx([-3.6, -3.6, 0])
        assert not qpos[7:].any() and not maze.unwrapped.qvel.any()
        headings.append(2 * np.arctan2(qpos[6], qpos[3]) % (2 * np.pi))
    assert np.histogram(headings, 4, (0, 2 * np.pi))[0].min() > 75


def test_the_goal_pays_from_the_touch_on_and_disappears(maze, pose):
    observation, info = throw_at_goal(maze, pose)
    assert sees_goal(observation["image"]) and not info["is_success"]
    steps = [maze.step(STILL) for _ in range(40)]
    rewards = [reward for _, reward, *_ in steps]
    assert rewards == sorted(rewards) and (rewards[0], rewards[-1]) == (0.0, 1.0)
    for observation, reward, terminated, _, info in steps:
        assert info["is_success"] == reward != sees_goal(observation["image"])
        assert not terminated
    assert not maze.reset()[1]["is_success"]
    assert maze.step(STILL)[1] == 0


def test_terminate_on_goal_ends_the_episode_with_the_first_reward(pose):
    env = gym.make("EgoAntMaze-M-v0", terminate_on_goal=True)
    throw_at_goal(env, pose)
    assert {env.step(STILL)[1:3] for _ in range(12)} == {(0.0, False), (1.0, True)}


def test_an_ant_on_its_back_is_only_truncated_after_3000_steps(pose):
    env = gym.make("EgoAntMaze-S-v0", obs_type="state")
    qpos = pose(0, -3.6)
    qpos[2:7] = 0.8, 0, 1, 0, 0
    env.reset(options={"qpos": qpos})
    steps = [env.step(STILL) for _ in range(3000)]
    assert [step[2:4] for step in steps] == [(False, False)] * 2999 + [(False, True)]
    assert steps[-1][4]["upside_down"] and steps[-1][4]["upside_down_fraction"] == 1


def test_info_follows_the_ant(maze, pose):
    _, info = maze.reset(options={"qpos": pose(0.3, 3.6)})
    assert info["position"] == pytest.approx([0.3, 3.6])
    assert info["distance_to_goal"] == pytest.approx(3.9)
    assert (info["cells_visited"], info["upside_down"]) == (1, False)

    qpos, qvel = pose(-3.6, -3.6), np.zeros(14)
    qpos[2], qvel[0], qvel[4] = 3.0, 6.0, 8.0  # a somersault along the bottom corridor
    maze.reset(options={"qpos": qpos, "qvel": qvel})
    infos = [maze.step(STILL)[4] for _ in range(35)]
    cells = {round(info["position"][0] / 1.2) for info in infos}
    assert infos[-1]["cells_visited"] == len(cells) > 3
    assert infos[-1]["distance_to_goal"] < infos[0]["distance_to_goal"] - 3
    share = np.mean([info["upside_down"] for info in infos])
    assert 0.3 < share < 0.8 and infos[-1]["upside_down_fraction"] == pytest.approx(share)


def test_no_gait_drives_the_ant_through_a_wall(pose):
    ants, rng = 32, np.random.default_rng(0)
    env = gym.make_vec("EgoAntMaze-M-v0", num_envs=ants, num_threads=1, obs_type="state")
    # Half gallop at the east wall. The rest flail, thrown at walls and corners at twice its speed.
    qpos = np.array([pose(0, -3.6, heading) for heading in rng.uniform(-0.4, 0.4, ants)])
    qvel, bearings = np.zeros((ants, 14)), rng.uniform(0, 2 * np.pi, 16)
    qvel[16:, 0], qvel[16:, 1] = 10 * np.cos(bearings), 10 * np.sin(bearings)
    gaits = np.concatenate([[GALLOP] * 16, rng.normal(0, 100, (16, 3, 8))])
    env.reset(options={"qpos": qpos, "qvel": qvel})

    positions = []
    for phase in 2 * np.pi / 21 * np.arange(500):
        *_, info = env.step(np.array([np.sin(phase), np.cos(phase), 1]) @ gaits)
        positions.append(info["position"])
    x, y = np.transpose(positions)
    assert (x[:16] > 4.6).any(axis=1).sum() >= 4  # the wall's face is at 5.4
    rows, columns = np.rint(5 - y / 1.2).astype(int), np.rint(5 + x / 1.2).astype(int)
    assert np.isfinite(env.layout.goal_distances[rows, columns]).all()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (np.full(8, np.nan), "finite, got nan"),
        ([0, 0, np.inf, 0, 0, 0, 0, 0], r"finite, got inf at index \[2\]"),
        (np.zeros(7), r"shape \(8,\), got \(7,\)"),
        (np.zeros((1, 8)), r"shape \(8,\), got \(1, 8\)"),
        (0.5, r"shape \(8,\), got \(\)"),
        ([[0], [0, 0]], "ragged"),
        (None, "numeric"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(maze, play, same, action, message):
    expected = play(maze, 3)
    maze.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        maze.step(action)
    assert same(play(maze, 3), expected)


def test_actions_are_clipped(maze, same):
    clipped = maze.step(np.ones(8))
    maze.reset(seed=0)
    assert same(maze.step(np.full(8, 1e30)), clipped)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"qpos": np.ones(14)}, r"qpos must have shape \(15,\)"),
        ({"qvel": np.full(14, np.nan)}, "qvel must be finite"),
        ({"qpos": np.zeros(15)}, "quaternion"),
        ({"position": (0, 0)}, "unknown reset options: 'position'"),
    ],
)
def test_bad_reset_options_are_refused_and_change_nothing(maze, same, options, message):
    before = maze.unwrapped.snapshot()
    with pytest.raises(ValueError, match=message):
        maze.reset(seed=5, options=options)
    assert same(maze.unwrapped.snapshot(), before)


def test_diverging_physics_is_reported_and_cured_by_a_reset(maze, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log
    maze.reset(options={"qvel": np.full(14, 1e9)})
    with pytest.raises(RuntimeError, match="diverged"):
        maze.step(STILL)
    maze.reset()
    assert maze.step(STILL)[4]["position"] == pytest.approx([-3.6, -3.6], abs=0.01)


@pytest.mark.parametrize(
    "option",
    [
        {"obs_type": "rgb"},
        {"image_size": 0},
        {"image_size": 64.0},
        {"backend": "mujoco"},
        {"terminate_on_goal": "no"},
        {"view": "top"},
        {"width": 10**6},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        gym.make("EgoAntMaze-M-v0", **option)


def test_state_observations_are_proprio_alone(maze, play, same):
    env = gym.make("EgoAntMaze-M-v0", obs_type="state")
    env.reset(seed=0)
    assert same(play(env, 5)[-1][0], {"proprio": play(maze, 5)[-1][0]["proprio"]})


@pytest.mark.parametrize("size", [21, 128])
def test_other_image_sizes_show_the_same_scene(size):
    env = gym.make("EgoAntMaze-M-v0", image_size=size)
    image = env.reset(seed=0)[0]["image"]
    finer = env.unwrapped.render_view("egocentric", 4 * size, 4 * size)
    assert np.abs(image - finer.reshape(size, 4, size, 4, 3).mean((1, 3))).mean() < 3


@pytest.mark.parametrize("view", VIEWS)
def test_render_gives_the_view_and_size_asked(view, pose):
    env = gym.make("EgoAntMaze-M-v0", render_mode="rgb_array", view=view, width=150, height=99)
    throw_at_goal(env, pose)
    frame = env.render()
    assert frame.shape == (99, 150, 3) and sees_goal(frame)
    for other in VIEWS:
        assert np.array_equal(frame, env.unwrapped.render_view(other, 150, 99)) == (other == view)


def test_the_overhead_view_keeps_the_start_of_a_long_path(pose):
    env = gym.make("EgoAntMaze-M-v0", obs_type="state").unwrapped
    qpos, qvel = pose(-3.6, -3.6), np.zeros(14)
    qpos[2], qvel[0] = 1.0, 6.0

    def path_pixels():
        return np.argwhere((env.render_view("overhead", 220, 220) == 255).all(axis=2))

    env.reset(options={"qpos": qpos, "qvel": qvel})
    for _ in range(2100):  # enough for the recorded path to be thinned twice
        env.step(STILL)
    rows, columns = path_pixels().T
    # At 16 pixels a metre from the centre, the start is in row 167 and column 52.
    assert abs(rows.mean() - 167) < 2 and abs(columns.min() - 52) < 2 and columns.max() > 85
    env.reset()
    assert not len(path_pixels())


def test_the_largest_maze_runs_from_a_file(tmp_path, play):
    path = tmp_path / "large.txt"
    path.write_text(random_maze(101, 101, seed=0))
    env = gym.make("EgoAntMaze-v0", layout=path)
    env.reset(seed=0)
    assert play(env, 20)[-1][4]["position"] == pytest.approx([-57.6, -57.6], abs=0.5)
