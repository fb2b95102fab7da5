"""The recurrent state-space model of PlaNet and Dreamer.

A state is one tensor [..., deter + latents]: the recurrent memory, then the sampled latents.
"""

from typing import Any

import torch
from torch import Tensor, nn

from forecaster_agent.config import Config
from forecaster_agent.nn.distributions import Categorical, Gaussian
from forecaster_agent.nn.layers import GRU, MLP, Dense, Layer, run
from forecaster_agent.nn.noise import Mode
from forecaster_agent.nn.running import AdaptiveWeight


class RSSM(nn.Module):
    def __init__(self, config: Config, actions: int) -> None:
        super().__init__()
        self.config = config
        self.deter = config.deter
        self.size = self.state_size(config)
        latents = self.size - self.deter
        outputs = config.stoch * (config.classes or 2)
        units, activation = config.units, config.activation
        self.drive = Dense(latents + actions, min(units, self.deter), activation)
        self.cell = GRU(min(units, self.deter), self.deter)
        self.prior = MLP(self.deter, outputs, units, 1, activation)
        self.combine = Dense(self.deter, units, activation)
        self.posterior = nn.Linear(units, outputs)
        self._to_posterior = [self.combine.layer, Layer(self.posterior.weight, self.posterior.bias)]
        self.kl_weight = AdaptiveWeight(config.kl_weight, config.kl_target, 0.1, (1e-5, 1))

    @staticmethod
    def state_size(config: Config) -> int:
        return config.deter + config.stoch * max(config.classes, 1)

    def imagine(self, state: Tensor, action: Tensor, noise: Mode) -> Tensor:
        """The state after `action`, with no observation."""
        return self.complete(self._advance(*self._parts(state), action), noise)

    def complete(self, memory: Tensor, noise: Mode) -> Tensor:
        """The state with this `memory` and the prior's latents."""
        return torch.cat([memory, self._latents(self.prior(memory), noise)], -1)

    def observe(self, state: Tensor, action: Tensor, embedding: Tensor, noise: Mode) -> Tensor:
        """The state [B, size] after `action`, given what was seen."""
        return torch.cat(self._observe(*self._parts(state), action, embedding, noise)[:2], -1)

    def filter(
        self, state: Tensor, action: Tensor, embedding: Tensor, first: Tensor, noise: Mode
    ) -> tuple[Tensor, Tensor]:
        """`observe` along [T, B] sequences, starting afresh wherever `first` is set.

        Returns the states and the posterior's outputs.
        """
        steps, (memory, latents) = [], self._parts(state)
        for time, (restarts, taken, seen) in enumerate(
            zip(first.any(1).tolist(), action.to(state.dtype), embedding, strict=True)
        ):
            if restarts:
                kept = ~first[time, :, None]
                memory, latents = memory * kept, latents * kept
            steps.append(self._observe(memory, latents, taken, seen, noise))
            memory, latents, _ = steps[-1]
        memory, latents, outputs = map(torch.stack, zip(*steps, strict=True))
        return torch.cat([memory, latents], -1), outputs

    def divergence(self, states: Tensor, posterior: Tensor) -> tuple[Tensor, Tensor]:
        """The balanced KL loss, and the mean divergence in nats."""
        config, prior = self.config, self.prior(states[..., : self.deter])
        # Balancing only scales the gradient that reaches each side.
        prior = torch.lerp(prior.detach(), prior, config.kl_balance)
        posterior = torch.lerp(posterior, posterior.detach(), config.kl_balance)
        kl = self._distribution(posterior).kl(self._distribution(prior))
        nats = kl.detach().mean()
        return self.kl_weight.update(nats) * kl.clamp(min=config.free_nats).mean(), nats

    def _parts(self, state: Tensor) -> tuple[Tensor, Tensor]:
        memory, latents = state.split_with_sizes([self.deter, self.size - self.deter], -1)
        return memory, latents

    def _observe(
        self, memory: Tensor, latents: Tensor, action: Tensor, embedding: Tensor, noise: Mode
    ) -> tuple[Tensor, Tensor, Tensor]:
        memory = self._advance(memory, latents, action)
        outputs = run(self._to_posterior, [memory], plus=embedding)
        return memory, self._latents(outputs, noise), outputs

    def _advance(self, memory: Tensor, latents: Tensor, action: Tensor) -> Tensor:
        advanced: Tensor = self.cell(self.drive(latents, action), memory)
        return advanced

    def _latents(self, outputs: Tensor, noise: Mode) -> Tensor:
        latents: Tensor = self._distribution(outputs).sample(noise)
        return latents.to(outputs.dtype)

    def _distribution(self, outputs: Tensor) -> Any:
        classes = self.config.classes
        return Categorical(outputs, classes) if classes else Gaussian(outputs)
