import itertools
import math

import numpy as np
import pytest
import torch

from forecaster_agent.config import Config
from forecaster_agent.hierarchy.policy import Practice
from forecaster_agent.hierarchy.search import tree_search
from forecaster_agent.hierarchy.trail import TRAIL_LENGTH, Trail
from forecaster_agent.nn.noise import MODE, Noise

from .toys import MOTION, tiny


class RandomProblem:
    """Choices, outcomes and values are fixed random functions of the state."""

    def __init__(self, seed, branches):
        generator = torch.Generator().manual_seed(seed)
        self.options = torch.randn(3, branches * 2, generator=generator)
        self.dynamics = torch.randn(5, 5, generator=generator)
        self.roots = torch.randn(4, 3, generator=generator)

    def propose(self, states):
        return (states @ self.options).sin().unflatten(-1, (-1, 2))

    def forecast(self, states, choices):
        out = torch.cat([states, choices], -1) @ self.dynamics
        return out[..., :3].tanh(), out[..., 3], out[..., 4].sigmoid()

    def value(self, states):
        return 3 * states.sum(-1)


def walk(problem, state, path, value):
    if not path:
        return (value(state) if value else 0.0), state
    state, reward, discount = problem.forecast(state, problem.propose(state)[path[0]])
    rest, leaf = walk(problem, state, path[1:], value)
    return reward + discount * rest, leaf


@pytest.mark.parametrize("with_value", [True, False])
@pytest.mark.parametrize(("branches", "depth"), [(1, 1), (4, 1), (3, 2), (2, 4), (4, 3)])
def test_matches_brute_force(branches, depth, with_value):
    problem = RandomProblem(branches + depth, branches)
    value = problem.value if with_value else None
    plan = tree_search(problem.roots, problem.propose, problem.forecast, value, depth)
    for row, root in enumerate(problem.roots):
        paths = list(itertools.product(range(branches), repeat=depth))
        ends = {path: walk(problem, root, path, value) for path in paths}
        assert plan.best[row] == max(paths, key=lambda path: ends[path][0])[0]
        torch.testing.assert_close(plan.choices[row], problem.propose(root))
        for first in range(branches):
            score, leaf = max((ends[p] for p in paths if p[0] == first), key=lambda end: end[0])
            torch.testing.assert_close(plan.scores[row, first], score, atol=1e-4, rtol=0)
            torch.testing.assert_close(plan.leaves[row, first], leaf, atol=1e-4, rtol=0)


def test_gives_up_a_reward_now_for_a_larger_one_later():
    def propose(states):
        return torch.tensor([[0.0], [1.0]]).expand(*states.shape[:2], 2, 1)

    def forecast(states, choices):  # Choice 0 pays 1 at once; choice 1 pays 4 a step later.
        reward = (1 - choices + 4 * states)[..., 0]
        return choices, reward, torch.full_like(reward, 0.5)

    shallow, deep = (tree_search(torch.zeros(1, 1), propose, forecast, None, d) for d in (1, 2))
    assert shallow.scores.tolist() == [[1, 0]]
    assert deep.scores.tolist() == [[1.5, 2.5]]


@pytest.mark.parametrize("with_value", [True, False])
@pytest.mark.parametrize("beam", [1, 2, 9])
def test_a_beam_keeps_the_best_paths_of_each_first_choice(beam, with_value):
    problem = RandomProblem(beam, branches=3)
    value = problem.value if with_value else None
    plan = tree_search(problem.roots, problem.propose, problem.forecast, value, 4, beam)
    for (row, root), first in itertools.product(enumerate(problem.roots), range(3)):
        paths = [(first,)]
        for _ in range(3):
            longer = [(*path, step) for path in paths for step in range(3)]
            paths = sorted(longer, key=lambda path: -walk(problem, root, path, value)[0])[:beam]
        score, leaf = walk(problem, root, paths[0], value)
        torch.testing.assert_close(plan.scores[row, first], score, atol=1e-4, rtol=0)
        torch.testing.assert_close(plan.leaves[row, first], leaf, atol=1e-4, rtol=0)


def test_the_limit_on_leaves_counts_only_those_in_the_beam():
    Config(search_branches=64, search_depth=16, search_beam=16)
    with pytest.raises(ValueError, match="65536 leaves"):
        Config(search_branches=64, search_depth=16, search_beam=17)


def test_visits_count_only_the_filled_part_of_a_trail():
    places = torch.tensor([[1.0, 0], [1, 3], [0, 0]]).expand(3, 3, 2)
    visits = Trail(places, torch.tensor([1, 2, 50])).visits(torch.tensor([1.0, 0]).expand(3, 1, 2))
    wanted = [1, 1 + math.exp(-3), 1 + math.exp(-3) + math.exp(-1 / 3)]
    assert visits[:, 0].tolist() == pytest.approx(wanted)


def maze_agent(**settings):
    model = tiny("EgoAntMaze-S-v0", **MOTION | {"precision": "float32"} | settings)
    return model, model.env.reset(), np.zeros(model.n_envs, bool)


@torch.no_grad()
def test_four_visits_to_a_leaf_cost_twice_the_setting():
    agent = maze_agent(revisit_cost=0.1)[0].agent
    critic = agent.manager.critic
    critic.network.layers[-1].bias.fill_(-1)
    root = torch.linspace(-1, 1, agent.scene_model.size)[None]
    fresh = agent.search(root, MODE, branches=1, depth=1)
    trail = Trail(agent.place(fresh.leaves).expand(1, 4, -1), torch.tensor([4]))
    stale = agent.search(root, MODE, branches=1, depth=1, trail=trail)
    reach = critic.discount * agent.scene_model.outcome(fresh.leaves).alive
    worth = 1.05 * critic.unit  # Of the task and, with its weight, of exploration.
    assert float((fresh.scores - stale.scores) / reach) == pytest.approx(0.2 * worth, rel=1e-3)


def test_the_trail_is_a_ring_of_this_episodes_places():
    model, observation, starts = maze_agent(action_repeat=1, goal_duration=1)
    state, seen = None, []
    for _ in range(TRAIL_LENGTH + 2):
        state = model.predict(observation, state)[1]
        seen.append(model.agent.place(torch.from_numpy(state.scene)).detach().numpy())
    ring = np.stack(seen[-2:] + seen[2:-2], 1)
    np.testing.assert_allclose(state.trail, ring, atol=1e-5)
    state = model.predict(observation, state, ~starts)[1]
    assert state.trail[:, 0].all()
    assert not state.trail[:, 1:].any()


@pytest.mark.parametrize(("chance", "most"), [(1, 2), (0, 6)])
def test_a_practice_goal_is_searched_among_two_random_ones(chance, most):
    model, observation, starts = maze_agent(search_branches=6, goal_classes=32)
    noise, state = Noise(0), model.actor.initial(len(starts))
    plan = model.actor.step(state, observation, starts, noise, Practice(noise, False, chance)).plan
    assert {len(codes.unique(dim=0)) for codes in plan.choices} == {most}
