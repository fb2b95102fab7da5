"""The half of an update that learns in imagination: the worker and the manager."""

import torch
from torch import Tensor

from forecaster_agent.hierarchy.agent import Agent
from forecaster_agent.hierarchy.worker import Pursuit
from forecaster_agent.models.world_model import Outcome
from forecaster_agent.nn.noise import Noise
from forecaster_agent.nn.returns import abstract_steps, survival
from forecaster_agent.parts import Metrics
from forecaster_agent.training.model_learning import Decisions, Starts

_GOALS_COMPARED = 8


class PolicyLearning:
    """Trains `agent`'s policies in the models of `frozen`, a copy that holds still meanwhile."""

    def __init__(self, agent: Agent, frozen: Agent, seed: int, device: torch.device) -> None:
        self.config, self.worker, self.manager = agent.config, agent.worker, agent.manager
        self.frozen = frozen
        self.noise = Noise(seed, device)
        self.metrics: Metrics = {}

    def update(self, in_world: list[Starts], in_scene: list[Starts], real: list[Decisions]) -> None:
        for starts in in_world:
            if self.frozen.scene_model:
                self._learn_worker(starts)
            else:
                self._learn_both(starts)
        for starts in in_scene:
            self._learn_manager(starts, real)

    def _learn_worker(self, starts: Starts) -> None:
        """On the goals that the manager really set in these states, and on random ones."""
        frozen, noise = self.frozen, self.noise
        random = frozen.goal(self._random_codes(len(starts.goals)))
        goals = torch.cat([random, starts.goals[len(random) :]])
        world = frozen.world_model
        pursuit = self.worker.pursue(world, starts.states, goals, self.config.horizon, noise)
        self.metrics |= self.worker.learn(world, frozen.goal_space, pursuit, starts.alive, noise)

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
            # Goals tried from one state share its errors, so comparing them is far less noisy
            # than comparing the returns above.
            plan = self.frozen.search(starts.states, self.noise, _GOALS_COMPARED, depth=1)
        # On forecasts alone, a rare wrong jump towards a reward makes any place look valuable.
        imagined = Decisions(
            path, outcome.rewards, outcome.alive, starts.alive * survival(outcome.alive)
        )
        critic = self.manager.critic
        losses = [critic.judge((states,), *rest)[1] for states, *rest in [imagined, *real]]
        critic.learn(torch.stack(losses).sum())
        advantage = plan.scores - plan.scores.mean(1, keepdim=True)
        # Each state teaches about as much, however far it is from a reward.
        spread = advantage.std(1, keepdim=True)
        advantage = advantage / (spread + 0.2 * spread.mean() + 1e-8)
        self.metrics |= _imagined(outcome) | self.manager.learn_choices(
            starts.states[:, None], plan.choices, advantage, starts.alive[:, None]
        )

    def _learn_both(self, starts: Starts) -> None:
        """As Director does: both levels from one rollout of the world model."""
        config, frozen, noise = self.config, self.frozen, self.noise
        world, duration = frozen.world_model, config.goal_duration
        states, codes, pursuits = [starts.states], [], []
        for _ in range(config.horizon // duration):
            with torch.no_grad():
                random = self._random_codes(len(starts.states))
                codes.append(self.manager(states[-1][len(random) :]).sample(noise))
                goal = frozen.goal(torch.cat([random, codes[-1]]))
            pursuits.append(self.worker.pursue(world, states[-1], goal, duration, noise))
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
        self.metrics |= self.worker.learn(
            world, frozen.goal_space, together, began.flatten(), noise
        )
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
