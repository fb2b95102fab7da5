"""Returns over imagined trajectories. Time is the first axis.

Step t leads from state t to state t + 1: `reward[t]` and `alive[t]` describe arriving in state
t + 1, and `value[t]` is that of state t.
"""

import torch
from torch import Tensor


def lambda_returns(reward: Tensor, discount: Tensor, value: Tensor, mix: float) -> Tensor:
    """R[t] = reward[t] + discount[t] ((1 - mix) value[t + 1] + mix R[t + 1]), R[T] = value[T].

    Sutton and Barto (2018), equation 12.18. `reward` and `discount` are [T, ...], `value` is
    [T + 1, ...]. A termination is a discount of zero; a time limit is not.
    """
    now = reward + discount * (1 - mix) * value[1:]
    returns = [value[-1]]
    for own, share in zip(now.unbind()[::-1], (discount * mix).unbind()[::-1], strict=True):
        returns.append(torch.addcmul(own, share, returns[-1]))
    return torch.stack(returns[:0:-1])


def survival(alive: Tensor) -> Tensor:
    """The chance of still being in the episode when each step begins: [T, ...] to [T, ...]."""
    return torch.cat([torch.ones_like(alive[:1]), alive[:-1]]).cumprod(0)


def abstract_steps(reward: Tensor, alive: Tensor, duration: int) -> tuple[Tensor, Tensor]:
    """Merge every `duration` steps into one: mean rewards [T / K, B, R] and survival [T / K, B].

    Rewards after a termination inside a goal count as zero.
    """
    reward = reward.unflatten(0, (-1, duration)).transpose(0, 1)
    alive = alive.unflatten(0, (-1, duration)).transpose(0, 1)
    return (reward * survival(alive)[..., None]).mean(0), alive.prod(0)
