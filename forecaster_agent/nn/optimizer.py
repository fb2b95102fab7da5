"""AdamW on one flat float32 vector, behind working weights of any precision."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from forecaster_agent.nn.fused import Ledger


class Optimizer:
    """Takes over `parameters`, which become views of one vector in `dtype`.

    The networks then never cast a weight, and a step is five operations whatever their number.
    """

    def __init__(
        self,
        name: str,
        parameters: Iterable[nn.Parameter],
        rate: float,
        dtype: torch.dtype,
        decay: float = 0.0,
        clip: float = 100.0,
    ) -> None:
        self.name, self.rate, self.decay, self.clip = name, rate, decay, clip
        self.parameters = list(parameters)
        self._exact = torch.cat([p.detach().flatten() for p in self.parameters])
        self._working = self._exact.to(dtype)
        self.exact: dict[Tensor, Tensor] = {}
        """Each parameter's float32 value. Call `publish` after writing to one."""
        sizes = [p.numel() for p in self.parameters]
        pieces = zip(self._exact.split(sizes), self._working.split(sizes), strict=True)
        for parameter, (exact, working) in zip(self.parameters, pieces, strict=True):
            self.exact[parameter] = exact.view_as(parameter)
            parameter.data = working.view_as(parameter)
        self._gradient = torch.zeros_like(self._exact)
        self._gradients: dict[Tensor, Tensor] = {
            parameter: piece.view_as(parameter)
            for parameter, piece in zip(self.parameters, self._gradient.split(sizes), strict=True)
        }
        self.first_weight: Tensor | None = None
        """If set, a weight that comes before all others in every loss."""
        self.state = {
            "mean": torch.zeros_like(self._exact),
            "square": torch.zeros_like(self._exact),
            "steps": torch.zeros((), device=self._exact.device),
        }

    @property
    def steps(self) -> int:
        return int(self.state["steps"])

    def gradient(
        self, loss: Tensor, slope: Tensor | None = None, keep_graph: bool = False
    ) -> Tensor:
        """As one vector, which the next call overwrites.

        With a `slope`, the loss is `(slope * loss).sum()`.
        """
        self._gradient.zero_()
        with Ledger(self._gradients, self.first_weight):
            parts = torch.autograd.grad(
                loss, self.parameters, slope, retain_graph=keep_graph, allow_unused=True
            )
        for total, part in zip(self._gradients.values(), parts, strict=True):
            if part is not None:
                total.add_(part)
        return self._gradient

    def apply(self, gradient: Tensor) -> None:
        norm = float(torch.linalg.vector_norm(gradient))
        if not math.isfinite(norm):
            raise FloatingPointError(f"The loss of the {self.name} is not finite.")
        if norm > self.clip:
            gradient *= self.clip / norm
        state = self.state
        state["steps"] += 1
        # What `torch.optim.AdamW` calls, after sorting its tensors for as long as this takes.
        torch._fused_adamw_(
            [self._exact], [gradient], [state["mean"]], [state["square"]], [], [state["steps"]],
            beta1=0.9, beta2=0.999, eps=1e-6, lr=self.rate, weight_decay=self.decay,
            amsgrad=False, maximize=False,
        )  # fmt: skip
        self.publish()

    def minimize(self, loss: Tensor, slope: Tensor | None = None) -> None:
        self.apply(self.gradient(loss, slope))

    def approach(self, other: Optimizer, share: float) -> None:
        """Move the weights that `share` of the way to those of `other`."""
        self._exact.lerp_(other._exact, share)
        self.publish()

    def publish(self) -> None:
        self._working.copy_(self._exact)
