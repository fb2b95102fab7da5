"""Egocentric Ant Maze and Visual Pin Pad for Gymnasium. Importing this registers their ids."""

from forecaster_envs.layout import Layout, load_layout
from forecaster_envs.registration import ENV_IDS, register_envs

__all__ = ["ENV_IDS", "Layout", "load_layout", "register_envs"]

register_envs()
