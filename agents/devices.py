"""Training on a GPU.

A learner is built on the CPU and then moved, and ours draw every random number on the CPU. So a seed gives the same
first weights and the same draws on any device, and a checkpoint needs no device's generator.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from v2xlab.agents.base import Learner
from v2xlab.agents.learners.replay import Replay
from v2xlab.bridge.errors import ConfigError


def require(device: str) -> None:
    """Raise `ConfigError` unless torch can train on `device` here."""
    kind, _, index = device.partition(":")
    backend = torch.get_device_module(kind)
    count = backend.device_count() if backend.is_available() else 0
    if int(index or 0) < count:
        return
    if count:
        remedy = f"torch finds only {count}, numbered from 0. Choose one of those"
    elif torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        remedy = "torch finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
    else:
        remedy = f"torch {torch.__version__} was built without CUDA. Install a build that has it, from pytorch.org"
    raise ConfigError(f"device={device} is not possible here: {remedy}, or give --device cpu.")


def move(learner: Learner, device: str) -> Learner:
    """Put a learner's modules, tensors and replays on `device`, also those inside lists and dicts."""

    def moved(value: Any) -> Any:
        if isinstance(value, Tensor) and value.requires_grad:  # an optimiser may hold it
            value.data = value.data.to(device)
        elif isinstance(value, Tensor | nn.Module | Replay):
            return value.to(device)
        elif type(value) in (list, tuple):
            return type(value)(map(moved, value))
        elif type(value) is dict:
            return {key: moved(item) for key, item in value.items()}
        return value

    if device != "cpu":
        require(device)
        vars(learner).update(moved(vars(learner)), device=device)
    return learner


@contextmanager
def seeded(device: str, seed: int) -> Iterator[None]:
    """For learners that draw on a GPU: seed its generator, and give the caller's back afterwards."""
    if device == "cpu":
        yield
        return
    backend, place = torch.get_device_module(device), torch.device(device)
    with torch.random.fork_rng([place], device_type=place.type), backend.device(place):
        backend.manual_seed(seed)
        yield
