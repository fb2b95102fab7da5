"""Dense and recurrent layers. They compute in their weights' precision."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from forecaster_agent.nn import fused
from forecaster_agent.nn.fused import Layer
from forecaster_agent.nn.kernels import ELU, EPSILON, GATES, SILU

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"silu": F.silu, "elu": F.elu}
_FINISHES = {"silu": SILU, "elu": ELU, "gates": GATES}


def run(layers: Sequence[Layer], inputs: Sequence[Tensor], plus: Tensor | None = None) -> Tensor:
    """Pass the joined `inputs` through `layers`. `plus` [B, units] joins the first products."""
    on_cpu = inputs[0].is_cpu and layers[0].weight.is_cpu
    return (fused.run if on_cpu else run_plainly)(layers, inputs, plus)


def run_plainly(layers: Sequence[Layer], inputs: Sequence[Tensor], plus: Tensor | None) -> Tensor:
    """What `fused.run` computes, in PyTorch's operations, for any device."""
    x = fused.join(inputs, layers[0].weight.dtype)
    for weight, bias, gain, finish in layers:
        x, plus = F.linear(x, weight, bias if gain is None else plus), None
        if gain is None:
            continue
        x = torch.layer_norm(x, gain.shape, gain, bias, EPSILON)
        if finish == GATES:
            reset, candidate, update = x.chunk(3, -1)
            x = torch.lerp(inputs[-1], (reset.sigmoid() * candidate).tanh(), update.sigmoid())
        else:
            x = F.silu(x) if finish == SILU else F.elu(x)
    return x


class Dense(nn.Module):
    """A linear map of the joined inputs, layer normalisation and an activation."""

    def __init__(self, inputs: int, units: int, activation: str) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(units, inputs).uniform_(-bound, bound))
        self.gain = nn.Parameter(torch.ones(units))
        # A zero bias would make an all-zero input, as at an episode's start, a dead end.
        self.bias = nn.Parameter(torch.empty(units).uniform_(-bound, bound))
        self.layer = Layer(self.weight, self.bias, self.gain, _FINISHES[activation])

    def forward(self, *inputs: Tensor) -> Tensor:
        return run([self.layer], inputs)


class MLP(nn.Module):
    """`layers` dense layers and a linear head whose initial weights are scaled by `gain`."""

    def __init__(
        self, inputs: int, outputs: int, units: int, layers: int, activation: str, gain: float = 1
    ) -> None:
        super().__init__()
        hidden = [Dense(size, units, activation) for size in [inputs] + [units] * (layers - 1)]
        self.hidden = nn.ModuleList(hidden)
        self.head = nn.Linear(units, outputs)
        with torch.no_grad():
            self.head.weight *= gain
            self.head.bias.zero_()
        self.layers = [dense.layer for dense in hidden] + [Layer(self.head.weight, self.head.bias)]

    def forward(self, *inputs: Tensor) -> Tensor:
        return run(self.layers, inputs)


class GRU(nn.Module):
    """A gated recurrent cell with one normalised matrix product, as in Dreamer."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.gates = Dense(inputs + units, 3 * units, "gates")
        with torch.no_grad():
            self.gates.bias[2 * units :] -= 1  # Start out keeping most of the memory.

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        return run([self.gates.layer], (x, memory))
