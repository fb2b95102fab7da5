"""SB3's PPO on Maze S for a fixed time, scored as `learning.py` scores Forecaster.

python benchmarks/ppo.py --minutes 3.5 --seed 1

PPO gets what Forecaster's defaults give it: 16 environments, each action held for 4 steps, the
same small view with its palette, standardised inputs and both cores. Its other settings are SB3's,
but for batches that suit 16 environments.
"""

import argparse
import time
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

from forecaster_agent.config import Config
from forecaster_agent.environments import make_vec_env
from forecaster_agent.presets import EGOCENTRIC
from forecaster_agent.spaces import ObservationReader, image_parts
from forecaster_agent.vec_env import SB3VecEnv

CONFIG = Config.from_settings(EGOCENTRIC)
REPEAT, ENVS = 4, 16


class Held(VecEnvWrapper):
    """Holds each action and flattens the observation. Episodes are a multiple of REPEAT long."""

    venv: SB3VecEnv

    def __init__(self, venv: SB3VecEnv) -> None:
        self.reader = ObservationReader(venv.observation_space, use_images=True)
        size = sum(image_parts(CONFIG, self.reader.channels)) + self.reader.sensors
        super().__init__(venv, spaces.Box(-np.inf, np.inf, (size,)))

    def flat(self, observation: Any) -> np.ndarray:
        vector = self.reader.vector(observation)
        return np.hstack([self.reader.image(observation, np.arange(len(vector)), CONFIG), vector])

    def reset(self) -> np.ndarray:
        return self.flat(self.venv.reset())

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        total, maze = np.zeros(ENVS), self.venv.vector_env
        for step in range(REPEAT):
            maze.skip_next_frames(np.full(ENVS, step < REPEAT - 1))  # type: ignore[attr-defined]
            observation, rewards, dones, infos = self.venv.step(self.actions)
            total += rewards
        for row in np.flatnonzero(dones):
            last = self.reader.batched(infos[row]["terminal_observation"])[0]
            infos[row]["terminal_observation"] = self.flat(last)[0]
        return self.flat(observation), total, dones, infos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(2)
    end = time.perf_counter() + 60 * args.minutes
    env = VecNormalize(Held(make_vec_env("EgoAntMaze-S-v0", ENVS, num_threads=2)))
    model = PPO("MlpPolicy", env, n_steps=256, batch_size=256, seed=args.seed, device="cpu")
    model.learn(10**12, ConvertCallback(lambda *_: time.perf_counter() < end))
    env.training = False
    returns = evaluate_policy(model, env, 32, return_episode_rewards=True)[0]
    print(
        f"PPO, seed {args.seed}: return {np.mean(returns):.0f} after "
        f"{REPEAT * model.num_timesteps:,} steps in {args.minutes} min"
    )


if __name__ == "__main__":
    main()
