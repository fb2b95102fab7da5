import itertools

import pytest
import torch

from forecaster_agent.hierarchy.search import tree_search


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
