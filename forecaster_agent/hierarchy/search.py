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
) -> Plan:
    """Score every path by r1 + d1 (r2 + d2 (... + dm value(leaf))).

    Args:
        root: states [B, S].
        propose: states [B, N, S] to X choices for each, [B, N, X, C].
        forecast: states [B, N, S] and choices [B, N, C] to the next states, the rewards r [B, N]
            and the discounts d [B, N].
        value: leaves [B, N, S] to values [B, N]; None scores paths by their rewards alone.
        depth: choices along each path (m).
    """
    states = root[:, None]
    score = torch.zeros(len(root), 1, device=root.device)
    reach = torch.ones_like(score)
    levels = []
    for _ in range(depth):
        choices = propose(states)
        branches = choices.shape[2]
        levels.append(choices.flatten(1, 2))
        states, score, reach = (x.repeat_interleave(branches, 1) for x in (states, score, reach))
        states, reward, discount = forecast(states, levels[-1])
        score, reach = score + reach * reward, reach * discount
    if value is not None:
        score = score + reach * value(states)
    scores, path = score.unflatten(1, (branches, -1)).max(-1)
    rows = torch.arange(len(root), device=root.device)[:, None]
    best = path + torch.arange(branches, device=root.device) * branches ** (depth - 1)
    return Plan(levels[0], scores, states[rows, best])
