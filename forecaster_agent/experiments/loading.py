"""From a run folder or a saved agent to the agent and the environment it should play in."""

from pathlib import Path
from typing import Any, NamedTuple

from forecaster_agent.agent_file import find_agent
from forecaster_agent.algorithm import Forecaster
from forecaster_agent.experiments.checkpoint import Checkpoint
from forecaster_agent.experiments.run_folder import CUSTOM_MAZE, RunFolder, env_options


class Player(NamedTuple):
    model: Forecaster
    env: str
    env_options: dict[str, Any]
    home: RunFolder | None
    """The run, if this is its final agent in its own environment."""


def load_player(
    source: Path, env: str | None = None, layout: str | None = None, device: str = "auto"
) -> Player:
    """An unfinished run gives the agent of its checkpoint."""
    file = find_agent(source)
    folder = RunFolder(file.parent)
    spec = folder.read_record().spec if file == folder.agent and folder.record.exists() else None
    model = None
    if file.exists() or not (spec and source.is_dir()):
        model = Forecaster.load(file, device=device, verbose=0)
    checkpoint = Checkpoint(folder.checkpoint)
    behind = model is None or bool(spec and source.is_dir() and model.num_timesteps < spec.steps)
    if model is None or (behind and checkpoint.state.exists()):
        model = Forecaster.load(checkpoint.latest_agent(), device=device, verbose=0)
        print(f"{source} is unfinished: using its checkpoint of step {model.num_timesteps:,}.")

    if env is None and layout is not None:
        env = CUSTOM_MAZE
    elif env is None:
        if spec is None:
            raise ValueError(f"{source} is in no run folder: name an environment with --env.")
        if ":" in spec.env:  # Gymnasium would import what comes before it.
            raise ValueError(
                f"The run's environment imports a module: allow it with --env {spec.env}"
            )
        env, layout = spec.env, spec.layout
    at_home = spec and not behind and (env, layout) == (spec.env, spec.layout)
    return Player(model, env, env_options(env, layout), folder if at_home else None)
