"""Access to the files shipped in `assets/`."""

from importlib.resources import files


def read_asset(name: str) -> str:
    """The text of an asset, such as "mazes/m.txt"."""
    return files("forecaster_envs.assets").joinpath(name).read_text(encoding="utf-8")
