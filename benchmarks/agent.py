"""Speed of learning and acting, each beside a baseline from the same run. Takes two minutes."""

import tempfile
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from forecaster_agent import Forecaster
from forecaster_agent.nn.noise import Noise

MAZE = "EgoAntMaze-M-v0"


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The fastest of `rounds`."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


class FlopCounter(TorchDispatchMode):
    """PyTorch's formulas without its module hooks, which `autograd.grad` does not support."""

    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if formula := flop_registry.get(func.overloadpacket):
            self.total += formula(*args, **(kwargs or {}), out_val=result)
        return result


def flops(work: Callable[[], object]) -> int:
    with FlopCounter() as counter:
        work()
    return int(counter.total)


def peak_rate(dtype: torch.dtype) -> float:
    """One core's FLOP a second in a large matrix product."""
    matrix = torch.ones(1024, 1024, dtype=dtype)
    return 2 * 1024**3 / seconds(lambda: matrix @ matrix, 10)


def warmed_up(env: Any = MAZE, policy: str = "pixels", **settings: Any) -> Forecaster:
    """An agent in its steady state: past its random steps, and with no practice."""
    settings = {"random_steps": 0, "practice_updates": 0} | settings
    model = Forecaster(policy, env, seed=0, device="cpu", verbose=0, **settings)
    while model.agent.worker.updates < 2:
        model.learn(model.config.update_every, reset_num_timesteps=False)
    return model


def learning_rate(model: Forecaster, updates: int = 30) -> float:
    steps = updates * model.config.update_every
    return steps / seconds(lambda: model.learn(steps, reset_num_timesteps=False))


def share_of_peak(model: Forecaster, work: Callable[[], object], rounds: int) -> float:
    return flops(work) / seconds(work, rounds) / peak_rate(model.agent.worker.dtype)


def update_of(model: Forecaster) -> Callable[[], object]:
    trainer = model.prepare_trainer()
    return lambda: trainer.policies.update(*trainer.models.update(1))


def acting_rate(model: Forecaster, steps: int = 3000) -> float:
    env = gym.make(MAZE)

    def play() -> None:
        observation, state = env.reset(seed=0)[0], None
        for _ in range(steps):
            action, state = model.predict(observation, state)
            observation = env.step(action)[0]

    return steps / seconds(play)


def camera_env() -> gym.Env[Any, Any]:
    space = gym.spaces.Box(0, 255, (84, 84, 3), np.uint8)
    frame = space.sample()
    return gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda _: frame, space)


def main() -> None:
    torch.set_num_threads(1)
    model = warmed_up()
    default = learning_rate(model)
    baseline = learning_rate(warmed_up(precision="float32", threads=1))
    rates = {
        "Maze M, defaults": default,
        'Maze M, `precision="float32", threads=1`': baseline,
        "Maze M, `threads=1`": learning_rate(warmed_up(threads=1)),
        "Maze M, one `gym.make` env": learning_rate(warmed_up(gym.make(MAZE))),
        "Maze M, `num_envs=64`": learning_rate(warmed_up(num_envs=64)),
        'Maze M, `"state"`': learning_rate(warmed_up(policy="state")),
        "Pin Pad 3": learning_rate(warmed_up("PinPad-3-v0")),
        "CartPole": learning_rate(warmed_up("CartPole-v1")),
        "One env with 84 x 84 images": learning_rate(warmed_up(camera_env())),
    }
    print("| `learn` | Steps a second | Times the float32 baseline |\n|---|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rate / baseline:.1f} |")
    with tempfile.TemporaryDirectory() as folder:
        saving = seconds(lambda: model.save(f"{folder}/agent"), 3)
        loading = seconds(lambda: Forecaster.load(f"{folder}/agent"), 3)
    print(f"\nsave {1000 * saving:.0f} ms, load {1000 * loading:.0f} ms")
    print(f"one core's matrix products: {peak_rate(model.agent.worker.dtype) / 1e9:.0f} GFLOP/s\n")

    root = torch.zeros(1, model.agent.world_model.size, dtype=model.agent.worker.dtype)
    search = torch.no_grad()(lambda: model.agent.search(root, Noise(0), branches=8, depth=4))
    # 4 envs of 66 steps each are the least that the published batches need.
    paper = Forecaster("pixels", MAZE, "paper", seed=0, device="cpu", verbose=0).learn(4 * 66)
    at_least = [
        ("learn, times the float32 baseline", default / baseline, 2.5),
        ("fast update, share of peak", share_of_peak(model, update_of(model), 10), 0.4),
        ("paper update, share of peak", share_of_peak(paper, update_of(paper), 1), 0.5),
        ("search of 4,096 leaves, share of peak", share_of_peak(model, search, 10), 0.5),
        ("predict with search and one env, steps a second", acting_rate(model), 2000),
    ]
    for name, value, low in at_least:
        print(f"{'met' if value >= low else 'MISSED':6} {name}: {value:.2f}, at least {low}")


if __name__ == "__main__":
    main()
