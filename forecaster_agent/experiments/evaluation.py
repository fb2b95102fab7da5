"""Whole episodes of a trained agent, many at once, through SB3's `evaluate_policy`."""

import contextlib
import dataclasses
from types import SimpleNamespace
from typing import Any

import numpy as np
from stable_baselines3.common.evaluation import evaluate_policy

from forecaster_agent.environments import make_vec_env
from forecaster_agent.experiments.loading import Player
from forecaster_agent.experiments.statistics import bootstrap_interval, wilson_interval

_BATCH = 32


@dataclasses.dataclass(frozen=True)
class Evaluation:
    env: str
    steps: int
    """For which the agent had trained."""
    seed: int
    deterministic: bool
    returns: list[float]
    successes: list[bool]
    """Empty if the environment reports no `is_success`."""
    upside_down: list[bool]
    """At each episode's end. Empty outside a maze."""

    def __str__(self) -> str:
        count = len(self.returns)
        lines = [
            f"{self.env} after {self.steps:,} steps, {count} episode{'s' * (count > 1)}",
            f"return {np.mean(self.returns):.5g}",
        ]
        if count > 1:
            lines[-1] += " (95% interval {:.5g} to {:.5g})".format(
                *bootstrap_interval(self.returns)
            )
        if self.successes:
            low, high = wilson_interval(sum(self.successes), len(self.successes))
            rate = np.mean(self.successes)
            lines.append(f"success {rate:.0%} (95% interval {low:.0%} to {high:.0%})")
        return "\n".join(lines)


def evaluate(
    player: Player, episodes: int = 32, seed: int = 0, deterministic: bool = True
) -> Evaluation:
    """Episode i starts from `reset(seed=seed + i)`. A run's own evaluation is saved in it."""
    player.model.set_random_seed(seed)
    endings = [
        ending
        for done in range(0, episodes, _BATCH)
        for ending in _play(player, min(_BATCH, episodes - done), seed + done, deterministic)
    ]
    result = Evaluation(
        player.env, player.model.num_timesteps, seed, deterministic,
        returns=[float(ending["episode"]["r"]) for ending in endings],
        successes=[bool(ending["is_success"]) for ending in endings if "is_success" in ending],
        upside_down=[bool(ending["upside_down"]) for ending in endings if "upside_down" in ending],
    )  # fmt: skip
    if player.home:
        player.home.write_evaluation(dataclasses.asdict(result))
    return result


def _play(player: Player, count: int, seed: int, deterministic: bool) -> list[dict]:
    """The last info of one episode in each of `count` environments."""
    model = player.model
    with contextlib.closing(make_vec_env(player.env, count, **player.env_options)) as env:
        model.check_spaces(env)
        skip_frames = getattr(env.vector_env, "skip_next_frames", None)
        endings: dict[int, dict] = {}

        def predict(observation: Any, **rest: Any) -> Any:
            action, state = model.predict(observation, **rest)
            if skip_frames:
                skip_frames(model.actor.ignores_next_frames(state))
            return action, state

        def note(step: dict[str, Any], _: Any) -> None:
            if step["done"]:
                endings[step["i"]] = step["info"]

        env.seed(seed)
        policy = SimpleNamespace(predict=predict)
        evaluate_policy(policy, env, count, deterministic, callback=note, warn=False)
    return [endings[row] for row in range(count)]
