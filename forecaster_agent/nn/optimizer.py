"""AdamW on one flat float32 vector, behind working weights of any precision."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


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
        self.state = {
            "mean": torch.zeros_like(self._exact),
            "square": torch.zeros_like(self._exact),
            "steps": torch.zeros((), device=self._exact.device),
        }

    def gradient(self, loss: Tensor, keep_graph: bool = False) -> Tensor:
        parts = torch.autograd.grad(
            loss, self.parameters, retain_graph=keep_graph, materialize_grads=True
        )
        return torch.cat([part.flatten() for part in parts]).float()

    def apply(self, gradient: Tensor) -> None:
        norm = float(torch.linalg.vector_norm(gradient))
        if not math.isfinite(norm):
            raise FloatingPointError(f"The loss of the {self.name} is not finite.")
        if norm > self.clip:
            gradient *= self.clip / norm
        state = self.state
        adamw(
            [self._exact], [gradient], [state["mean"]], [state["square"]], [], [state["steps"]],
            fused=True, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.999, eps=1e-6, lr=self.rate, weight_decay=self.decay,
        )  # fmt: skip
        self.publish()

    def minimize(self, loss: Tensor) -> None:
        self.apply(self.gradient(loss))

    def publish(self) -> None:
        self._working.copy_(self._exact)
