"""Tree search over goals. It sees only callables; every row of the batch has its own tree."""

import dataclasses
from collections.abc import Callable

import torch
from torch import Tensor


@dataclasses.dataclass(frozen=True)
class Plan:
    """The result for B roots with X branches each."""

    choices: Tensor
    """[B, X, C]: what was proposed at the root."""
    scores: Tensor
    """[B, X]: the score of the best path that starts with each."""
    leaves: Tensor
    """[B, X, S]: the state in which that path ends."""

    @property
    def best(self) -> Tensor:
        """[B]: the branch to take."""
        return self.scores.argmax(-1)


def tree_search(
    root: Tensor,
    propose: Callable[[Tensor], Tensor],
    forecast: Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]],
    value: Callable[[Tensor], Tensor] | None,
    depth: int,
    beam: int = 0,
    first: Tensor | None = None,
) -> Plan:
    """Score paths by r1 + d1 (r2 + d2 (... + dm value(leaf))).

    Args:
        root: states [B, S].
        propose: states [B, N, S] to X choices for each, [B, N, X, C].
        forecast: states [B, N, S] and choices [B, N, C] to the next states, the rewards r [B, N]
            and the discounts d [B, N].
        value: leaves [B, N, S] to values [B, N]; None scores paths by their rewards alone.
        depth: choices along each path (m).
        beam: after each level, only this many best paths of each first choice go on; 0 for all.
        first: the choices [B, X, C] to try at the root, instead of proposed ones.
    """
    states = root[:, None]
    first = propose(states)[:, 0] if first is None else first
    score = torch.zeros(len(root), 1, device=root.device)
    reach = torch.ones_like(score)
    for level in range(1, depth + 1):
        choices = first if level == 1 else propose(states).flatten(1, 2)
        branches = choices.shape[1] // states.shape[1]
        states, score, reach = (x.repeat_interleave(branches, 1) for x in (states, score, reach))
        states, reward, discount = forecast(states, choices)
        score, reach = score + reach * reward, reach * discount
        if level < depth and 0 < beam < score.shape[1] // first.shape[1]:
            kept = _best_paths(score + reach * value(states) if value else score, first, beam)
            states, score, reach = states[kept], score[kept], reach[kept]
    if value:
        score = score + reach * value(states)
    best = _best_paths(score, first, 1)
    return Plan(first, score[best], states[best])


def _best_paths(score: Tensor, first: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Index of the `count` highest of `score` [B, X * N] under each of the X first choices."""
    grouped = score.unflatten(1, (first.shape[1], -1))
    rows, groups, size = grouped.shape
    starts = size * torch.arange(groups, device=score.device)[:, None]
    order = grouped.argsort(dim=-1, descending=True, stable=True)[..., :count]
    return torch.arange(rows, device=score.device)[:, None], (starts + order).flatten(1)
