"""A CUDA device that computes on the CPU, to find misplaced tensors without a GPU.

A tensor is on the device if its storage is marked, so views and parameters follow their data. As
on a GPU, an operation on both kinds of tensor raises, and so does `.numpy()`. It cannot find races
or missing kernels, and it does not check the backward pass.

It also logs what costs time on a GPU: each wait of the host, each copy, and each shape.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import checkpoint
from torch.utils._pytree import tree_leaves

CPU, CUDA = torch.device("cpu"), torch.device("cuda:0")
PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
MAY_MIX = ("copy_", "__set__", "_has_compatible_shallow_copy_type", "backward")
# These read a value on the host, or need one for the shape of their result.
WAITING = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__contains__"),
    *("equal", "allclose", "is_nonzero", "nonzero", "argwhere", "masked_select", "bincount"),
    *("unique", "unique_consecutive", "new_tensor"),
}


@dataclass
class Log:
    waits: list = field(default_factory=list)  # the name of each operation that waited
    uploads: list = field(default_factory=list)  # the bytes of each copy
    downloads: list = field(default_factory=list)
    shapes: list = field(default_factory=list)  # each operation's name, and its tensors' shapes
    threads: set = field(default_factory=set)  # that gave the device work

    def clear(self):
        for entries in vars(self).values():
            entries.clear()


log = Log()


def waits(name, arguments, keywords):
    if name in ("__getitem__", "__setitem__"):
        key = arguments[1] if isinstance(arguments[1], tuple) else arguments[1:2]
        indices = tensors(key)
        if any(isinstance(part, list) for part in key):
            return True
        if any(x.dtype == torch.bool or not x.ndim or not on_device(x) for x in indices):
            return True
        # A number is copied from the host, unless it fills a slice.
        sets_number = name == "__setitem__" and not tensors(arguments[2])
        return sets_number and (bool(indices) or not arguments[0][key].ndim)
    if name == "repeat_interleave":
        return isinstance(arguments[1], Tensor) and "output_size" not in keywords
    if name == "copy_":
        return on_device(arguments[0]) != on_device(arguments[1])
    return name in WAITING or (name == "where" and len(arguments) == 1)


def pinned(tensor):
    tensor.untyped_storage().pinned = True
    return tensor


def on_device(tensor):
    return getattr(tensor.untyped_storage(), "on_device", False)


def tensors(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, Tensor)]


def mark(tree):
    for tensor in tensors(tree):
        tensor.untyped_storage().on_device = True
    return tree


def is_cuda(device):
    return device is not None and torch.device(device).type == "cuda"


class PretendCuda(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords, name = dict(keywords or {}), getattr(function, "__name__", "")
        if name == "__get__":
            name = getattr(function.__self__, "__name__", "")
            if name in PROPERTIES and on_device(arguments[0]):
                return PROPERTIES[name]
        if name in ("to", "cpu", "cuda"):
            return self.move(name, *arguments, **keywords)
        if name == "pin_memory":
            return pinned(arguments[0].clone())
        if keywords.pop("pin_memory", False):
            return pinned(function(*arguments, **keywords))
        if name in ("device", "_parse_to"):
            return function(*arguments, **keywords)
        if (device := keywords.get("device")) is not None:
            made = function(*arguments, **keywords | {"device": CPU if is_cuda(device) else device})
            if is_cuda(device) and name in ("tensor", "as_tensor"):
                log.waits.append(name)
            return mark(made) if is_cuda(device) else made

        given = tensors((arguments, keywords))
        if not any(map(on_device, given)):
            return function(*arguments, **keywords)
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        # A CPU scalar may join any operation, and CPU indices may index a device's tensor.
        indexing = name in ("__getitem__", "__setitem__") and on_device(arguments[0])
        checked = tensors(arguments[2:]) if indexing else given
        if name not in MAY_MIX and any(x.ndim and not on_device(x) for x in checked):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if waits(name, arguments, keywords):
            log.waits.append(name)
        result = function(*arguments, **keywords)
        if tensors(result):
            log.threads.add(threading.current_thread())
            log.shapes.append((name, *(tuple(x.shape) for x in tensors(result))))
        return result if name == "copy_" else mark(result)

    def move(self, name, tensor, *arguments, copy=False, **keywords):
        if name != "to":
            arguments = (name,)
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*arguments, **keywords)
        wanted = on_device(tensor) if device is None else is_cuda(device)
        if arguments and isinstance(arguments[0], Tensor):
            wanted = on_device(arguments[0])
        copy, layout = copy or wanted != on_device(tensor), layout or torch.preserve_format
        moved = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout)
        if wanted != on_device(tensor):
            (log.uploads if wanted else log.downloads).append(moved.nbytes)
            is_pageable = wanted and not getattr(tensor.untyped_storage(), "pinned", False)
            if is_pageable or not non_blocking:
                log.waits.append("to")
        return mark(moved) if wanted else moved


def stub_driver(patch, capabilities=((8, 0),), built=("sm_80",)):
    """Make `torch.cuda` report a GPU for each of `capabilities`."""

    def synchronize(*_):
        log.waits.append("synchronize")

    stream = SimpleNamespace(synchronize=synchronize, is_capturing=lambda: False)
    stubs = {
        "is_available": True,
        "device_count": len(capabilities),
        "get_arch_list": list(built),
        "get_device_name": "a pretend GPU",
        "is_bf16_supported": True,
        "current_device": 0,
        "current_stream": stream,
        "is_current_stream_capturing": False,
        "set_device": None,
        "Event": SimpleNamespace(record=lambda: None, synchronize=synchronize),
    }
    for name, value in stubs.items():
        patch.setattr(torch.cuda, name, lambda *_, value=value, **__: value)
    patch.setattr(
        torch.cuda,
        "get_device_capability",
        lambda device=0: capabilities[getattr(device, "index", device) or 0],
    )
    patch.setattr(torch.cuda, "synchronize", synchronize)
    patch.setattr(torch.cuda, "device", lambda _: nullcontext())
    patch.setattr(torch.accelerator, "current_stream", lambda *_: stream)
    patch.setattr(torch.backends.cudnn, "allow_tf32", True)


@contextmanager
def pretend_cuda():
    autocast, run = torch.autocast.__init__, threading.Thread.run

    is_autocast = torch.is_autocast_enabled

    def run_on_device(thread):  # a mode holds for one thread only
        with PretendCuda():
            run(thread)

    def autocast_on_cpu(self, device_type, *arguments, **keywords):
        autocast(self, "cpu", *arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as thread:
        stub_driver(patch)
        patch.setattr("plantseg.nn.device_thread._thread", thread)  # its mode must end with this
        patch.setattr(torch.autocast, "__init__", autocast_on_cpu)
        patch.setattr(torch, "is_autocast_enabled", lambda *_: is_autocast("cpu"))
        patch.setattr(threading.Thread, "run", run_on_device)
        # Checkpointing recomputes in the backward pass, where every tensor reports the CPU.
        checks = checkpoint._allowed_determinism_checks_to_fns
        patch.setitem(checks, "default", lambda tensor: (tensor.shape, tensor.dtype))
        log.clear()
        with PretendCuda():
            yield log
