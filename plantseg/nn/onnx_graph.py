"""A model's `outputs` as an ONNX graph that names its weights, but does not hold them."""

import onnx
import torch
from onnxscript import ir, optimizer
from torch import Tensor, nn
from torch.export import Dim

from plantseg.nn.model import Model
from plantseg.nn.onnx_file import MULTIPLE, PROBES, TRACED, exported, remove_notes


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
    converted = exported(module, example, sides, names, optimize=False)

    # As inputs, the weights are safe from being folded into other constants.
    weights = {name: x for name, x in model.state_dict().items() if x.is_floating_point()}
    for name in weights:
        if (value := converted.graph.initializers.pop(f"model.{name}", None)) is not None:
            value.name, value.const_value = name, None
            converted.graph.inputs.append(value)
    proto = ir.to_proto(optimizer.optimize(converted))
    del proto.graph.input[1:]
    for name, tensor in weights.items():
        proto.graph.initializer.add(
            name=name,
            dims=tensor.shape,
            data_type=onnx.TensorProto.FLOAT,
            data_location=onnx.TensorProto.EXTERNAL,
        ).external_data.add(key="location", value="absent")
    remove_notes(proto.graph)
    return proto.SerializeToString()
