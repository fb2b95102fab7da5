"""A trainer's state as named tensors, for exact resuming.

It holds everything but the weights that `save` writes, replay's `columns` and the environments.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from forecaster_agent.training.model_learning import Decisions, Starts
from forecaster_agent.training.trainer import Trainer


def take_snapshot(trainer: Trainer) -> dict[str, Tensor]:
    trainer.settle()
    collector = trainer.collector
    tensors = _in_place(trainer)
    tensors |= {f"noise/{name}": g.get_state() for name, g in _generators(trainer).items()}
    for scale, replay in enumerate(trainer.replays):
        tensors[f"payoffs/{scale}"] = torch.from_numpy(replay.payoffs)
    for index, rounds in enumerate(_lessons(trainer)):
        for turn, lesson in enumerate(rounds):
            tensors |= {f"starts/{index}/{turn}/{k}": v for k, v in lesson._asdict().items()}
    seen = collector.observation
    assert seen is not None
    for key, value in seen.items() if isinstance(seen, dict) else [("", seen)]:
        tensors[f"observation/{key}"] = torch.from_numpy(np.array(value))
    plain = {
        "steps": collector.steps,
        "updates": trainer.updates,
        "rng": trainer.models.rng.bit_generator.state,
        "starts": [len(rounds) for rounds in trainer.lessons],
        "keys": list(seen) if isinstance(seen, dict) else None,
        "metrics": [
            {name: float(value) for name, value in half.metrics.items()}
            for half in (trainer.models, trainer.policies)
        ],
    }
    tensors["json"] = torch.frombuffer(bytearray(json.dumps(plain).encode()), dtype=torch.uint8)
    return {name: value.to("cpu", copy=True).contiguous() for name, value in tensors.items()}


def restore_snapshot(trainer: Trainer, tensors: Mapping[str, Tensor]) -> None:
    """Call it after loading the agent's weights, into a trainer with the same config."""
    collector, device = trainer.collector, trainer.collector.policy.device
    plain = json.loads(tensors["json"].numpy().tobytes())
    for name, value in _in_place(trainer).items():
        if value.numel():  # What this config does not use need not be there.
            value.copy_(tensors[name])
    for optimizer in trainer.agent.optimizers():
        optimizer.publish()
    for name, generator in _generators(trainer).items():
        # A CPU's and a GPU's generators differ: after a move, keep the fresh seed.
        if tensors[f"noise/{name}"].shape == generator.get_state().shape:
            generator.set_state(tensors[f"noise/{name}"])
    for scale, replay in enumerate(trainer.replays):
        replay.payoffs = tensors[f"payoffs/{scale}"].numpy().copy()
    for index, count in enumerate(plain["starts"]):
        kind, rounds = (Starts, Starts, Decisions)[index], []
        for turn in range(count):
            states, *rest = (tensors[f"starts/{index}/{turn}/{k}"].to(device) for k in kind._fields)
            # The hardware, and with it the precision, may be another.
            rounds.append(kind(states.to(trainer.agent.worker.dtype), *rest))
        _lessons(trainer)[index][:] = rounds
    seen = {key: tensors[f"observation/{key}"].numpy().copy() for key in plain["keys"] or [""]}
    collector.observation = seen if plain["keys"] else seen[""]
    collector.steps, trainer.updates = plain["steps"], plain["updates"]
    trainer.models.rng.bit_generator.state = plain["rng"]
    trainer.models.metrics, trainer.policies.metrics = (
        {name: torch.tensor(value) for name, value in half.items()} for half in plain["metrics"]
    )


def _in_place(trainer: Trainer) -> dict[str, Tensor]:
    """Live views of all that has a fixed shape."""
    collector = trainer.collector
    arrays = collector.state._asdict() | {
        "first": collector.first,
        "earned": collector.earned,
        "searches": collector.searches,
        **{f"count/{scale}": replay.count for scale, replay in enumerate(trainer.replays)},
    }
    tensors = {f"collector/{name}": torch.from_numpy(array) for name, array in arrays.items()}
    tensors |= {f"frozen/{name}": value for name, value in trainer.frozen.state_dict().items()}
    if trainer.averaging:
        tensors |= {f"learner/{name}": value for name, value in trainer.agent.weights().items()}
    for optimizer in trainer.agent.optimizers():
        tensors |= {f"optimizer/{optimizer.name}/{k}": v for k, v in optimizer.state.items()}
    return tensors


def _lessons(trainer: Trainer) -> tuple[list[Any], ...]:
    return trainer.lessons


def _generators(trainer: Trainer) -> dict[str, torch.Generator]:
    names = ("collector", "models", "policies")
    return {name: getattr(trainer, name).noise.generator for name in names}
