"""Exact copies of running episodes, as plain arrays that need no pickle."""

import zlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from forecaster_envs.task import Arrays, Task


def restore(env: gym.Env[Any, Any], snapshot: Mapping[str, np.ndarray]) -> None:
    """Restore an env from `gym.make`, together with the clock of its `TimeLimit` wrapper."""
    if env.has_wrapper_attr("has_reset") and not env.get_wrapper_attr("has_reset"):
        env.reset()  # Gymnasium's wrappers refuse a step before their first reset
    env.get_wrapper_attr("restore")(snapshot)
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            env._elapsed_steps = snapshot["steps"][0].item()
        env = env.env


def save_task(task: Task, **extras: np.ndarray) -> Arrays:
    """Copy the task's state, and the caller's own live arrays `extras`."""
    return {
        **{name: array.copy() for name, array in _live_arrays(task, extras).items()},
        "random_state": np.array([_to_words(rng) for rng in task.generators], np.uint64),
        "task_checksum": np.array([zlib.crc32(task.identity().encode())], np.int64),
    }


def load_task(task: Task, snapshot: Mapping[str, np.ndarray], **extras: np.ndarray) -> None:
    """Undo `save_task`. A snapshot that does not fit is refused before anything changes."""
    current = save_task(task, **extras)
    if missing := current.keys() - snapshot.keys():
        raise ValueError(f"not a snapshot of this environment: it lacks {sorted(missing)}")
    if not np.array_equal(snapshot["task_checksum"], current["task_checksum"]):
        raise ValueError("the snapshot was taken in an environment with another layout")
    for name, expected in current.items():
        given = np.asarray(snapshot[name])
        if (given.shape, given.dtype) != (expected.shape, expected.dtype):
            raise ValueError(
                f"the snapshot's {name!r} is {given.dtype} {given.shape}, but these "
                f"{task.num_envs} environments need {expected.dtype} {expected.shape}"
            )
    task.generators[:] = [_from_words(words) for words in snapshot["random_state"].tolist()]
    for name, array in _live_arrays(task, extras).items():
        array[...] = snapshot[name]


def _live_arrays(task: Task, extras: Arrays) -> Arrays:
    return {**task.state(), "steps": task.steps, **extras}


def _to_words(generator: np.random.Generator) -> list[int]:
    """A PCG64 generator's state as six 64-bit words."""
    state = generator.bit_generator.state
    if state["bit_generator"] != "PCG64":
        raise ValueError(f"a snapshot needs a PCG64 np_random, got {state['bit_generator']}")
    counter, increment = (divmod(state["state"][key], 2**64) for key in ("state", "inc"))
    return [*counter, *increment, state["has_uint32"], state["uinteger"]]


def _from_words(words: list[int]) -> np.random.Generator:
    bits = np.random.PCG64(0)
    bits.state = {
        "bit_generator": "PCG64",
        "state": {"state": words[0] << 64 | words[1], "inc": words[2] << 64 | words[3]},
        "has_uint32": words[4],
        "uinteger": words[5],
    }
    return np.random.Generator(bits)
