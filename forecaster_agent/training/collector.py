"""Steps the environments with the policy and writes down what replay needs."""

from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from forecaster_agent.hierarchy.policy import ACTION, GOAL, Policy, Practice, Sight
from forecaster_agent.nn.noise import Noise
from forecaster_agent.spaces import ActionWriter, NotFiniteError, Observation


class Record(NamedTuple):
    """One new step for each of `envs`, at the time scale of actions or of goals."""

    scale: int
    envs: np.ndarray
    step: dict[str, np.ndarray]


class Transition(NamedTuple):
    """One step of the environments, under the names that SB3's callbacks look for."""

    actions: np.ndarray
    new_obs: Any
    rewards: np.ndarray
    dones: np.ndarray
    infos: Any


class Collector:
    def __init__(self, env: VecEnv, policy: Policy, writer: ActionWriter, noise: Noise) -> None:
        self.policy, self.writer, self.noise = policy, writer, noise
        self.state = policy.initial(env.num_envs)
        self.observation: Observation | None = None
        self.first = np.ones(env.num_envs, bool)
        self.earned = np.zeros((env.num_envs, 2))
        """Rewards since the last action and since the last goal."""
        self.steps = 0
        """Environment steps ever taken."""
        self.records: list[Record] = []
        """Not yet in replay."""
        self.searches = np.zeros(2, np.int64)
        """Since the last log: decisions searched, and those in which the manager was overruled."""
        self.attach(env)

    def attach(self, env: VecEnv) -> None:
        self.env = env
        # Only an unwrapped environment: a wrapper might look at the frames that we do not.
        native = vars(env).get("vector_env")
        self._skip_frames = getattr(native, "skip_next_frames", None)

    def restart(self, observation: Any) -> None:
        """Begin new episodes, from the `observation` of a reset."""
        self.observation = observation
        self.first[:] = True
        self.earned[:] = 0

    def step(self) -> Transition:
        try:
            return self._step()
        except NotFiniteError as error:
            raise NotFiniteError(f"{error} at step {self.steps:,}.") from None

    def _step(self) -> Transition:
        assert self.observation is not None
        policy, state = self.policy, self.state
        worker = policy.agent.worker
        novice = self.steps < policy.agent.config.random_steps and not worker.updates
        practice = Practice(self.noise, novice, worker.practice_left())
        thought = policy.step(state, self.observation, self.first, self.noise, practice)
        for scale, sight in enumerate(thought.sights):
            self._record(scale, sight, np.zeros(len(sight.rows), bool))
        if thought.overruled is not None:
            self.searches += len(thought.overruled), int(thought.overruled.sum())
        if self._skip_frames:
            self._skip_frames(policy.ignores_next_frames(state))
        actions = self.writer(state.action)
        observation, rewards, dones, infos = self.env.step(actions)
        self.steps += len(dones)
        if not np.isfinite(rewards).all():
            raise NotFiniteError("The reward is a NaN or an infinity")
        self.earned += rewards[:, None]
        if dones.any():
            self._end_episodes(np.flatnonzero(dones), infos)
        first = dones.copy()
        for row in np.flatnonzero(self.first):
            first[row] |= infos[row].get("restarted", False)  # See `SB3VecEnv`.
        self.observation, self.first = observation, first  # type: ignore[assignment]
        return Transition(actions, observation, rewards, dones, infos)

    def _end_episodes(self, rows: np.ndarray, infos: Any) -> None:
        """Record the last observations, which the policy never sees, however far it had got."""
        policy, reader = self.policy, self.policy.reader
        lasts = [infos[row]["terminal_observation"] for row in rows]
        observation: Observation
        if isinstance(lasts[0], dict):
            observation = {key: np.stack([last[key] for last in lasts]) for key in lasts[0]}
        else:
            observation = np.stack(lasts)
        vector = reader.vector(observation)
        image = reader.image(observation, np.arange(len(rows)), policy.agent.config)
        terminal = np.array([not infos[row].get("TimeLimit.truncated", False) for row in rows])
        self.state.sums[rows] += vector[:, None]
        for scale in (ACTION, GOAL):
            self._record(scale, policy.sight(self.state, scale, rows, image, vector), terminal)

    def _record(self, scale: int, sight: Sight, terminal: np.ndarray) -> None:
        rows, period = sight.rows, self.policy.periods[scale]
        step = {
            "image": sight.image,
            "vector": sight.vector,
            "action": sight.action,
            "goal": sight.goal,
            "reward": self.earned[rows, scale] / period,
            "age": -(-sight.steps // period),
            "terminal": terminal,
            "state": (self.state.world, self.state.scene)[scale][rows],
        }
        self.earned[rows, scale] = 0
        self.records.append(Record(scale, rows, step))
