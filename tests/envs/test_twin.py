"""The native maze against dm_control's."""

import os
import subprocess
import sys
from ctypes.util import find_library
from importlib.util import find_spec

import gymnasium as gym
import numpy as np
import pytest

from forecaster_envs import random_maze

HAS_TWIN = find_spec("dm_control") and find_spec("shimmy") and find_library("EGL")
pytestmark = pytest.mark.skipif(
    not HAS_TWIN and not os.environ.get("FORECASTER_REQUIRE_TWIN"),
    reason="needs the twin extra and EGL",
)

# Thick grey walls of even sides, which have to be cut into several boxes.
BLOCKS = """
##########
##########
##......##
##.P....##
##......##
######..##
##......##
##G.....##
##########
"""
MAZES = {
    **{name: {"id": f"EgoAntMaze-{name}-v0"} for name in ("S", "M", "L", "XL")},
    "random": {"id": "EgoAntMaze-v0", "layout": random_maze(10, 14, seed=1)},
    "blocks": {"id": "EgoAntMaze-v0", "layout": BLOCKS},
}


@pytest.fixture(scope="module", params=MAZES)
def pair(request):
    options = MAZES[request.param]
    with gym.make(**options) as native, gym.make(**options, backend="dm_control") as twin:
        yield native.unwrapped, twin.unwrapped


def compare(pair, qpos, qvel, actions):
    """Asserts agreement at the reset and after each action. Yields the rewards."""
    native, twin = pair

    def check(ours, theirs):
        np.testing.assert_allclose(native.qpos, twin.qpos, rtol=0, atol=1e-5)
        np.testing.assert_allclose(ours["proprio"], theirs["proprio"], rtol=0, atol=1e-3)
        assert np.abs(ours["image"].astype(int) - theirs["image"]).mean() <= 3

    check(*(env.reset(options={"qpos": qpos, "qvel": qvel})[0] for env in pair))
    for action in actions:
        ours, theirs = (env.step(action) for env in pair)
        check(ours[0], theirs[0])
        assert ours[1:4] == theirs[1:4]
        yield ours[1]


def touches_wall(twin):
    physics = twin.task.backend.envs[0].physics
    geoms = [geom for contact in physics.data.contact for geom in contact.geom]
    return any(physics.model.id2name(geom, "geom").startswith("wall") for geom in geoms)


def test_spaces_and_seeded_starts_are_equal(pair):
    native, twin = pair
    assert native.observation_space == twin.observation_space
    assert native.action_space == twin.action_space
    native.reset(seed=3), twin.reset(seed=3)
    np.testing.assert_allclose(native.qpos, twin.qpos, atol=1e-12)


def test_start_and_goal_are_where_dm_control_puts_them(pair):
    native, twin = pair
    twin.reset(seed=0)
    arena, layout = twin.task.backend.envs[0].task.root_entity, native.layout
    assert layout.position(*layout.start) == pytest.approx(arena.spawn_positions[0][:2])
    assert layout.position(*layout.goal) == pytest.approx(arena.target_positions[0][:2])


def test_steps_agree_on_the_floor_at_walls_and_tumbling(pair, pose):
    rng = np.random.default_rng(0)
    layout = pair[0].layout
    floor = np.argwhere(np.isfinite(layout.goal_distances))
    at_walls = []
    for trial in range(24):
        qpos = pose(*layout.position(*rng.choice(floor)), heading=rng.uniform(0, 2 * np.pi))
        qpos[:2] += rng.uniform(-0.2, 0.2, 2)
        qpos[2], qpos[7:] = rng.uniform(-0.05, 0.05), rng.uniform(-0.35, 0.35, 8)
        if trial % 4 == 0:
            qpos[2:7] = 1.0, *rng.normal(size=4)
        steps = compare(pair, qpos, rng.normal(size=14), rng.uniform(-1.2, 1.2, (4, 8)))
        at_walls += [touches_wall(pair[1]) for _ in steps]
    assert 10 < sum(at_walls) < len(at_walls) - 10


def test_the_goal_is_reached_and_hidden_on_the_same_step(pair, pose):
    layout = pair[0].layout
    x, y = layout.position(*layout.goal)
    row, column = layout.goal
    # Thrown at the goal from its open side.
    sides = {(0, 1): (1, 0), (0, -1): (-1, 0), (1, 0): (0, -1), (-1, 0): (0, 1)}
    dx, dy = next(
        side for (r, c), side in sides.items() if not layout.is_wall[row + 2 * r, column + 2 * c]
    )
    qvel = np.zeros(14)
    qvel[:2] = -5 * dx, -5 * dy
    qpos = pose(x + 2.3 * dx, y + 2.3 * dy, heading=np.arctan2(-dy, -dx))
    rewards = list(compare(pair, qpos, qvel, np.zeros((12, 8))))
    assert (rewards[0], rewards[-1]) == (0, 1)


@pytest.mark.parametrize("backend", ["native", "dm_control"])
def test_a_touch_between_two_control_steps_counts(backend, pose):
    qpos, qvel = pose(-3.4, 3.6), np.zeros(14)
    qpos[2], qvel[0] = 1.0, 50.0  # flies over the sphere, and two feet brush it halfway
    with gym.make("EgoAntMaze-M-v0", backend=backend, obs_type="state") as env:
        assert not env.reset(options={"qpos": qpos, "qvel": qvel})[1]["is_success"]
        assert env.step(np.zeros(8))[1] == 1
        assert not env.reset(options={"qpos": env.unwrapped.qpos})[1]["is_success"]


@pytest.mark.parametrize("pair", ["S", "M", "L", "XL"], indirect=True)
@pytest.mark.parametrize("heading", [0, 0.6, -1.1])
@pytest.mark.parametrize("gap", [0.02, 0.01, 0.004, -0.01])
def test_a_lens_pressed_into_a_wall_shows_the_same(pair, pose, heading, gap):
    layout = pair[0].layout
    row, column = layout.start
    wall, y = layout.position(row, column + layout.is_wall[row, column:].argmax() - 0.5)
    qpos = pose(wall - gap - 0.25 * np.cos(heading), y, heading)
    assert not list(compare(pair, qpos, np.zeros(14), []))


def test_a_pytorch_optimizer_can_be_made_after_the_twin_has_drawn():
    script = """
import gymnasium, forecaster_envs
gymnasium.make("EgoAntMaze-S-v0", backend="dm_control").reset()
import torch
torch.optim.Adam([torch.zeros(1, requires_grad=True)])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
