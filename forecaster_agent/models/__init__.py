"""Learned models of the environment."""
