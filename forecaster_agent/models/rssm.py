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
        memory = self._advance(state, action)
        return self._state(memory, self.prior(memory), noise)

    def observe(
        self, state: Tensor, action: Tensor, embedding: Tensor, noise: Mode
    ) -> tuple[Tensor, Tensor]:
        """The state [B, size] after `action`, given what was seen, and the posterior's outputs."""
        memory = self._advance(state, action)
        outputs = run(self._to_posterior, [memory], plus=embedding)
        return self._state(memory, outputs, noise), outputs

    def filter(
        self, state: Tensor, action: Tensor, embedding: Tensor, first: Tensor, noise: Mode
    ) -> tuple[Tensor, Tensor]:
        """`observe` along [T, B] sequences, starting afresh wherever `first` is set."""
        states, outputs = [], []
        keep = (~first).to(state.dtype)[..., None]
        for kept, taken, seen in zip(keep, action.to(state.dtype), embedding, strict=True):
            state, output = self.observe(state * kept, taken, seen, noise)
            states.append(state)
            outputs.append(output)
        return torch.stack(states), torch.stack(outputs)

    def divergence(self, states: Tensor, posterior: Tensor) -> tuple[Tensor, Tensor]:
        """The balanced KL loss, and the mean divergence in nats."""
        config, prior = self.config, self.prior(states[..., : self.deter])
        # Balancing only scales the gradient that reaches each side.
        prior = torch.lerp(prior.detach(), prior, config.kl_balance)
        posterior = torch.lerp(posterior, posterior.detach(), config.kl_balance)
        kl = self._distribution(posterior).kl(self._distribution(prior))
        nats = kl.detach().mean()
        return self.kl_weight.update(nats) * kl.clamp(min=config.free_nats).mean(), nats

    def _advance(self, state: Tensor, action: Tensor) -> Tensor:
        memory, latents = state.split([self.deter, self.size - self.deter], -1)
        advanced: Tensor = self.cell(self.drive(latents, action), memory)
        return advanced

    def _state(self, memory: Tensor, outputs: Tensor, noise: Mode) -> Tensor:
        latents = self._distribution(outputs).sample(noise)
        return torch.cat([memory, latents.to(memory.dtype)], -1)

    def _distribution(self, outputs: Tensor) -> Any:
        classes = self.config.classes
        return Categorical(outputs, classes) if classes else Gaussian(outputs)
