"""For bf16 on a CPU: each convolution with its norm, residual sum and activation as one call.

In bf16 the arithmetic is so quick that passes over the feature maps take as long. The kernels are
those that `torch.compile` would choose, without its compiler or its minute of waiting.
"""

import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx, nn

from plantseg.nn.folding import with_norm

ACTIVATIONS = {
    **dict.fromkeys([nn.ReLU, F.relu, "relu_"], "relu"),
    nn.Hardswish: "hardswish",
}
LAYERS = nn.Conv2d | nn.BatchNorm2d | nn.ReLU | nn.Identity


class FusedConv(nn.Module):
    def __init__(self, conv: nn.Conv2d, activation: str | None) -> None:
        super().__init__()
        self._geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        # Weights packed ahead gain little, and for maps of another size are repacked slowly.
        self._weight = conv.weight.detach().to(torch.bfloat16, memory_format=torch.channels_last)
        self._bias = None if conv.bias is None else conv.bias.detach().bfloat16()
        self._activation = activation

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        convolve = torch.ops.mkldnn._convolution_pointwise
        weights = self._weight, self._bias, *self._geometry
        if residual is None:
            return convolve(x.bfloat16(), *weights, self._activation or "none", [], "")
        return convolve.binary(
            x.bfloat16(), residual.bfloat16(), *weights, "add", None, self._activation, [], ""
        )


def has_bf16_kernels() -> bool:
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def fuse_convolutions(module: nn.Module) -> None:
    """Change the parts of a module that are plain sequences of layers, or are marked `traceable`.

    A traceable module has no control flow, leaves autocast alone, and adds only maps of one shape.
    """
    if not _is_traceable(module):
        for child in module.children():
            fuse_convolutions(child)
        return
    traced = fx.symbolic_trace(module)
    for node in list(traced.graph.nodes):
        if _kind(traced, node) is nn.Conv2d:
            _fuse(traced, node)
    traced.recompile()
    module.forward = traced.forward


def _is_traceable(module: nn.Module) -> bool:
    is_plain = type(module) is nn.Sequential and all(
        isinstance(x, LAYERS) or _is_traceable(x) for x in module
    )
    return is_plain or getattr(module, "traceable", False)


def _fuse(traced: fx.GraphModule, first: fx.Node) -> None:
    """Replace a convolution, and as many of the steps after it as one kernel can do."""
    conv: Any = traced.get_submodule(str(first.target))
    if conv.padding_mode != "zeros" or isinstance(conv.padding, str):
        return
    chain, inputs, activation = [first], [*first.args], None
    while len(chain[-1].users) == 1 and not activation:
        (step,) = chain[-1].users
        kind, has_residual = _kind(traced, step), len(inputs) > 1
        if kind is nn.BatchNorm2d and not has_residual:
            conv = with_norm(conv, traced.get_submodule(str(step.target)))
        elif kind in (operator.add, "add_") and not has_residual and step.args[0] is chain[-1]:
            inputs.append(step.args[1])
        elif kind in ACTIVATIONS and (ACTIVATIONS[kind] == "relu" or not has_residual):
            activation = ACTIVATIONS[kind]
        elif kind is not nn.Identity:
            break
        chain.append(step)
    traced.add_submodule(name := f"fused_{first.name}", FusedConv(conv, activation))
    with traced.graph.inserting_after(chain[-1]):
        chain[-1].replace_all_uses_with(traced.graph.call_module(name, tuple(inputs)))
    for node in reversed(chain):
        traced.graph.erase_node(node)


def _kind(traced: fx.GraphModule, node: fx.Node) -> object:
    """The class of a layer, a function, or the name of a method."""
    return type(traced.get_submodule(str(node.target))) if node.op == "call_module" else node.target
