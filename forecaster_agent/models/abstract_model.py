"""Temporally abstract models: one step is one goal, followed for its whole duration.

Both learn from real transitions only, and forecast in the state that the manager reads.
"""

import dataclasses

import torch
from torch import Tensor

from forecaster_agent.config import Config
from forecaster_agent.experience import Batch
from forecaster_agent.models.world_model import OutcomeHead, WorldModel
from forecaster_agent.nn.distributions import Gaussian
from forecaster_agent.nn.noise import MODE, Mode
from forecaster_agent.parts import Metrics, Part
from forecaster_agent.spaces import Shapes

_RELATIVE_ERROR = "abstract_model/error_vs_no_change"


class SceneModel(WorldModel):
    """A second world model, with a state of its own, that looks once per goal.

    It reads the sensors but need not reproduce them, so its state is free of the body's pose.
    It predicts the `places` place features, so its state knows where it is.

    With `reward_feedback` its action is the goal and the last reward. Otherwise it would have to
    explain a reward that goes on, once earned, by wherever the agent wandered afterwards, and
    would send the manager there.
    """

    def __init__(self, config: Config, shapes: Shapes, goal_size: int, places: int) -> None:
        config = dataclasses.replace(config, feature_weight=config.place_weight)
        if shapes.channels:
            config = dataclasses.replace(config, vector_weight=0)
        actions = goal_size + config.reward_feedback
        super().__init__("abstract_model", config, shapes.channels, shapes.sensors, actions, places)

    def action(self, goal: Tensor, last_reward: Tensor) -> Tensor:
        """For goals [..., G] that are set after scaled rewards [...]."""
        if not self.config.reward_feedback:
            return goal
        return torch.cat([goal, last_reward[..., None]], -1)

    def observe(
        self, state: Tensor, action: Tensor, image: Tensor, vector: Tensor, noise: Mode
    ) -> Tensor:
        """`predict` is told no rewards, so acting always assumes that none has come yet."""
        action = self.action(action, action.new_zeros(len(action)))
        return super().observe(state, action, image, vector, noise)

    def forecast(self, state: Tensor, goal: Tensor, noise: Mode) -> tuple[Tensor, Tensor]:
        """The state one goal later, and the input of `outcome` for the way there."""
        state = self.rssm.imagine(state, self.action(goal, self.outcome.draw(state, noise)), noise)
        return state, state

    @torch.no_grad()
    def accuracy(self, states: Tensor, batch: Batch) -> Metrics:
        """The forecast's error on the last observations, over that of expecting no change."""
        key = next(iter(self.decoders))
        before, after = self.scales[key](getattr(batch, key)[-2:])
        expected = self.decoders[key](self.rssm.imagine(states[-2], batch.action[-1], MODE))
        valid = (batch.age[-1] > 0)[:, None]
        error, change = ((valid * (x - after)).square().sum() for x in (expected, before))
        return {_RELATIVE_ERROR: error / (change + 1e-8)}


class JumpModel(Part):
    """f(s, g) -> (s', r) in the world model's own state, as in the Forecaster paper.

    A latent variable holds what the goal leaves open: the posterior reads it from the real
    outcome, and the prior learns to draw it.
    """

    def __init__(self, config: Config, state_size: int, goal_size: int) -> None:
        super().__init__(config)
        latents, units = config.stoch, config.units
        self.context = self.mlp(state_size + goal_size, units, light=True)
        self.prior = self.mlp(units, 2 * latents, light=True)
        self.posterior = self.mlp(units + state_size, 2 * latents, light=True)
        self.change = self.mlp(units + latents + state_size, state_size, gain=0.1)
        head = self.mlp(units + latents, OutcomeHead.SIZE, gain=0, light=True)
        self.outcome = OutcomeHead(head, config.reward_weight)
        self.optimizer = self.optimize("abstract model", self, config.model_rate)

    def forecast(self, state: Tensor, goal: Tensor, noise: Mode) -> tuple[Tensor, Tensor]:
        """The state one goal later, and the input of `outcome` for the way there."""
        context = self.context(state, goal)
        return self._jump(state, context, Gaussian(self.prior(context)).sample(noise))

    def learn(
        self,
        state: Tensor,
        goal: Tensor,
        later: Tensor,
        rewards: Tensor,
        terminal: Tensor,
        noise: Mode,
    ) -> Metrics:
        """One gradient step on [N] real transitions from `state` to `later`."""
        context = self.context(state, goal)
        prior, posterior = Gaussian(self.prior(context)), Gaussian(self.posterior(context, later))
        reached, summary = self._jump(state, context, posterior.sample(noise))
        error = (reached - later).float().square().sum(-1)
        outcome = self.outcome.loss(summary, rewards, terminal)
        self.optimizer.minimize((error + outcome + posterior.kl(prior)).mean())
        with torch.no_grad():
            expected = self.forecast(state, goal, MODE)[0]
            missed, change = ((x - later).float().square().sum() for x in (expected, state))
        return {_RELATIVE_ERROR: missed / (change + 1e-8)}

    def _jump(self, state: Tensor, context: Tensor, latents: Tensor) -> tuple[Tensor, Tensor]:
        summary = torch.cat([context, latents.to(self.dtype)], -1)
        return state + self.change(summary, state), summary
