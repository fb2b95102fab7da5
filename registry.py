"""Registers the Gymnasium ids on import, and lists them when run."""

from forecaster_envs.registration import ENV_IDS, register_envs

__all__ = ["ENV_IDS", "register_envs"]

if __name__ == "__main__":
    print("\n".join(ENV_IDS))
