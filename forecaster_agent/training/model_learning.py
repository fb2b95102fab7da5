"""The half of an update that learns from replay: models, goal space and exploration reward."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecaster_agent.experience import Batch
from forecaster_agent.hierarchy.agent import Agent
from forecaster_agent.hierarchy.policy import ACTION, GOAL
from forecaster_agent.models.abstract_model import JumpModel, SceneModel
from forecaster_agent.models.places import Places
from forecaster_agent.models.world_model import WorldModel
from forecaster_agent.nn.noise import Noise
from forecaster_agent.parts import Metrics
from forecaster_agent.training.replay import Replay, Spots, same_episode, sequences

_MEASURED_EVERY = 10
_GOALS_EVERY = 4
_ENOUGH_PAYOFFS = 24
"""Shown its first few payoffs too often, the scene model expects one wherever it looks alike."""


class Starts(NamedTuple):
    """Real states from which the policies imagine."""

    states: Tensor
    """[B, S]."""
    goals: Tensor
    """[B, G]: being followed there."""
    alive: Tensor
    """[B]: 0 where the episode had ended."""


class Decisions(NamedTuple):
    """B real sequences of T goals, in the scene model's states."""

    states: Tensor
    """[T + 1, B, S]."""
    rewards: Tensor
    """[T, B, 2], as in `Outcome`."""
    alive: Tensor
    """[T, B]."""
    weight: Tensor
    """[T, B]: 0 where the return would run on into another episode."""


class Lessons(NamedTuple):
    """What one update of the models hands to the next update of the policies."""

    in_world: list[Starts]
    """One set a round."""
    in_scene: list[Starts]
    decisions: list[Decisions]


class ModelLearning:
    def __init__(self, agent: Agent, replays: list[Replay], seed: int, device: torch.device):
        self.agent, self.config, self.replays = agent, agent.config, replays
        self.noise = Noise(seed, device)
        self.rng = np.random.default_rng(seed)
        self.metrics: Metrics = {}

    def ready(self) -> bool:
        config = self.config
        reach = Places.REACH + 1 if self.agent.places else 0
        needed = (max(config.batch_length, reach), config.abstract_batch_length)
        return all(replay.holds(n) for replay, n in zip(self.replays, needed, strict=False))

    def update(self, rounds: int) -> Lessons:
        agent = self.agent
        if agent.places:
            self._learn_places(agent.places)
            while agent.goal_space.discovering():
                self._learn_places(agent.places)
        in_world = []
        if agent.world_model:
            in_world = [self._learn_world(agent.world_model) for _ in range(rounds)]
        elif agent.scene_model and (rounds > 1 or _due(agent.scene_model, _GOALS_EVERY)):
            self._learn_goals()
        if not agent.scene_model:
            return Lessons(in_world, [], [])
        in_scene, decisions = self._learn_scene(agent.scene_model)
        return Lessons(in_world, [in_scene], [decisions])

    def _learn_places(self, places: Places) -> None:
        agent, replay = self.agent, self.replays[ACTION]
        discovering = agent.goal_space.discovering()
        reach = places.NEAR if discovering else places.REACH
        starts = replay.uniform(places.KNOWN, reach + 1, self.rng)
        rarity = places.survey(replay.column("image", starts)).double().cpu().numpy()
        # Contrastive features spread their training frames evenly. Training on rare frames more
        # often gives them room, so that density in replay says something.
        chance = np.exp(rarity * (not discovering))
        # The first to arrive, at those rates, are a draw without replacement.
        some = self.rng.exponential(1 / chance).argsort()[: places.PAIRS]
        env, index = starts = Spots(starts.env[some], starts.time[some])
        room = same_episode(replay.column("age", sequences(starts, reach + 1))).sum(0)
        gap = np.minimum(self.rng.integers(reach, size=len(env)) + 1, room.cpu().numpy())
        pairs = replay.column("image", Spots(env, np.stack([index, index + gap])))
        features, self.metrics["places/loss"] = places.learn(pairs)
        if discovering:
            between = sequences(Spots(env, index + 1), reach)
            sensors = replay.column("vector", between)[..., -agent.shapes.sensors :]
            counted = torch.from_numpy(between.time <= index + gap).to(replay.device)
            agent.goal_space.discover(features, sensors, counted)

    def _learn_goals(self) -> None:
        """Without a world model: the scale of the measured motion, and codes for it."""
        config, space, replay = self.config, self.agent.goal_space, self.replays[ACTION]
        starts = replay.favoured(config.batch_size, config.batch_length, self.rng, space.activity)
        batch = replay.batch(sequences(starts, config.batch_length))
        space.adapt(batch)
        motion = space.target(batch)
        assert motion is not None
        self.metrics |= self.agent.goal_autoencoder.learn(space.examples(motion), self.noise)
        self.metrics["goals/attainment"] = torch.cosine_similarity(motion, batch.goal, -1).mean()

    def _learn_world(self, world: WorldModel) -> Starts:
        agent, config, replay = self.agent, self.config, self.replays[ACTION]
        space = agent.goal_space
        starts = replay.favoured(config.batch_size, config.batch_length, self.rng, space.activity)
        spots = sequences(starts, config.batch_length)
        batch = replay.batch(spots)
        bonus = torch.zeros_like(batch.reward) if agent.scene_model else self._bonus(batch)[0]
        before = replay.column("state", Spots(starts.env, starts.time - 1))
        space.adapt(batch)
        target = space.target(batch)
        states, metrics = world.learn(before, batch, bonus, target, self.noise)
        replay.remember_states(spots, states)
        with torch.no_grad():
            features = space.features(world, states) if target is None else target
            attained = torch.cosine_similarity(features, batch.goal, -1)
        self.metrics |= metrics
        if world.optimizer.steps <= config.practice_updates or _due(world, space.encoded_every):
            self.metrics |= agent.goal_autoencoder.learn(space.examples(features), self.noise)
        self.metrics["goals/attainment"] = attained.mean()
        if isinstance(agent.abstract_model, JumpModel):
            with torch.no_grad():
                bonus = agent.exploration.imagined(
                    bonus, features, agent.goal_autoencoder, self.noise
                )
            rewards = torch.stack([world.outcome.scaled(batch.reward), bonus], -1)
            jumps = whole_goals(states, batch, rewards, config.goal_duration)
            if len(jumps[0]):
                self.metrics |= agent.abstract_model.learn(*jumps, self.noise)
        return self._starts(states, batch, config.imagined_starts)

    def _learn_scene(self, scene: SceneModel) -> tuple[Starts, Decisions]:
        config, replay = self.config, self.replays[GOAL]
        count, steps = config.abstract_batch_size, config.abstract_batch_length
        starts = replay.favoured(count, steps, self.rng, self._interest, _ENOUGH_PAYOFFS)
        spots = sequences(starts, steps)
        batch = replay.batch(spots)
        before = replay.column("state", Spots(starts.env, starts.time - 1))
        bonus, places = self._bonus(batch)
        earlier = replay.column("reward", Spots(spots.env, spots.time - 1)) * (batch.age > 0)
        batch = batch._replace(action=scene.action(batch.action, scene.outcome.scaled(earlier)))
        states, metrics = scene.learn(before, batch, bonus, places, self.noise)
        replay.remember_states(spots, states)
        self.metrics |= metrics
        if _due(scene, _MEASURED_EVERY):
            self.metrics |= scene.accuracy(states, batch)
        rewards = torch.stack([scene.outcome.scaled(batch.reward), bonus], -1)
        return self._starts(states, batch, config.imagined_starts), Decisions(
            states, rewards[1:], (~batch.terminal[1:]).float(), whole_returns(batch)
        )

    @torch.no_grad()
    def _bonus(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """The exploration reward, and the place features if there are any.

        The reward needs progress, or staring at a new wall or falling over would pay.
        """
        agent, places, rarity = self.agent, None, None
        if agent.places:
            places = agent.places(batch.image)
            rarity = agent.places.rarity(batch.image, places)
        return agent.exploration.observed(batch, rarity) * agent.goal_space.progress(batch), places

    def _interest(self, batch: Batch) -> Tensor:
        return self._bonus(batch)[0].square() + 0.2

    def _starts(self, states: Tensor, batch: Batch, count: int) -> Starts:
        some = self.noise.subset(batch.age.numel(), count)
        columns = (states, batch.goal, (~batch.terminal).float())
        return Starts(*(column.flatten(0, 1)[some] for column in columns))


def _due(model: WorldModel, every: int) -> bool:
    return (model.optimizer.steps - 1) % every == 0


def whole_returns(batch: Batch) -> Tensor:
    """For [T + 1, B] sequences, 1 for each of the T steps that no time limit cuts short later."""
    restarts = batch.age[1:] == 0
    cut = (restarts & ~batch.terminal[:-1]).flip(0).cumsum(0).flip(0) > 0
    return (~restarts & ~cut).float()


def whole_goals(
    states: Tensor, batch: Batch, rewards: Tensor, duration: int
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The real transitions in [T, B] sequences that run from a decision to that goal's end.

    Returns, for each: the state, the goal, the later state, the rewards' sums over `duration`,
    and whether the episode terminated. A goal that a time limit cut short is left out.
    """
    time, row = (batch.age[:-duration] % duration == 0).nonzero(as_tuple=True)
    window = time + torch.arange(duration + 1, device=time.device)[:, None]
    inside = same_episode(batch.age[window, row])
    steps = inside.sum(0)
    terminal = batch.terminal[time + steps, row]
    earned = (rewards[window[1:], row] * inside[..., None]).sum(0) / duration
    kept = (steps == duration) | (terminal & (steps > 0))
    time, row, steps = time[kept], row[kept], steps[kept]
    goal = batch.goal[time + 1, row]
    return states[time, row], goal, states[time + steps, row], earned[kept], terminal[kept]
