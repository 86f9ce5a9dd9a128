"""A torch device that computes on the CPU, and is as strict as a GPU about where tensors are.

It is registered with torch for good, so it needs a process of its own.
"""

import contextlib

import torch
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

NAME = "pretend"
aten = torch.ops.aten
_LIBRARY = torch.library.Library("aten", "IMPL")
_MAKERS = (aten.empty.memory_format, aten.empty_strided.default, aten.arange.start, aten.arange.default)


class Backend(_DummyBackendModule):
    """What `torch.cuda` is for a GPU."""

    seed = "the caller's"

    def device(self, _):
        return contextlib.nullcontext()

    def manual_seed(self, seed):
        self.seed = seed

    def get_rng_state(self, _):
        return self.seed

    def set_rng_state(self, state, _):
        self.seed = state

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


class Placed(torch.Tensor):
    """Like any tensor off the CPU, it has no `numpy()`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        with torch.inference_mode(False):
            layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset(), "dtype": inner.dtype}
            placed = torch.Tensor._make_wrapper_subclass(cls, inner.shape, device=f"{NAME}:0", **layout)
        placed.inner = inner
        return placed

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


def each(function, value):
    return type(value)([each(function, item) for item in value]) if isinstance(value, list | tuple) else function(value)


def dispatch(operation, args, kwargs):
    leaves = []
    each(leaves.append, (*args, *kwargs.values()))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    devices = [leaf.type for leaf in leaves if isinstance(leaf, torch.device)]
    placed = [tensor for tensor in tensors if isinstance(tensor, Placed)]
    if len(placed) < len(tensors) and placed and operation is not aten.copy_.default:
        # A GPU would let numbers and indices pass, which we have no need of.
        raise RuntimeError(f"{operation} mixes devices")
    stays = devices[0] == NAME if devices else True
    if stays and torch.Tag.nondeterministic_seeded in operation.tags:
        raise RuntimeError(f"{operation} draws from the device's generator")

    def on_cpu(leaf):
        return (
            leaf.inner if isinstance(leaf, Placed) else torch.device("cpu") if isinstance(leaf, torch.device) else leaf
        )

    def back(leaf):
        if not isinstance(leaf, torch.Tensor):
            return leaf
        if operation._schema.is_mutable:
            return next((tensor for tensor in tensors if on_cpu(tensor) is leaf), None) if stays else leaf
        return Placed(leaf) if stays else leaf

    result = operation(*each(on_cpu, args), **{key: on_cpu(value) for key, value in kwargs.items()})
    if devices and tensors and result is on_cpu(tensors[0]) and stays != bool(placed):
        result = result.clone()  # a move never shares memory
    return each(back, result)


def register():
    _setup_privateuseone_for_python_backend(NAME, backend := Backend())
    torch.__future__.set_swap_module_params_on_conversion(True)  # parameters keep their identity, as on a GPU
    for operation in _MAKERS:
        _LIBRARY.impl(operation, lambda *args, _op=operation, **kwargs: dispatch(_op, args, kwargs), "PrivateUse1")
    return backend
