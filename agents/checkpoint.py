"""A learner as named tensors on the CPU, ready for safetensors, and back on any device. Nothing is pickled."""

import json
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from v2xlab.agents.base import Batch, Learner
from v2xlab.bridge.errors import ConfigError

_OUTLINE = "outline"
_CONTAINERS = {"list": list, "tuple": tuple}


def policy_state(learner: Learner) -> dict[str, Tensor]:
    """The learner's torch modules, which are all that acting needs."""
    return {key: tensor.detach().to("cpu", copy=True) for key, tensor in _modules(learner).state_dict().items()}


def restore_policy(learner: Learner, state: Mapping[str, Tensor]) -> None:
    modules = _modules(learner)
    saved = {key: tuple(tensor.shape) for key, tensor in state.items()}
    needed = {key: tuple(tensor.shape) for key, tensor in modules.state_dict().items()}
    for key in sorted(saved.keys() | needed.keys()):
        if saved.get(key) != needed.get(key):
            raise ConfigError(
                f"The checkpoint does not fit these settings: its {key} is {saved.get(key, 'absent')}, but they need "
                f"{needed.get(key, 'none')}. Use the task and agent settings that it was trained with."
            )
    modules.load_state_dict(state)


def whole_state(learner: Learner) -> dict[str, Tensor]:
    """Every attribute that training can change. An outline in JSON holds the structure and the plain values."""
    tensors: dict[str, Tensor] = {}
    storages: set[int] = set()

    def keep(tensor: Tensor) -> str:
        tensor = tensor.detach().cpu().contiguous()
        if tensor.untyped_storage().data_ptr() in storages:  # safetensors refuses tensors that share memory
            tensor = tensor.clone()
        storages.add(tensor.untyped_storage().data_ptr())
        tensors[key := str(len(tensors))] = tensor
        return key

    def outline(value: Any, name: str) -> list[Any]:
        if isinstance(value, Tensor):
            return ["tensor", keep(value)]
        if isinstance(value, np.ndarray | np.generic):
            return ["array" if isinstance(value, np.ndarray) else "scalar", keep(torch.from_numpy(np.array(value)))]
        if value is None or isinstance(value, int | float | str):
            return ["plain", value]
        if isinstance(value, torch.Generator):
            return ["torch generator", keep(value.get_state())]
        if isinstance(value, np.random.Generator):
            return ["numpy generator", value.bit_generator.state]
        if hasattr(value, "state_dict"):
            return ["stateful", outline(value.state_dict(), name)]
        if isinstance(value, Mapping):
            return ["dict", [[outline(key, name), outline(item, name)] for key, item in value.items()]]
        if isinstance(value, Batch):
            return ["batch", [outline(item, name) for item in value]]
        if isinstance(value, deque):
            return ["deque", [outline(item, name) for item in value], value.maxlen]
        if type(value) in (list, tuple):
            return [type(value).__name__, [outline(item, name) for item in value]]
        if callable(value):
            return ["code"]
        raise ConfigError(
            f"{type(learner).__name__}.{name} holds a {type(value).__name__}, which a checkpoint cannot store; give "
            "that class state_dict() and load_state_dict(), or keep its contents as tensors, arrays or numbers."
        )

    text = json.dumps({name: outline(value, name) for name, value in _attributes(learner).items()})
    return tensors | {_OUTLINE: torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}


def restore_whole(learner: Learner, state: Mapping[str, Tensor]) -> None:
    """Put `whole_state` into a fresh learner with the same settings."""

    def rebuilt(outline: list[Any], fresh: Any, device: str) -> Any:
        """Objects that others may point to are refilled in place; plain data is made anew."""
        match outline:
            case ["plain", value]:
                return value
            case ["tensor", key] if isinstance(fresh, Tensor) and fresh.shape == state[key].shape:
                fresh.detach().copy_(state[key])
            case ["tensor", key]:
                return state[key].to(device, copy=True)
            case ["array", key]:
                return state[key].numpy().copy()
            case ["scalar", key]:
                return state[key].numpy()[()]
            case ["torch generator", key]:
                fresh.set_state(state[key].clone())
            case ["numpy generator", saved]:
                fresh.bit_generator.state = saved
            case ["stateful", saved]:
                fresh.load_state_dict(rebuilt(saved, None, "cpu"))  # it knows where each tensor belongs
            case ["dict", items]:
                old = fresh if isinstance(fresh, Mapping) else {}
                return {
                    (key := rebuilt(name, None, device)): rebuilt(item, old.get(key), device) for name, item in items
                }
            case [kind, items, *limit]:
                before = list(fresh) if isinstance(fresh, list | tuple | deque) else []
                before += [None] * (len(items) - len(before))
                values = [rebuilt(item, was, device) for item, was in zip(items, before, strict=False)]
                if kind == "deque":
                    return deque(values, *limit)
                return Batch(*values) if kind == "batch" else _CONTAINERS[kind](values)
        return fresh

    try:
        for name, outline in json.loads(state[_OUTLINE].numpy().tobytes()).items():
            setattr(learner, name, rebuilt(outline, getattr(learner, name, None), learner.device))
    except (AttributeError, KeyError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise ConfigError(f"The checkpoint does not fit this learner ({cause}). Train afresh.") from error


def _attributes(learner: Learner) -> dict[str, Any]:
    return {name: value for name, value in vars(learner).items() if name not in ("spec", "settings", "seed", "device")}


def _modules(learner: Learner) -> nn.Module:
    """The modules among the learner's attributes, also those inside lists and dicts."""

    def gathered(value: Any) -> nn.Module | None:
        if isinstance(value, nn.Module):
            return value
        if not isinstance(value, Mapping | list | tuple):
            return None
        found = nn.Module()
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            if (module := gathered(item)) is not None:
                found._modules[str(key)] = module  # `add_module` would refuse names such as "training"
        return found

    return gathered(_attributes(learner)) or nn.Module()
