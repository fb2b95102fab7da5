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
from forecaster_agent.nn.noise import Noise
from forecaster_agent.parts import Metrics
from forecaster_agent.training.replay import Replay, Spots, same_episode, sequences


class Starts(NamedTuple):
    """Real states from which the policies imagine."""

    states: Tensor
    """[B, S]."""
    goals: Tensor
    """[B, G]: being followed there."""
    alive: Tensor
    """[B]: 0 where the episode had ended."""


class ModelLearning:
    def __init__(self, agent: Agent, replays: list[Replay], seed: int, device: torch.device):
        self.agent, self.config, self.replays = agent, agent.config, replays
        self.noise = Noise(seed, device)
        self.rng = np.random.default_rng(seed)
        self.metrics: Metrics = {}

    def ready(self) -> bool:
        config = self.config
        needed = (max(config.batch_length, Places.REACH + 1), config.abstract_batch_length)
        return all(replay.holds(n) for replay, n in zip(self.replays, needed, strict=False))

    def update(self, rounds: int) -> tuple[list[Starts], list[Starts]]:
        """Returns starts in the world model, one set a round, and starts in the scene model."""
        agent = self.agent
        if agent.places:
            self._learn_places(agent.places)
            while agent.goal_space.discovering():
                self._learn_places(agent.places)
        in_world = [self._learn_world() for _ in range(rounds)]
        return in_world, [self._learn_scene(agent.scene_model)] if agent.scene_model else []

    def _learn_places(self, places: Places) -> None:
        agent, replay = self.agent, self.replays[ACTION]
        env, index = starts = replay.uniform(places.PAIRS, places.REACH + 1, self.rng)
        reach = same_episode(replay.column("age", sequences(starts, places.REACH + 1))).sum(0)
        gap = np.minimum(self.rng.integers(places.REACH, size=len(env)) + 1, reach.cpu().numpy())
        pairs = replay.column("image", Spots(env, np.stack([index, index + gap])))
        features, self.metrics["places/loss"] = places.learn(pairs)
        agent.exploration.learn(features.flatten(0, 1))
        if agent.goal_space.discovering():
            between = sequences(Spots(env, index + 1), places.REACH)
            sensors = replay.column("vector", between)[..., -agent.shapes.sensors :]
            counted = torch.from_numpy(between.index <= index + gap).to(replay.device)
            agent.goal_space.discover(features, sensors, counted)

    def _learn_world(self) -> Starts:
        agent, config, replay = self.agent, self.config, self.replays[ACTION]
        world, space = agent.world_model, agent.goal_space
        starts = replay.favoured(config.batch_size, config.batch_length, self.rng, space.activity)
        spots = sequences(starts, config.batch_length)
        batch = replay.batch(spots)
        bonus = torch.zeros_like(batch.reward) if agent.scene_model else self._bonus(batch)
        before = replay.column("state", Spots(starts.env, starts.index - 1))
        space.adapt(batch)
        target = space.target(batch)
        states, metrics = world.learn(before, batch, bonus, target, self.noise)
        replay.remember_states(spots, states)
        with torch.no_grad():
            features = space.features(world, states) if target is None else target
            attained = torch.cosine_similarity(features, batch.goal, -1)
        self.metrics |= metrics | agent.goal_autoencoder.learn(space.examples(features), self.noise)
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

    def _learn_scene(self, scene: SceneModel) -> Starts:
        config, replay = self.config, self.replays[GOAL]
        steps = config.abstract_batch_length
        starts = replay.favoured(config.abstract_batch_size, steps, self.rng, self._interest)
        spots = sequences(starts, steps)
        batch = replay.batch(spots)
        before = replay.column("state", Spots(starts.env, starts.index - 1))
        states, metrics = scene.learn(before, batch, self._bonus(batch), None, self.noise)
        replay.remember_states(spots, states)
        self.metrics |= metrics | scene.accuracy(states, batch)
        return self._starts(states, batch, config.imagined_starts // 2 + 1)

    @torch.no_grad()
    def _bonus(self, batch: Batch) -> Tensor:
        """The exploration reward. It needs activity, or falling over for a new view would pay."""
        agent = self.agent
        places = agent.places(batch.image) if agent.places else None
        return agent.exploration.observed(batch, places) * agent.goal_space.activity(batch)

    def _interest(self, batch: Batch) -> Tensor:
        return self._bonus(batch).square()

    def _starts(self, states: Tensor, batch: Batch, count: int) -> Starts:
        some = self.noise.subset(batch.age.numel(), count)
        columns = (states, batch.goal, (~batch.terminal).float())
        return Starts(*(column.flatten(0, 1)[some] for column in columns))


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
