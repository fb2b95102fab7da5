import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

IDS = ["EgoAntMaze-S-v0", "PinPad-3-v0"]
# The goal is so near that the first step touches it.
NEAR_GOAL = "######\n#....#\n#.P..#\n#..G.#\n######"
TASKS = {
    "maze": {"id": "EgoAntMaze-S-v0", "max_episode_steps": 5},
    "pin pad": {"id": "PinPad-3-v0", "max_episode_steps": 5},
    "terminating": {
        "id": "EgoAntMaze-v0",
        "layout": NEAR_GOAL,
        "terminate_on_goal": True,
        "max_episode_steps": 25,
    },
}


def present(infos):
    """Only the entries that Gymnasium's masks mark as present."""
    return {
        key: present(value) if isinstance(value, dict) else list(value[infos[f"_{key}"]])
        for key, value in infos.items()
        if not key.startswith("_")
    } | {key: value for key, value in infos.items() if key.startswith("_")}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("task", TASKS)
def test_it_gives_what_gymnasiums_sync_env_gives(task, mode, same):
    native = gym.make_vec(**TASKS[task], num_envs=4, autoreset_mode=mode)
    sync = gym.make_vec(
        **TASKS[task], num_envs=4, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )
    assert native.metadata["autoreset_mode"] == mode
    assert native.observation_space == sync.observation_space

    def both(call):
        (*ours, our_infos), (*theirs, their_infos) = call(native), call(sync)
        assert same(ours, theirs)
        np.testing.assert_equal(present(our_infos), present(their_infos))
        return ours

    both(lambda env: env.reset(seed=3))
    native.action_space.seed(0)
    terminations = truncations = 0
    for step in range(60):
        actions = native.action_space.sample()
        _, _, terminated, truncated = both(lambda env, actions=actions: env.step(actions))
        terminations, truncations = terminations + terminated.sum(), truncations + truncated.sum()
        mask = (terminated | truncated) & (mode == AutoresetMode.DISABLED)
        mask[1] |= step in (2, 24)
        if mask.any():
            both(lambda env, mask=mask: env.reset(options={"reset_mask": mask}))
    assert (terminations if task == "terminating" else truncations) > 20


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("env_id", IDS)
def test_skipped_frames_are_blank_once_but_never_at_an_episodes_ends(env_id, mode, play, same):
    full, lazy = (
        gym.make_vec(env_id, num_envs=2, max_episode_steps=4, autoreset_mode=mode) for _ in range(2)
    )
    full.reset(seed=0), lazy.reset(seed=0)
    blank = []
    for step in range(6):
        if step != 1:
            lazy.skip_next_frames(np.array([True, False]))
        [expected], [got] = play(full, 1, step), play(lazy, 1, step)
        blank.append(not got[0]["image"][0].any())
        if blank[-1]:
            expected[0]["image"][0] = 0
        assert same(got, expected)
    assert blank == [True, False, True, False, mode == AutoresetMode.SAME_STEP, True]


def test_each_row_can_start_from_its_own_state(pose):
    env = gym.make_vec("EgoAntMaze-M-v0", num_envs=2)
    env.reset(options={"qpos": pose(0, 3.6)})
    options = {"qpos": [pose(1, 3.6), pose(2, 3.6)], "reset_mask": np.array([False, True])}
    env.reset(options=options)
    assert env.qpos[:, 0].tolist() == [0, 2]


def test_misuse_is_refused_and_changes_nothing(play, same):
    env = gym.make_vec(
        "EgoAntMaze-S-v0", num_envs=2, max_episode_steps=1, autoreset_mode="Disabled"
    )
    with pytest.raises(gym.error.ResetNeeded):
        play(env, 1)
    with pytest.raises(gym.error.ResetNeeded):
        env.reset(options={"reset_mask": np.array([True, False])})
    env.reset(seed=0)
    before = env.snapshot()
    for call, message in [
        (lambda: env.step(np.zeros(8)), r"shape \(2, 8\)"),
        (lambda: env.step([[0] * 8, [np.nan] * 8]), r"nan at index \[1, 0\]"),
        (lambda: env.reset(seed=[1, 2, 3]), "3 seeds for 2"),
        (lambda: env.reset(options={"reset_mask": [0, 1]}), "reset_mask must be a bool array"),
        (lambda: env.skip_next_frames([True]), r"bool array of shape \(2,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert same(env.snapshot(), before)
    with pytest.raises(gym.error.ResetNeeded, match=r"\[0, 1\] have ended"):
        play(env, 2)


@pytest.mark.parametrize("option", ["num_envs", "num_threads", "max_episode_steps"])
def test_counts_must_be_positive(option):
    with pytest.raises(ValueError, match=f"{option} must be an integer of at least 1"):
        gym.make_vec("EgoAntMaze-S-v0", **{option: 0})


@pytest.mark.parametrize("env_id", IDS)
def test_render_gives_each_rows_picture(env_id):
    env = gym.make_vec(env_id, num_envs=2, render_mode="rgb_array")
    single = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=0), single.reset(seed=1)
    assert [np.array_equal(frame, single.render()) for frame in env.render()] == [False, True]
