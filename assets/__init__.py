"""The ant and the layouts. Installed as `forecaster_envs.assets`."""
