"""Acting, one environment step at a time. `predict` and the collector both use this."""

import dataclasses
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecaster_agent.hierarchy.agent import Agent
from forecaster_agent.hierarchy.search import Plan
from forecaster_agent.hierarchy.trail import TRAIL_LENGTH, Trail
from forecaster_agent.models.places import Places
from forecaster_agent.models.world_model import WorldModel
from forecaster_agent.nn.distributions import Categorical
from forecaster_agent.nn.noise import Mode, Noise
from forecaster_agent.spaces import Observation, ObservationReader


class PolicyState(NamedTuple):
    """All that the agent remembers of N running episodes. An episode starts from zeros."""

    steps: np.ndarray
    """[N]: environment steps since the episode's start."""
    sums: np.ndarray
    """[N, 2, V]: of the sensors since the last action, and since the last goal."""
    world: np.ndarray
    """[N, S]: the world model's state, if there is one."""
    scene: np.ndarray
    """[N, S]: the abstract model's state, if it has one."""
    goal: np.ndarray
    """[N, G]."""
    action: np.ndarray
    """[N, A]: being held, in [-1, 1] or one-hot."""
    trail: np.ndarray
    """[N, T, P]: the places of the latest decisions, if the search avoids them."""


@dataclasses.dataclass
class Sight:
    """What n of the rows saw at the end of an action or a goal, and what had led there."""

    rows: np.ndarray
    steps: np.ndarray
    image: np.ndarray
    vector: np.ndarray
    action: np.ndarray
    goal: np.ndarray


@dataclasses.dataclass
class Thought:
    """What happened in one call of `Policy.step`."""

    sights: list[Sight]
    """Nothing while actions are held; then one for the actions, and one more for new goals."""
    plan: Plan | None = None
    overruled: Tensor | None = None
    """[n]: the search did not take the candidate that the manager thought likeliest."""


class Practice(NamedTuple):
    """Where a young agent acts at random, to see more than its own habits would show it."""

    noise: Noise
    random_actions: bool
    random_goals: float
    """The chance for each new goal."""


ACTION, GOAL = 0, 1
"""The two time scales."""
_PRACTICE_CHOICES = 2
"""The search picks each random goal among this many: they stay varied, yet lead somewhere."""


class Policy:
    def __init__(self, agent: Agent, reader: ObservationReader, device: torch.device) -> None:
        self.agent, self.reader, self.device = agent, reader, device
        config = agent.config
        self.periods = (config.action_repeat, config.action_repeat * config.goal_duration)
        avoids = config.search and config.revisit_cost and agent.scene_model and agent.places
        self.trail_length = TRAIL_LENGTH if avoids else 0

    def initial(self, count: int) -> PolicyState:
        agent = self.agent
        shapes = [
            (2, agent.shapes.sensors),
            (agent.world_model.size if agent.world_model else 0,),
            (agent.scene_model.size if agent.scene_model else 0,),
            (agent.goal_space.size,),
            (agent.shapes.actions,),
            (self.trail_length, Places.SIZE),
        ]
        floats = (np.zeros((count, *shape), np.float32) for shape in shapes)
        return PolicyState(np.zeros(count, np.int64), *floats)

    def step(
        self,
        state: PolicyState,
        observation: Observation,
        first: np.ndarray,
        noise: Mode,
        practice: Practice | None = None,
    ) -> Thought:
        """Take in one observation per row and update `state` in place, `state.action` too."""
        vector = self.reader.vector(observation)
        if first.any():
            for memory in state:
                memory[first] = 0
        state.sums[...] += vector[:, None]
        thought = Thought([])
        acting = np.flatnonzero(state.steps % self.periods[ACTION] == 0)
        if len(acting):
            image = self.reader.image(observation, acting, self.agent.config)
            thought.sights.append(self.sight(state, ACTION, acting, image, vector[acting]))
            due = state.steps[acting] % self.periods[GOAL] == 0
            if due.any():
                rows = acting[due]
                thought.sights.append(self.sight(state, GOAL, rows, image[due], vector[rows]))
            with torch.inference_mode():
                self._think(state, thought, noise, practice)
        state.steps[...] += 1
        return thought

    def ignores_next_frames(self, state: PolicyState) -> np.ndarray:
        """[N]: the rows whose next frame need not be drawn."""
        return np.asarray((state.steps % self.periods[ACTION] != 0) | (not self.reader.images))

    def sight(
        self, state: PolicyState, scale: int, rows: np.ndarray, image: np.ndarray, last: np.ndarray
    ) -> Sight:
        """Close the window of one time scale in `rows`. `state.sums` must include `last`."""
        steps, period = state.steps[rows], self.periods[scale]
        length = np.where(steps == 0, 1, (steps - 1) % period + 1).astype(np.float32)
        vector = state.sums[rows, scale] / length[:, None]
        state.sums[rows, scale] = 0
        if scale == GOAL:
            return Sight(rows, steps, image, vector, state.goal[rows], state.goal[rows])
        if period > 1:
            vector = np.concatenate([last, vector], 1)
        return Sight(rows, steps, image, vector, state.action[rows], state.goal[rows])

    def _think(
        self, state: PolicyState, thought: Thought, noise: Mode, practice: Practice | None
    ) -> None:
        agent, rows = self.agent, thought.sights[ACTION].rows
        if agent.world_model:
            world = self._observe(agent.world_model, state.world, thought.sights[ACTION], noise)
        else:
            world = self._tensor(thought.sights[ACTION].vector[:, : agent.shapes.sensors])
        if len(thought.sights) > GOAL:
            sight = thought.sights[GOAL]
            if agent.scene_model:
                view = self._observe(agent.scene_model, state.scene, sight, noise)
            else:
                view = self._tensor(state.world[sight.rows]).to(world.dtype)
            if agent.config.search:
                code = self._plan(view, self._trail(state, sight, view), thought, noise, practice)
            else:
                drawn = agent.manager(view[:, None]).sample(noise)
                code = self._practise(drawn, practice)[:, 0]
            state.goal[sight.rows] = _array(agent.goal(code))
        size = (len(rows), agent.shapes.actions)
        if not (practice and practice.random_actions):
            action = agent.worker(world, self._tensor(state.goal[rows])).sample(noise)
        elif agent.shapes.discrete:
            action = Categorical(world.new_zeros(size), size[1]).sample(practice.noise)
        else:
            action = 2 * practice.noise.uniform(*size) - 1
        state.action[rows] = _array(action)

    def _observe(self, model: WorldModel, memory: np.ndarray, sight: Sight, noise: Mode) -> Tensor:
        inputs = (memory[sight.rows], sight.action, sight.image, sight.vector)
        before, action, image, vector = map(self._tensor, inputs)
        after = model.observe(before, action, image, vector, noise)
        memory[sight.rows] = _array(after)
        return after

    def _trail(self, state: PolicyState, sight: Sight, view: Tensor) -> Trail | None:
        """Add the present place to the episodes' trails."""
        if not self.trail_length:
            return None
        earlier = sight.steps // self.periods[GOAL]
        state.trail[sight.rows, earlier % self.trail_length] = _array(self.agent.place(view))
        return Trail(self._tensor(state.trail[sight.rows]), self._tensor(earlier + 1))

    def _plan(
        self,
        view: Tensor,
        trail: Trail | None,
        thought: Thought,
        noise: Mode,
        practice: Practice | None,
    ) -> Tensor:
        agent, config = self.agent, self.agent.config
        branches, depth, beam = config.search_branches, config.search_depth, config.search_beam
        first = self._practise(agent.propose(view[:, None], noise, branches)[:, 0], practice)
        plan = thought.plan = agent.search(view, noise, branches, depth, beam, first, trail)
        rows = torch.arange(len(view), device=view.device)
        liking = agent.manager(view[:, None]).log_prob(plan.choices)
        thought.overruled = liking[rows, plan.best] < liking.amax(-1)
        return plan.choices[rows, plan.best]

    def _practise(self, codes: Tensor, practice: Practice | None) -> Tensor:
        """Candidates [n, X, C], with random ones instead in the rows that practise."""
        if not (practice and practice.random_goals):
            return codes
        rows, branches, size = codes.shape
        count = min(branches, _PRACTICE_CHOICES)
        swapped = practice.noise.uniform(rows, 1, 1) < practice.random_goals
        random = self.agent.goal_autoencoder.random_codes(rows * count, practice.noise)
        in_turn = torch.arange(branches, device=codes.device) % count
        return torch.where(swapped, random.view(rows, count, size)[:, in_turn], codes)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.float().cpu().numpy()
