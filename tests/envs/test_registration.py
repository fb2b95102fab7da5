import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from forecaster_envs import ENV_IDS, register_envs


def test_the_ids():
    register_envs()  # a second call is harmless
    assert set(ENV_IDS) == {
        "EgoAntMaze-v0",
        *(f"EgoAntMaze-{size}-v0" for size in ("S", "M", "L", "XL")),
        *(f"PinPad-{pads}-v0" for pads in (3, 4, 5, 6)),
    }


# Speeds and accelerations have no bound.
@pytest.mark.filterwarnings("ignore:.*Box observation space m..imum value is -?infinity")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_every_id_passes_both_checkers(env_id):
    gymnasium_check_env(gym.make(env_id).unwrapped)
    sb3_check_env(gym.make(env_id, render_mode="rgb_array"), skip_render_check=False)
