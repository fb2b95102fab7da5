"""What all learned parts of the agent have in common."""

import torch
from torch import Tensor, nn

from forecaster_agent.config import Config
from forecaster_agent.nn.layers import MLP
from forecaster_agent.nn.optimizer import Optimizer

Metrics = dict[str, Tensor]


class Part(nn.Module):
    """A module that builds its networks and optimisers from a config of settled precision."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.dtype: torch.dtype = getattr(torch, config.precision)
        self.optimizers: list[Optimizer] = []

    def mlp(
        self, inputs: int, outputs: int, gain: float = 1, width: float = 1, light: bool = False
    ) -> MLP:
        """A standard MLP; `light` halves its depth."""
        config = self.config
        layers = max(1, config.layers // 2) if light else config.layers
        return MLP(inputs, outputs, int(width * config.units), layers, config.activation, gain)

    def optimize(self, name: str, module: nn.Module, rate: float) -> Optimizer:
        """An optimiser that takes over `module`'s weights. Call it once the module is whole."""
        decay = self.config.weight_decay
        self.optimizers.append(Optimizer(name, module.parameters(), rate, self.dtype, decay))
        return self.optimizers[-1]
