"""Dense and recurrent layers. They compute in their weights' precision."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"silu": F.silu, "elu": F.elu}


def join(inputs: tuple[Tensor, ...], dtype: torch.dtype) -> Tensor:
    if len(inputs) == 1:
        return inputs[0].to(dtype)
    return torch.cat([x.to(dtype) for x in inputs], -1)


class Dense(nn.Module):
    """A linear map of the joined inputs, layer normalisation and an activation."""

    def __init__(self, inputs: int, units: int, activation: str | None) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(units, inputs).uniform_(-bound, bound))
        self.gain = nn.Parameter(torch.ones(units))
        # A zero bias would make an all-zero input, as at an episode's start, a dead end.
        self.bias = nn.Parameter(torch.empty(units).uniform_(-bound, bound))
        self.activation = ACTIVATIONS[activation] if activation else None

    def forward(self, *inputs: Tensor, plus: Tensor | None = None) -> Tensor:
        """`plus` [B, units] is added before normalising; it needs inputs [B, ...]."""
        weight, gain = self.weight, self.gain
        x = join(inputs, weight.dtype)
        x = F.linear(x, weight) if plus is None else torch.addmm(plus, x, weight.T)
        x = torch.layer_norm(x, gain.shape, gain, self.bias, 1e-3)
        return self.activation(x) if self.activation else x


class MLP(nn.Module):
    """`layers` dense layers and a linear head whose initial weights are scaled by `gain`."""

    def __init__(
        self, inputs: int, outputs: int, units: int, layers: int, activation: str, gain: float = 1
    ) -> None:
        super().__init__()
        sizes = [inputs] + [units] * (layers - 1)
        self.hidden = nn.ModuleList(Dense(size, units, activation) for size in sizes)
        self.head = nn.Linear(units, outputs)
        with torch.no_grad():
            self.head.weight *= gain
            self.head.bias.zero_()

    def forward(self, *inputs: Tensor) -> Tensor:
        for layer in self.hidden:
            inputs = (layer(*inputs),)
        output: Tensor = self.head(*inputs)
        return output


class GRU(nn.Module):
    """A gated recurrent cell with one normalised matrix product, as in Dreamer."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.gates = Dense(inputs + units, 3 * units, None)
        with torch.no_grad():
            self.gates.bias[2 * units :] -= 1  # Start out keeping most of the memory.

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        reset, candidate, update = self.gates(x, memory).chunk(3, -1)
        # 2 sigmoid(x) - 1 is tanh(x / 2), at a third of tanh's cost on a CPU.
        candidate = 2 * torch.sigmoid(2 * reset.sigmoid() * candidate) - 1
        return torch.lerp(memory, candidate, update.sigmoid())
