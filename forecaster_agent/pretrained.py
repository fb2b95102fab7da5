"""The trained agents that come with the package."""

from importlib.resources import files
from pathlib import Path


def pretrained_file(env_id: str) -> Path:
    folder = Path(str(files("forecaster_envs.assets").joinpath("agents")))
    known = {file.stem: file for file in sorted(folder.glob("*.zip"))}
    if env_id not in known:
        raise ValueError(f"No agent for {env_id!r} is included. Choose from: {', '.join(known)}.")
    return known[env_id]
