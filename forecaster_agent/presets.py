"""Named groups of settings, and the choice among them that suits an environment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from forecaster_agent.config import Config, suggestion

PAPER: dict[str, Any] = {
    "num_envs": 4,
    "image_size": 64,
    "random_steps": 10_000,
    "replay_size": 1_000_000,
    "update_every": 16,
    "units": 512,
    "layers": 4,
    "activation": "elu",
    "cnn_depth": 64,
    "weight_decay": 1e-2,
    "deter": 1024,
    "stoch": 32,
    "classes": 32,
    "batch_size": 16,
    "batch_length": 64,
    "model_rate": 1e-4,
    "image_weight": 400.0,
    "reward_weight": 1.0,
    "kl_weight": 0.1,
    "kl_target": 3.5,
    "free_nats": 0.0,
    "goal_codes": 8,
    "goal_classes": 8,
    "imagined_starts": 1024,
    "critic_rate": 1e-4,
    "target_every": 100,
    "worker_rate": 1e-4,
    "worker_discount": 0.99,
    "worker_task_weight": 0.0,
    "worker_entropy_target": 0.5,
    "min_std": 0.1,
    "random_goals": 0.0,
    "manager_rate": 1e-4,
    "manager_discount": 0.99,
    "search_depth": 3,
    "search_value": False,
}
PRESETS: dict[str, dict[str, Any]] = {"fast": {}, "paper": PAPER}

MOTION: dict[str, Any] = {
    "goal_space": "motion",
    "goal_codes": 3,
    "goal_classes": 4,
    "exploration": "place",
    "exploration_weight": 0.05,
    "normalize_returns": False,
    "manager_state": "abstract",
    "image_weight": 20.0,
    "reward_feedback": True,
    "place_weight": 30.0,
    "abstract_batch_size": 48,
    "abstract_batch_length": 8,
    "worker_discount": 0.98,
    "worker_task_weight": 0.0,
    "manager_discount": 0.98,
    "search_branches": 8,
    "search_beam": 1,  # Matters only to those who ask for a depth above 2.
    "revisit_cost": 0.08,
    "critic_rate": 2e-3,
    "deter": 128,
    "batch_size": 48,
    "batch_length": 8,
    "imagined_starts": 256,
    "horizon": 8,
    "random_goals": 0.5,
    "practice_updates": 1500,
    "practice_rounds": 3,
    "averaged_updates": 100,
}
"""What goes with goals that are directions of movement."""

SENSOR_WORKER: dict[str, Any] = {
    "worker_state": "sensors",
    "worker_rate": 1e-3,
    "worker_discount": 0.987,
    "worker_entropy": 0.01,
}
"""For motion goals and continuous actions."""

EGOCENTRIC: dict[str, Any] = {
    "image_size": 8,
    "colour_levels": 6,
    "random_steps": 14_400,
    "update_every": 288,
}
"""For a body that carries its camera, such as the ant."""

DISCRETE: dict[str, Any] = {"worker_entropy": 0.1, "averaged_updates": 100}
"""Discrete actions have no least spread to explore with. And a deterministic agent with the newest
weights can be caught in a loop of them."""

GAME: dict[str, Any] = {"random_steps": 10_000, "update_every": 128, "worker_task_weight": 1.0}
"""For images and discrete actions, where single steps say little and rewards tend to be rare."""

CONTROL: dict[str, Any] = {"image_size": 16, "image_weight": 100.0, "update_every": 32}
"""For continuous actions from images alone, where the model has to find the state in them."""

_SECONDS_PER_ACTION = {True: 0.08, False: 0.04}
"""How long a continuous action is held. A walking body finds a gait sooner with longer ones."""


class Traits(NamedTuple):
    """What preset `fast` is fitted to."""

    egocentric: bool
    """The environment says that its camera moves with the agent's body."""
    has_images: bool
    has_vectors: bool
    continuous: bool
    step_seconds: float | None
    image_cells: int | None = None
    """The side of the grid that the images show, if they show one."""


def environment_count(preset: str, settings: Mapping[str, Any]) -> int:
    """Needed before there is an environment to look at. Checks the names given, too."""
    if preset not in PRESETS:
        raise ValueError(f"There is no preset {preset!r}.{suggestion(preset, PRESETS)}")
    return int((PRESETS[preset] | Config.check(settings)).get("num_envs", Config.num_envs))


def choose_config(preset: str, settings: Mapping[str, Any], traits: Traits) -> Config:
    """The preset, fitted to the environment, under the user's own `settings`."""
    chosen = dict(PRESETS[preset])
    if preset == "fast":
        if traits.continuous and traits.step_seconds:
            held = _SECONDS_PER_ACTION[traits.egocentric]
            chosen["action_repeat"] = max(1, round(held / traits.step_seconds))
        if not traits.continuous:
            chosen |= DISCRETE
        if traits.has_images and not traits.continuous:
            chosen |= GAME
        if traits.continuous and not (traits.has_vectors or traits.egocentric):
            chosen |= CONTROL
        if traits.image_cells:
            chosen["image_size"] = traits.image_cells
        if traits.egocentric:
            chosen |= EGOCENTRIC
        moves = traits.egocentric and traits.has_images and traits.has_vectors
        if settings.get("goal_space", "motion" if moves else None) == "motion":
            chosen |= MOTION
            state = settings.get("manager_state", "abstract")
            usual = "sensors" if traits.continuous and state == "abstract" else "world"
            if settings.get("worker_state", usual) == "sensors":
                chosen |= SENSOR_WORKER
    return Config.from_settings(chosen | dict(settings))
