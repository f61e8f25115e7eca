"""A model's `outputs` as an ONNX graph that names its weights, but does not hold them."""

import torch
from torch import Tensor, nn
from torch.export import Dim

from plantseg.nn.model import Model
from plantseg.nn.onnx_file import MULTIPLE, PROBES, TRACED, weightless


class _Outputs(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.model.outputs(image).values())


def weightless_graph(model: Model) -> bytes:
    """The graph takes one RGB image (1, H, W, 3) uint8, of any size that the model takes.

    Each floating-point tensor of a model file is an external initializer with the same name.
    """
    module = _Outputs(model.eval()).eval().requires_grad_(False)
    names = list(model.outputs(torch.zeros(1, *PROBES[0][2:], 3, dtype=torch.uint8)))
    unit = 1 if model.pads_input else MULTIPLE
    sides = {1: unit * Dim("rows"), 2: unit * Dim("columns")}
    example = torch.zeros(1, *TRACED[2:], 3, dtype=torch.uint8)
    return weightless(module, example, sides, names).SerializeToString()
