"""The half of an update that teaches the worker and the manager."""

import torch
from torch import Tensor

from forecaster_agent.hierarchy.agent import Agent
from forecaster_agent.hierarchy.motion_goals import MotionGoals
from forecaster_agent.hierarchy.sensor_worker import STEPS_PER_ROUND, Steps
from forecaster_agent.hierarchy.worker import Pursuit, Worker
from forecaster_agent.models.world_model import Outcome, WorldModel
from forecaster_agent.nn.noise import Noise
from forecaster_agent.nn.returns import abstract_steps, survival
from forecaster_agent.parts import Metrics
from forecaster_agent.training.model_learning import Decisions, Lessons, Starts
from forecaster_agent.training.replay import Replay, Spots


class PolicyLearning:
    """Trains `agent`'s policies in the models of `frozen`, a copy that holds still meanwhile."""

    def __init__(self, agent: Agent, frozen: Agent, replay: Replay, seed: int) -> None:
        self.config, self.worker, self.manager = agent.config, agent.worker, agent.manager
        self.frozen, self.replay = frozen, replay
        self.noise = Noise(seed, replay.device)
        self.metrics: Metrics = {}

    def update(self, lessons: Lessons, rounds: int) -> None:
        worker, frozen = self.worker, self.frozen
        if isinstance(worker, Worker):
            assert frozen.world_model is not None
            learn = self._learn_worker if frozen.scene_model else self._learn_both
            for starts in lessons.in_world:
                learn(worker, frozen.world_model, starts)
        elif lessons.in_scene:  # Before the models' first update, the goal space has no axes.
            for _ in range(rounds):
                self.metrics |= worker.learn(self._replayed_steps(), self.noise)
        for starts in lessons.in_scene:
            self._learn_manager(starts, lessons.decisions)

    def _replayed_steps(self) -> Steps:
        """[STEPS_PER_ROUND, B]. Some keep their goal, and the rest take another step's."""
        replay, space, size = self.replay, self.frozen.goal_space, self.config.imagined_starts
        assert isinstance(space, MotionGoals)
        rng = self.noise.numpy()
        env, time = replay.recent(STEPS_PER_ROUND * size, 2, rng)
        # No action leads into an episode's first step: take the step before or after instead.
        starts = replay.column("age", Spots(env, time + 1)).cpu().numpy() == 0
        time = time + 1 - starts
        spots = Spots(env.reshape(-1, size), time.reshape(-1, size))
        vector, goal = replay.column("vector", spots), replay.column("goal", spots)
        swapped = int(self.config.random_goals * size)
        goal[:, :swapped] = goal[:, :swapped].roll(1, 1)
        return Steps(
            before=replay.column("vector", Spots(spots.env, spots.time - 1))[..., : space.sensors],
            action=replay.column("action", spots),
            after=vector[..., : space.sensors],
            motion=space.measure(vector),
            alive=~replay.column("terminal", spots),
            goal=goal,
        )

    def _learn_worker(self, worker: Worker, world: WorldModel, starts: Starts) -> None:
        """On the goals that the manager really set in these states, and on random ones."""
        frozen, noise = self.frozen, self.noise
        random = frozen.goal(self._random_codes(len(starts.goals)))
        goals = torch.cat([random, starts.goals[len(random) :]])
        pursuit = worker.pursue(world, starts.states, goals, self.config.horizon, noise)
        self.metrics |= worker.learn(world, frozen.goal_space, pursuit, starts.alive, noise)

    def _learn_manager(self, starts: Starts, real: list[Decisions]) -> None:
        """In the abstract model, where one step is one goal."""
        scene = self.frozen.scene_model
        assert scene is not None
        states, codes = [starts.states], []
        with torch.no_grad():
            for _ in range(self.config.abstract_horizon):
                codes.append(self.manager(states[-1]).sample(self.noise))
                states.append(
                    scene.forecast(states[-1], self.frozen.goal(codes[-1]), self.noise)[0]
                )
            path = torch.stack(states)
            outcome = scene.outcome(path[1:])
        # On forecasts alone, a rare wrong jump towards a reward makes any place look valuable.
        imagined = Decisions(
            path, outcome.rewards, outcome.alive, starts.alive * survival(outcome.alive)
        )
        critic = self.manager.critic
        judged = [critic.judge((states,), *rest) for states, *rest in [imagined, *real]]
        critic.learn(torch.stack([loss for _, loss in judged]).sum())
        if self.config.compared_goals > 1:
            choices = self._compare_goals(starts)
        else:
            choices = (path[:-1], torch.stack(codes), judged[0][0].detach(), imagined.weight)
        self.metrics |= _imagined(outcome) | self.manager.learn_choices(*choices)

    @torch.no_grad()
    def _compare_goals(self, starts: Starts) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The arguments of `Manager.learn_choices`, from a search.

        Goals tried from one state share its errors, so comparing them is far less noisy than
        comparing the returns of different states.
        """
        plan = self.frozen.search(starts.states, self.noise, self.config.compared_goals, depth=1)
        advantage = plan.scores - plan.scores.mean(1, keepdim=True)
        # Each state teaches about as much, however far it is from a reward.
        spread = advantage.std(1, keepdim=True)
        advantage = advantage / (spread + 0.2 * spread.mean() + 1e-8)
        return starts.states[:, None], plan.choices, advantage, starts.alive[:, None]

    def _learn_both(self, worker: Worker, world: WorldModel, starts: Starts) -> None:
        """As Director does: both levels from one rollout of the world model."""
        config, frozen, noise = self.config, self.frozen, self.noise
        duration = config.goal_duration
        states, codes, pursuits = [starts.states], [], []
        for _ in range(config.horizon // duration):
            with torch.no_grad():
                random = self._random_codes(len(starts.states))
                codes.append(self.manager(states[-1][len(random) :]).sample(noise))
                goal = frozen.goal(torch.cat([random, codes[-1]]))
            pursuits.append(worker.pursue(world, states[-1], goal, duration, noise))
            states.append(pursuits[-1].states[-1].detach())
        with torch.no_grad():
            path = torch.cat([pursuit.states[1:] for pursuit in pursuits])
            rewards, alive = world.outcome(path)
            features = frozen.goal_space.features(world, path)
            rewards[..., 1] = frozen.exploration.imagined(
                rewards[..., 1], features, frozen.goal_autoencoder, noise
            )
            rewards, alive = abstract_steps(rewards, alive, duration)
        together = Pursuit(*(torch.cat(parts, -2) for parts in zip(*pursuits, strict=True)))
        began = starts.alive * survival(alive)
        self.metrics |= worker.learn(world, frozen.goal_space, together, began.flatten(), noise)
        own = slice(len(random), None)
        outcome = Outcome(rewards[:, own], alive[:, own])
        decided, weight = torch.stack(states)[:, own], began[:, own]
        advantage = self.manager.learn_values(decided, outcome, weight)
        self.metrics |= _imagined(outcome) | self.manager.learn_choices(
            decided[:-1], torch.stack(codes), advantage, weight
        )

    def _random_codes(self, rows: int) -> Tensor:
        count = int(self.config.random_goals * rows)
        return self.frozen.goal_autoencoder.random_codes(count, self.noise)


def _imagined(outcome: Outcome) -> Metrics:
    task, exploration = outcome.rewards.mean((0, 1))
    return {"manager/imagined_reward": task, "manager/exploration_reward": exploration}
