"""All learned parts of the agent, wired together as the config says."""

import functools
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from forecaster_agent.config import Config, suggestion
from forecaster_agent.hierarchy.exploration import AutoencoderError, Exploration, PlaceNovelty
from forecaster_agent.hierarchy.goal_autoencoder import GoalAutoencoder
from forecaster_agent.hierarchy.goal_space import GoalSpace
from forecaster_agent.hierarchy.latent_goals import LatentGoals
from forecaster_agent.hierarchy.manager import Manager
from forecaster_agent.hierarchy.motion_goals import MotionGoals
from forecaster_agent.hierarchy.search import Plan, tree_search
from forecaster_agent.hierarchy.sensor_worker import SensorWorker
from forecaster_agent.hierarchy.trail import Trail
from forecaster_agent.hierarchy.worker import Worker
from forecaster_agent.models.abstract_model import JumpModel, SceneModel
from forecaster_agent.models.places import Places
from forecaster_agent.models.rssm import RSSM
from forecaster_agent.models.world_model import WorldModel
from forecaster_agent.nn.distributions import Categorical
from forecaster_agent.nn.noise import MODE, Mode, Noise
from forecaster_agent.nn.optimizer import Optimizer
from forecaster_agent.parts import Part
from forecaster_agent.spaces import Shapes

GOAL_SPACES: dict[str, type[GoalSpace]] = {"latent": LatentGoals, "motion": MotionGoals}
EXPLORATIONS: dict[str, type[Exploration]] = {
    "autoencoder": AutoencoderError,
    "place": PlaceNovelty,
    "none": Exploration,
}


class Agent(nn.Module):
    """Holds weights and running statistics, and nothing that belongs to an episode."""

    def __init__(self, config: Config, shapes: Shapes) -> None:
        super().__init__()
        self.config, self.shapes = config, shapes
        own_state = config.manager_state == "abstract"
        self.goal_space = _named(GOAL_SPACES, config.goal_space, "goal space")(config, shapes)
        self.exploration = _named(EXPLORATIONS, config.exploration, "exploration reward")()
        if own_state and self.exploration.needs_world_states:
            raise ValueError(f'exploration="{config.exploration}" needs manager_state="world".')
        self.places = None
        if self.goal_space.needs_places or self.exploration.needs_places:
            if not shapes.channels:
                raise ValueError(f'exploration="{config.exploration}" needs images.')
            self.places = Places(config, shapes.channels)
        # Over a held action the world model gets the sensors' last values and their means.
        self.vector_size = shapes.sensors * (2 if config.action_repeat > 1 else 1)
        goal_size, state_size = self.goal_space.size, RSSM.state_size(config)
        self.world_model = None
        if config.worker_state == "world":
            blind = own_state and not self.goal_space.needs_images
            self.world_model = WorldModel(
                "world_model",
                config,
                channels=0 if blind else shapes.channels,
                vector=self.vector_size,
                actions=shapes.actions,
                extra=self.goal_space.predicted,
            )
        elif shapes.discrete or not self.goal_space.predicted:
            raise ValueError('worker_state="sensors" needs continuous actions and motion goals.')
        self.goal_autoencoder = GoalAutoencoder(config, goal_size)
        self.worker: Worker | SensorWorker = (
            Worker(config, shapes, state_size, goal_size)
            if self.world_model
            else SensorWorker(config, shapes, goal_size)
        )
        self.manager = Manager(config, state_size)
        self.abstract_model: SceneModel | JumpModel | None = None
        if own_state:
            self.abstract_model = SceneModel(
                config, shapes, goal_size, Places.SIZE if self.places else 0
            )
        elif config.abstract_model:
            self.abstract_model = JumpModel(config, state_size, goal_size)

    @property
    def scene_model(self) -> SceneModel | None:
        """The abstract model, if the manager reads its state."""
        return self.abstract_model if isinstance(self.abstract_model, SceneModel) else None

    def goal(self, code: Tensor) -> Tensor:
        return self.goal_space.project(self.goal_autoencoder.decode(code))

    def propose(self, states: Tensor, noise: Mode, count: int) -> Tensor:
        """The manager's codes [..., count, C] for states [..., S]. `MODE` gives its likeliest."""
        policy: Categorical = self.manager(states)
        if isinstance(noise, Noise):
            return policy.draws(count, noise)
        # Codes that training hardly ever draws are those the model knows least about.
        return policy.likeliest(count, cutoff=1 / (2 * count))

    def place(self, states: Tensor) -> Tensor:
        """The place features [..., P] that the abstract model's states stand for."""
        assert self.scene_model and self.scene_model.extra
        features: Tensor = self.scene_model.extra(states).float()
        return features

    def search(
        self,
        state: Tensor,
        noise: Mode,
        branches: int,
        depth: int,
        beam: int = 0,
        first: Tensor | None = None,
        trail: Trail | None = None,
    ) -> Plan:
        """Plan over codes from the manager's states [B, S], as in `tree_search`."""
        config, model, critic = self.config, self.abstract_model, self.manager.critic
        assert model is not None

        def forecast(states: Tensor, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            # The likeliest outcome: the best of many sampled ones would only be the luckiest.
            states, summary = model.forecast(states, self.goal(codes), MODE)
            rewards, alive = model.outcome(summary)
            return states, critic.merge(rewards), critic.discount * alive

        def value(leaves: Tensor) -> Tensor:
            worth = critic.merge(critic(leaves))
            return worth - cost * trail.visits(self.place(leaves)).sqrt() if trail else worth

        if trail:  # A share of the present value, which grows manyfold once a reward is found.
            cost = config.revisit_cost * critic.merge(critic(state[:, None])).abs()
        propose = functools.partial(self.propose, noise=noise, count=branches)
        judge = value if config.search_value else None
        return tree_search(state, propose, forecast, judge, depth, beam, first)

    def optimizers(self) -> list[Optimizer]:
        return [o for part in self.modules() if isinstance(part, Part) for o in part.optimizers]

    def weights(self) -> dict[str, Tensor]:
        """Live views of every weight, at full precision, and every running statistic."""
        exact = {p: value for o in self.optimizers() for p, value in o.exact.items()}
        state = self.state_dict(keep_vars=True)
        return {name: exact.get(value, value).detach() for name, value in state.items()}

    def load_weights(self, weights: Mapping[str, Tensor], partial: bool = False) -> None:
        """Copy `weights` in, or change nothing and say what does not fit."""
        own = self.weights()
        for name in weights if partial else sorted(own.keys() | weights.keys()):
            given, wanted = (tuple(w[name].shape) if name in w else None for w in (weights, own))
            if given != wanted:
                raise ValueError(f"The weight {name} has shape {given}, but this agent's {wanted}.")
        with torch.no_grad():
            for name, value in weights.items():
                own[name].copy_(value)
        for optimizer in self.optimizers():
            optimizer.publish()


def _named[T](known: Mapping[str, T], name: str, kind: str) -> T:
    if name not in known:
        raise ValueError(f"There is no {kind} {name!r}.{suggestion(name, known)}")
    return known[name]
