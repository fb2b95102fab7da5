"""Runs a stack of layers on a CPU as one step of autograd, with the loops in `kernels`.

The weights' gradients bypass autograd and go to the `Ledger` of the optimiser that asked. It
takes one matrix product per weight, however many time steps used that weight.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor

from forecaster_agent.nn.kernels import GATES, finish_rows, finish_rows_backward, sum_rows
from forecaster_agent.nn.memory import KINDS
from forecaster_agent.nn.products import linear, linear_backward, weight_gradient


class Layer(NamedTuple):
    weight: Tensor
    """[outputs, inputs]."""
    bias: Tensor
    gain: Tensor | None = None
    """None for a plain linear map, which neither normalises nor has a `finish`."""
    finish: int = 0
    """One of `kernels`' activations. `GATES` updates the last input, which is a memory."""


class Ledger:
    """Collects into `gradients`, which are float32, during one backward pass."""

    def __init__(self, gradients: dict[Tensor, Tensor], last: Tensor | None = None) -> None:
        self.gradients = gradients
        self.last = last
        """A weight before which nothing is learned, so that the pass may stop there."""
        self.uses: dict[Layer, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        """For each use of a layer, its inputs and the gradient of its products."""

    def __enter__(self) -> None:
        self._token = _LEDGER.set(self)

    @torch.no_grad()
    def __exit__(self, *_: Any) -> None:
        _LEDGER.reset(self._token)
        for layer, uses in self.uses.items():
            x, d_products = uses[0] if len(uses) == 1 else map(torch.cat, zip(*uses, strict=True))
            weight_gradient(d_products, x, self.gradients[layer.weight])


_LEDGER: ContextVar[Ledger] = ContextVar("On a CPU, take gradients with Optimizer.gradient")


def run(layers: Sequence[Layer], inputs: Sequence[Tensor], plus: Tensor | None) -> Tensor:
    if torch.is_grad_enabled():
        output: Tensor = _Stack.apply(layers, layers[0].weight, plus, *inputs)
        return output
    return _forward(layers, inputs, plus, None)


def join(inputs: Sequence[Tensor], dtype: torch.dtype) -> Tensor:
    cast = [x if x.dtype == dtype else x.to(dtype) for x in inputs]
    return cast[0] if len(cast) == 1 else torch.cat(cast, -1)


def _forward(
    layers: Sequence[Layer], inputs: Sequence[Tensor], plus: Tensor | None, tape: list[Any] | None
) -> Tensor:
    x = join(inputs, layers[0].weight.dtype)
    lead = x.shape[:-1]
    if len(lead) != 1:
        x = x.reshape(-1, x.shape[-1])
    for weight, bias, gain, finish in layers:
        products, plus = linear(x, weight, bias if gain is None else plus), None
        y = memory = products
        if gain is not None:
            if finish == GATES:
                memory = x[:, -(weight.shape[0] // 3) :].contiguous()
            if finish == GATES or tape is not None:
                y = torch.empty_like(memory)
            finish_rows(
                KINDS[x.dtype], finish, *products.shape, products.data_ptr(), gain.data_ptr(),
                bias.data_ptr(), memory.data_ptr(), y.data_ptr(),
            )  # fmt: skip
        if tape is not None:
            tape.append((x, None, None) if gain is None else (x, products, memory))
        x = y
    return x if len(lead) == 1 else x.view(*lead, x.shape[-1])


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, layers: Sequence[Layer], weight: Tensor, plus: Tensor | None, *inputs: Tensor
    ) -> Tensor:
        """`weight` only tells autograd that this step lies on the way to the parameters."""
        ctx.layers, ctx.tape, ctx.widths = layers, [], [x.shape[-1] for x in inputs]
        return _forward(layers, inputs, plus, ctx.tape)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        ledger, layers, lead = _LEDGER.get(), ctx.layers, d_outputs[0].shape[:-1]
        d_y = d_outputs[0].contiguous()
        if len(lead) != 1:
            d_y = d_y.view(-1, d_y.shape[-1])
        learns = layers[0].weight in ledger.gradients
        to_inputs = any(ctx.needs_input_grad[3:]) and layers[0].weight is not ledger.last
        for index in reversed(range(len(layers))):
            layer, (x, products, memory) = layers[index], ctx.tape[index]
            weight, bias, gain, finish = layer
            d_products = d_memory = d_y
            if gain is not None:
                if finish == GATES or index == len(layers) - 1:  # Else `d_y` is ours to overwrite.
                    d_products = torch.empty_like(products)
                if finish == GATES:
                    d_memory = torch.empty_like(memory)
                sums = [ledger.gradients[p].data_ptr() if learns else 0 for p in (gain, bias)]
                finish_rows_backward(
                    KINDS[x.dtype], finish, *products.shape, products.data_ptr(),
                    gain.data_ptr(), bias.data_ptr(), memory.data_ptr(), d_y.data_ptr(),
                    d_products.data_ptr(), d_memory.data_ptr(), *sums,
                )  # fmt: skip
            elif learns:
                sum_rows(
                    KINDS[x.dtype], *d_y.shape, d_y.data_ptr(), ledger.gradients[bias].data_ptr()
                )
            if learns:
                ledger.uses[layer].append((x, d_products))
            if index or to_inputs:
                d_y = linear_backward(d_products, weight)
        d_inputs: Sequence[Tensor | None] = [None] * len(ctx.widths)
        if to_inputs:
            if len(lead) != 1:
                d_y = d_y.view(*lead, -1)
            d_inputs = pieces = d_y.split_with_sizes(ctx.widths, -1)
            if finish == GATES:
                pieces[-1].add_(d_memory.view_as(pieces[-1]))
        return None, None, d_products if ctx.needs_input_grad[2] else None, *d_inputs
