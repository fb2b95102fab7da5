"""Speed of learning and acting, each beside a baseline from the same run. Takes two minutes."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import gymnasium as gym
import torch
from common import MAZE, learning_rate, report, seconds, warmed_up
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from forecaster_agent import Forecaster
from forecaster_agent.models.rssm import RSSM
from forecaster_agent.nn import fused, layers, products
from forecaster_agent.nn.noise import Noise


class FlopCounter(TorchDispatchMode):
    """PyTorch's formulas without its module hooks, which `autograd.grad` does not support."""

    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if formula := flop_registry.get(func.overloadpacket):
            self.total += formula(*args, **(kwargs or {}), out_val=result)
        return result


def flops(work: Callable[[], object]) -> int:
    # While counting, PyTorch takes the small products too, so that it sees them.
    with mock.patch.object(products, "_MOST_WEIGHTS", 0), FlopCounter() as counter:
        work()
    return int(counter.total)


def peak_rate(dtype: torch.dtype) -> float:
    """One core's FLOP a second in a large matrix product."""
    matrix = torch.ones(1024, 1024, dtype=dtype)
    return 2 * 1024**3 / seconds(lambda: matrix @ matrix, 10)


def share_of_peak(model: Forecaster, work: Callable[[], object], rounds: int) -> float:
    """The best of each, timed in turns, so that a busy moment on the machine decides neither."""
    count, dtype = flops(work), model.agent.worker.dtype
    rates, peaks = zip(
        *((count / seconds(work), peak_rate(dtype)) for _ in range(rounds)), strict=True
    )
    return float(max(rates) / max(peaks))


def updates_of(model: Forecaster, count: int) -> Callable[[], object]:
    trainer = model.prepare_trainer()

    def update() -> None:
        for _ in range(count):
            trainer.policies.update(trainer.models.update(1), 1)

    return update


def acting_rate(model: Forecaster, steps: int = 3000) -> float:
    env = gym.make(MAZE)

    def play() -> None:
        observation, state = env.reset(seed=0)[0], None
        for _ in range(steps):
            action, state = model.predict(observation, state)
            observation = env.step(action)[0]

    return steps / seconds(play, 2)  # The first may compile.


def main() -> None:
    torch.set_num_threads(1)
    model = warmed_up()
    eager, default, baseline = warmed_up(precision="float32", threads=1), 0.0, 0.0
    for _ in range(5):
        default = max(default, learning_rate(model))
        with mock.patch.object(fused, "run", layers.run_plainly):
            baseline = max(baseline, learning_rate(eager, 15))
    print(f"learn: {default:,.0f} steps a second; eager float32 on one thread: {baseline:,.0f}")
    print(f"one core's matrix products: {peak_rate(model.agent.worker.dtype) / 1e9:.0f} GFLOP/s")
    report("learn, times eager float32", default / baseline, at_least=2.5)
    report("fast update, share of peak", share_of_peak(model, updates_of(model, 4), 40), 0.4)
    root = torch.zeros(1, RSSM.state_size(model.config), dtype=model.agent.worker.dtype)
    search = torch.inference_mode()(lambda: model.agent.search(root, Noise(0), branches=8, depth=4))
    report("search of 4,096 leaves, share of peak", share_of_peak(model, search, 20), 0.5)
    report("predict with search and one env, steps a second", acting_rate(model), 2000)
    # 4 envs of 66 steps each are the least that the published batches need.
    paper = Forecaster("pixels", MAZE, "paper", seed=0, device="cpu", verbose=0).learn(4 * 66)
    report("paper update, share of peak", share_of_peak(paper, updates_of(paper, 1), 1), 0.5)


if __name__ == "__main__":
    main()
