"""The Gymnasium ids. Entry points are names, so registering imports neither MuJoCo nor Numba."""

from typing import Any

import gymnasium as gym

from forecaster_envs.layout import named_maze

MAZE_STEPS = 3000
PIN_PAD_STEPS = 2000
MAZE_NAMES = ("S", "M", "L", "XL")
PAD_COUNTS = (3, 4, 5, 6)

_MAZE = "forecaster_envs.ant_maze:AntMaze"
_PIN_PAD = "forecaster_envs.pin_pad:PinPad"

# id: (the entry points' common prefix, steps in an episode, keyword arguments)
_SPECS: dict[str, tuple[str, int, dict[str, Any]]] = {
    **{f"EgoAntMaze-{n}-v0": (_MAZE, MAZE_STEPS, {"layout": named_maze(n)}) for n in MAZE_NAMES},
    "EgoAntMaze-v0": (_MAZE, MAZE_STEPS, {"layout": named_maze("M")}),
    **{f"PinPad-{n}-v0": (_PIN_PAD, PIN_PAD_STEPS, {"pads": n}) for n in PAD_COUNTS},
}
ENV_IDS = tuple(_SPECS)


def register_envs() -> None:
    """Add every id in `ENV_IDS` to Gymnasium's registry. Calling it again does nothing."""
    for env_id, (prefix, steps, kwargs) in _SPECS.items():
        if env_id not in gym.registry:
            gym.register(
                env_id,
                entry_point=f"{prefix}Env",
                vector_entry_point=f"{prefix}VectorEnv",
                max_episode_steps=steps,
                kwargs=kwargs,
            )
