"""Egocentric Ant Maze and Visual Pin Pad for Gymnasium. Importing this registers their ids."""

from forecaster_envs.layout import Layout, load_layout
from forecaster_envs.random_mazes import random_maze
from forecaster_envs.registration import ENV_IDS, register_envs
from forecaster_envs.snapshots import restore

__all__ = ["ENV_IDS", "Layout", "load_layout", "random_maze", "register_envs", "restore"]

register_envs()
