"""Runs collecting, model learning and policy learning side by side, in a fixed order.

The three meet once per update. In between, each writes only what it owns and reads the others'
work from a frozen copy of the agent, so the result depends on neither timing nor thread count.
"""

import copy
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

from forecaster_agent.hierarchy.agent import Agent
from forecaster_agent.hierarchy.policy import ACTION, Policy
from forecaster_agent.models.places import Places
from forecaster_agent.nn.noise import Noise
from forecaster_agent.spaces import ActionWriter, image_parts
from forecaster_agent.training.averaging import Averaging
from forecaster_agent.training.collector import Collector, Transition
from forecaster_agent.training.model_learning import Lessons, ModelLearning
from forecaster_agent.training.policy_learning import PolicyLearning
from forecaster_agent.training.replay import Replay, Sizes


def replay_plan(agent: Agent, envs: int) -> list[tuple[int, Sizes]]:
    """Steps per environment and their sizes: for actions and, with a scene model, for goals."""
    config, shapes, goal = agent.config, agent.shapes, agent.goal_space.size
    pixels = sum(image_parts(config, shapes.channels))
    shortest = 2 * max(config.batch_length, config.abstract_batch_length, Places.REACH)
    length = config.replay_size // envs
    state = agent.world_model.size if agent.world_model else 0
    plan = [(length, Sizes(pixels, agent.vector_size, shapes.actions, goal, state))]
    if agent.scene_model:
        sizes = Sizes(pixels, shapes.sensors, goal, goal, agent.scene_model.size)
        plan.append((length // config.goal_duration, sizes))
    return [(max(length, shortest), sizes) for length, sizes in plan]


class Trainer:
    def __init__(self, policy: Policy, writer: ActionWriter, env: VecEnv, seed: int) -> None:
        agent, device = policy.agent, policy.device
        self.averaging = Averaging(agent, device) if agent.config.averaged_updates > 1 else None
        agent = self.averaging.learner if self.averaging else agent
        self.agent, self.config = agent, agent.config
        self.frozen = copy.deepcopy(agent, {id(o): None for o in agent.optimizers()})
        self.frozen.requires_grad_(False)
        self._copies = [list(each.state_dict().values()) for each in (self.frozen, agent)]
        seeds = np.random.SeedSequence(seed).generate_state(3).tolist()
        acting = Policy(self.frozen, policy.reader, device)
        self.collector = Collector(env, acting, writer, Noise(seeds[0], device))
        self.replays = [
            Replay(env.num_envs, length, sizes, device)
            for length, sizes in replay_plan(agent, env.num_envs)
        ]
        self.models = ModelLearning(agent, self.replays, seeds[1], device)
        self.policies = PolicyLearning(agent, self.frozen, self.replays[ACTION], seeds[2])
        self.lessons = Lessons([], [], [])
        self.updates = 0
        self._average_due = False
        self._jobs: list[tuple[Future[None], Callable[[], None]]] = []
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Trainer:
        # No spare thread: one that waits for a core while it holds the GIL stops them all.
        if helpers := self.config.threads - 1:
            self._pool = ThreadPoolExecutor(helpers, "learner", torch.set_num_threads, (1,))
        return self

    def __exit__(self, *_: Any) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None
        self.settle()

    def step(self) -> Transition:
        """One step of every environment, and any updates that fall due."""
        config, before = self.config, self.collector.steps
        transition = self.collector.step()
        steps = self.collector.steps
        for _ in range(steps // config.update_every - before // config.update_every):
            self._take_over()
            self.settle()
            if steps >= config.random_steps and self.models.ready():
                self.freeze()
                self._start_update(
                    config.practice_rounds if self.agent.worker.practice_left() else 1
                )
        return transition

    def settle(self) -> None:
        """Finish the running update and fill replay. Calling it more often changes nothing."""
        while self._jobs:
            self._jobs[-1][0].exception()  # Wait first, so that an interrupt loses no job.
            self._jobs.pop()[0].result()
        if self.averaging and self._average_due:
            self._average_due = False
            self.averaging.update(self.updates)
        for scale, envs, step in self.collector.records:
            if scale < len(self.replays):
                self.replays[scale].add(envs, step)
        self.collector.records.clear()

    def freeze(self) -> None:
        torch._foreach_copy_(self._copies[0], self._copies[1])

    def metrics(self) -> dict[str, float]:
        """Those of the last update, and the search's since the last call."""
        self.settle()
        latest = self.models.metrics | self.policies.metrics
        metrics = {name: float(value) for name, value in latest.items()}
        searched, overruled = self.collector.searches
        if searched:
            metrics["search/overruled"] = float(overruled / searched)
        self.collector.searches[:] = 0
        return metrics

    def _start_update(self, rounds: int) -> None:
        lessons = self.lessons

        def learn_models() -> None:
            self.lessons = self.models.update(rounds)

        self._run(lambda: self.policies.update(lessons, rounds))  # The longer one first.
        self._run(learn_models)
        self.updates += 1
        self._average_due = True

    def _run(self, job: Callable[[], None]) -> None:
        if self._pool:
            self._jobs.append((self._pool.submit(job), job))
        else:
            job()

    def _take_over(self) -> None:
        """Instead of waiting, do the job that no other thread has begun."""
        if len(self._jobs) > 1 and self._jobs[-1][0].cancel():
            self._jobs.pop()[1]()
