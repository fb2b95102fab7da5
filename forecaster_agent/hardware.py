"""What the machine can do, and how much of it PyTorch may use."""

import contextlib
from collections.abc import Iterator
from typing import Literal

import torch


def choose_device(device: torch.device | str) -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind = str(device).partition(":")[0]
    if kind not in ("cpu", "cuda"):
        raise ValueError(f'device must be "auto", "cpu" or "cuda", not {device!r}.')
    if kind == "cuda" and not torch.cuda.is_available():
        raise ValueError('PyTorch finds no CUDA device here: use device="cpu".')
    return torch.device(device)


def best_precision(device: torch.device) -> Literal["float32", "bfloat16"]:
    """bfloat16 only where it is native: emulated, it is the slower one."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bfloat16" if native else "float32"


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Limit each operation to `count` threads for a while, then hand back the user's setting."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make new tensors on `device` and from `seed`, leaving the user's generators as they were."""
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng([device] if on_gpu else []), device:
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
