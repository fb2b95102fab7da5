"""Whole episodes of a trained agent, many at once."""

import contextlib
import dataclasses

import numpy as np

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
        env.seed(seed)
        observation, state, dones = env.reset(), None, np.ones(count, bool)
        endings: dict[int, dict] = {}
        while len(endings) < count:
            action, state = model.predict(observation, state, dones, deterministic)  # type: ignore[arg-type]
            if skip_frames:
                skip_frames(model.actor.ignores_next_frames(state))
            observation, _, dones, infos = env.step(action)
            for row in np.flatnonzero(dones).tolist():
                endings.setdefault(row, infos[row])
    return [endings[row] for row in range(count)]
