"""Which weights go along when parts of a trained agent start a new task."""

import dataclasses
import os
from collections.abc import Iterable

from torch import Tensor

from forecaster_agent.agent_file import File, read_agent
from forecaster_agent.config import Config, suggestion
from forecaster_agent.files import reading
from forecaster_agent.hierarchy.agent import Agent

NEEDS = {
    "world_model": (),
    "goal_autoencoder": ("world_model",),
    "worker": ("world_model", "goal_autoencoder"),
    "manager": ("world_model", "goal_autoencoder"),
    "abstract_model": ("world_model", "goal_autoencoder"),
}
"""Each part, and those without which its inputs or outputs would mean nothing."""

_WITH_WORLD_MODEL = ("goal_space.", "places.")
_SCENE_STATE = tuple(
    f"abstract_model.{name}."
    for name in (
        "scales",
        "encoders",
        "mix",
        "rssm.drive",
        "rssm.cell",
        "rssm.combine",
        "rssm.posterior",
    )
)
"""What forms the state that the manager reads, without what forecasts it."""
_BELIEFS = (
    "world_model.outcome.",
    "abstract_model.outcome.",
    "manager.critic.",
    "places.colours.",
    "places.known",
    "places.typical.",
)
"""Reward, novelty and value belong to the old task: its goal may be plain corridor in the new."""
_MEANING = (
    "action_repeat",
    "image_size",
    "colour_levels",
    "goal_space",
    "goal_classes",
    "manager_state",
    "worker_state",
    "classes",
    "activation",
)
"""Settings that change what weights mean without having to change their shapes."""


@dataclasses.dataclass(frozen=True)
class Transfer:
    source: str
    source_steps: int
    copied: list[str]
    fresh: list[str]

    def __str__(self) -> str:
        return (
            f"Copied from {self.source} ({self.source_steps:,} steps): {', '.join(self.copied)}.\n"
            f"Fresh: {', '.join(self.fresh)}."
        )


def transfer(agent: Agent, file: File, parts: Iterable[str]) -> tuple[dict[str, Tensor], Transfer]:
    """The weights to copy into `agent`, and a report of them."""
    wanted = {parts} if isinstance(parts, str) else set(parts)
    for part in wanted or {""}:
        if part not in NEEDS:
            raise ValueError(f"There is no part {part!r}.{suggestion(part, NEEDS)}")
    wanted = wanted.union(*(NEEDS[part] for part in wanted))
    saved = read_agent(file)
    source = os.fspath(file) if isinstance(file, str | os.PathLike) else "a stream"
    with reading(file, "an agent"):
        theirs = dataclasses.asdict(Config.from_settings(saved.header["config"]))
        steps = int(saved.header["num_timesteps"])
    for name in _MEANING:
        if theirs[name] != (ours := getattr(agent.config, name)):
            raise ValueError(f"{source} has {name}={theirs[name]!r} and this agent {ours!r}.")
    if "abstract_model" in wanted and not (theirs["abstract_model"] and agent.abstract_model):
        raise ValueError(f"{source} or this agent has no abstract_model: leave it out of parts.")

    copied = [part for part in NEEDS if part in wanted and getattr(agent, part)]
    fresh = [part for part in NEEDS if part not in wanted and getattr(agent, part)]
    prefixes = (*(f"{part}." for part in copied), *_WITH_WORLD_MODEL)
    if "manager" in wanted and "abstract_model" not in wanted and agent.scene_model:
        prefixes += _SCENE_STATE
        copied.append("the abstract model's encoder and memory, which the manager reads")
    values_task = agent.world_model and agent.config.worker_task_weight
    beliefs = _BELIEFS + (("worker.critic.",) if values_task else ())
    own = agent.weights()
    names = [n for n in own if n.startswith(prefixes) and not n.startswith(beliefs)]
    for name, weight in own.items():
        if name in names and (
            name not in saved.weights or saved.weights[name].shape != weight.shape
        ):
            raise ValueError(
                f"{source} has no weight {name} of shape {tuple(weight.shape)}: "
                "its networks' sizes or its spaces differ from this agent's."
            )
    fresh.append("all predictions of reward, novelty and the task's value")
    return {name: saved.weights[name] for name in names}, Transfer(source, steps, copied, fresh)
