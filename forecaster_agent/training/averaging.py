"""A running average of an agent's weights.

The weights being trained jitter, and so do the values that the manager sees. While training goes
on, a false peak of value wears off within seconds. A stopped agent would circle it for ever.
"""

import torch

from forecaster_agent.hardware import seeded
from forecaster_agent.hierarchy.agent import Agent

_WARM_UP = 10
"""A young average spans only the last tenth of the updates so far."""


class Averaging:
    """Makes a `learner` with the weights of `average`, and lets `average` trail it."""

    def __init__(self, average: Agent, device: torch.device) -> None:
        self.average = average
        with seeded(0, device):
            self.learner = Agent(average.config, average.shapes)
        self.learner.load_weights(average.weights())
        self._optimizers = list(zip(average.optimizers(), self.learner.optimizers(), strict=True))
        self._statistics = [_untrained(each) for each in (average, self.learner)]

    def update(self, updates: int) -> None:
        """Call it once after each update, with their number."""
        rate = max(1 / self.average.config.averaged_updates, _WARM_UP / (_WARM_UP + updates - 1))
        for ours, theirs in self._optimizers:
            ours.approach(theirs, rate)
        torch._foreach_copy_(self._statistics[0], self._statistics[1])


def _untrained(agent: Agent) -> list[torch.Tensor]:
    """Counts, scales and targets, which are averages already."""
    trained = {p for optimizer in agent.optimizers() for p in optimizer.parameters}
    return [x.detach() for x in agent.state_dict(keep_vars=True).values() if x not in trained]
