"""The compiled CPU layers against PyTorch's own operations, which are what a GPU runs."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from forecaster_agent import Forecaster
from forecaster_agent.nn import fused, layers, products
from forecaster_agent.nn.layers import GRU, MLP
from forecaster_agent.nn.noise import Noise
from forecaster_agent.nn.optimizer import Optimizer


class Recurrent(nn.Module):
    """Uses each kind of layer several times, in odd sizes."""

    def __init__(self, activation):
        super().__init__()
        self.cell, self.head = GRU(7, 37), MLP(37 + 7, 7, 70, 2, activation)

    def forward(self, x, memory, plus):
        outputs = []
        for _ in range(3):
            memory = self.cell(x, memory)
            x = layers.run(self.head.layers, (memory, x), plus)
            outputs.append(memory)
        return self.head(torch.stack(outputs), x.expand(3, -1, -1))


def outputs_and_gradients(network, dtype):
    noise, network = Noise(0), copy.deepcopy(network)
    inputs = [nn.Parameter(noise.gaussian(11, size)) for size in (7, 37, 70)]
    optimizer = Optimizer("test", [*inputs, *network.parameters()], 0.1, dtype)
    output = network(*inputs).float()
    gradient = optimizer.gradient((output * noise.gaussian(*output.shape)).sum())
    with torch.no_grad():
        again = network(*inputs).float()
    return [output, again, *gradient.split([p.numel() for p in optimizer.parameters])]


@pytest.mark.parametrize("activation", ["silu", "elu"])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_outputs_and_every_gradient_match(activation, dtype, error, monkeypatch):
    torch.manual_seed(0)
    network = Recurrent(activation)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    ours = outputs_and_gradients(network, dtype)
    monkeypatch.setattr(fused, "run", layers.run_plainly)
    for got, wanted in zip(ours, outputs_and_gradients(network, torch.float32), strict=True):
        assert (got - wanted).norm() < error * wanted.norm()


@pytest.mark.parametrize("env", ["EgoAntMaze-S-v0", "CartPole-v1"])
def test_a_whole_update_has_the_same_gradients(env, monkeypatch):
    def gradients():
        model = Forecaster("pixels", env, seed=0, verbose=0, precision="float32", random_steps=1e6)
        trainer, found = model.learn(10_000).trainer, {}
        trainer.agent.goal_space.discovering = lambda: False
        for optimizer in trainer.agent.optimizers():
            optimizer.apply = lambda g, name=optimizer.name: found.update({name: g.clone()})
        trainer.policies.update(trainer.models.update(rounds=2), rounds=1)
        return found

    ours = gradients()
    monkeypatch.setattr(fused, "run", layers.run_plainly)
    theirs = gradients()
    assert len(ours) >= 7
    for name, wanted in theirs.items():
        assert (ours[name] - wanted).norm() <= 0.01 * wanted.norm(), name


HASH_OF_A_STEP = """
import zlib, torch
from forecaster_agent.nn.layers import MLP
from forecaster_agent.nn.optimizer import Optimizer
torch.manual_seed(0)
network = MLP(100, 7, 192, 2, "silu")
optimizer = Optimizer("test", network.parameters(), 0.1, torch.float32)
print(zlib.crc32(optimizer.gradient(network(torch.randn(256, 100)).square().sum()).numpy()))
"""


def test_the_process_that_compiles_computes_what_later_ones_do(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", HASH_OF_A_STEP]
    first, later = (subprocess.check_output(command, env=env) for _ in range(2))
    assert list(tmp_path.rglob("*.nbc"))
    assert int(first) == int(later)


@pytest.mark.parametrize("rows", [0, 1, 6, 13, 14])
@pytest.mark.parametrize(
    ("inputs", "outputs"), [(1, 1), (2, 64), (35, 65), (17, 16), (48, 30), (192, 131)]
)
def test_small_products_are_exact_on_whole_numbers(rows, inputs, outputs):
    noise = Noise(0)
    shapes = [(rows, inputs), (outputs, inputs), (rows, outputs), (outputs,)]
    x, weight, d_y, bias = (noise.gaussian(*shape).round().bfloat16() for shape in shapes)
    product = x.float() @ weight.float().T
    for plus, wanted in [(None, product), (bias, product + bias), (d_y, product + d_y)]:
        assert torch.equal(products.linear(x, weight, plus).float(), wanted)
    assert torch.equal(products.linear_backward(d_y, weight).float(), d_y.float() @ weight.float())
    products.weight_gradient(d_y, x, gradient := torch.full(weight.shape, torch.nan))
    assert torch.equal(gradient, d_y.float().T @ x.float())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_nan_stays_a_nan_and_in_its_row(dtype):
    x = torch.ones(3, 5)
    x[1, 0] = torch.nan
    with torch.no_grad():
        output = MLP(5, 2, 8, 2, "silu").to(dtype)(x)
    assert output.isnan().all(1).tolist() == output.isnan().any(1).tolist() == [False, True, False]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_inputs_of_the_wrong_size_are_refused(dtype):
    with pytest.raises((ValueError, RuntimeError), match="5"):
        MLP(5, 2, 8, 1, "silu").to(dtype)(torch.ones(3, 4))
