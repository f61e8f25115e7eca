"""A network as ONNX, for any number of images with sides in multiples of 32."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from onnxscript import ir, optimizer
from torch import Tensor, nn
from torch.export import Dim

from plantseg.errors import PlantsegError, UsageError
from plantseg.io.onnx_model import sealed, session_of, with_weights

OPSET, MULTIPLE = 18, 32

INPUT = f"float32 (batch, 3, height, width): RGB from 0 to 255, sides in multiples of {MULTIPLE}"
# Traced so large that no map has a side of one, which torch would take for a constant.
TRACED = (2, 3, 29 * MULTIPLE, 43 * MULTIPLE)
PROBES = ((1, 3, 2 * MULTIPLE, 3 * MULTIPLE), (3, 3, 9 * MULTIPLE, 4 * MULTIPLE))


class _Graph(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.model(image).values())


def convert(model: nn.Module, facts: Mapping[str, Any]) -> tuple[bytes, list[str]]:
    """The file's bytes, and the names of its outputs."""
    graph = _Graph(model).eval().requires_grad_(False)
    probes = [
        torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 255 for shape in PROBES
    ]
    expected = [model(probe) for probe in probes]
    names, example = list(expected[0]), torch.empty(TRACED)
    sides = {0: Dim("batch"), 2: MULTIPLE * Dim("rows"), 3: MULTIPLE * Dim("columns")}
    try:
        weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
        proto = with_weights(weightless(graph, example, sides, names), weights)
        _verify(proto, probes, [output[names[0]] for output in expected])
    except Exception as error:  # each stage of the exporter raises its own
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        if isinstance(error.__cause__ or error, ImportError):
            advice = "run `pip install --upgrade onnx onnxscript`"
            raise UsageError(f"the ONNX exporter lacks a module ({cause}); {advice}") from error
        raise PlantsegError(f"this network cannot be exported for any size: {cause}") from error
    return sealed(proto, {"input": INPUT, **facts}), names


def weightless(
    graph: nn.Module, example: Tensor, sides: Mapping[int, Any], names: Sequence[str]
) -> onnx.ModelProto:
    """Each floating-point tensor of `graph.model` is an external initializer of the same name."""
    converted = exported(graph, example, sides, names, optimize=False)
    tensors = graph.get_submodule("model").state_dict()
    weights = {name: x for name, x in tensors.items() if x.is_floating_point()}
    # As inputs, the weights are safe from being folded into other constants.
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
    return proto


def exported(
    graph: nn.Module,
    example: Tensor,
    sides: Mapping[int, Any],
    names: Sequence[str],
    optimize: bool = True,
) -> ir.Model:
    """The module as ONNX, with its input's `sides` left free."""
    with warnings.catch_warnings(action="ignore"):
        # Left to the ONNX exporter, a size that cannot stay free would be fixed in silence.
        program = torch.export.export(
            graph,
            (example,),
            dynamic_shapes=(sides,),
            prefer_deferred_runtime_asserts_over_guards=True,
        )
        converted = torch.onnx.export(
            program,
            input_names=["image"],
            output_names=names,
            opset_version=OPSET,
            optimize=optimize,
            verbose=False,
        )
    assert converted
    return converted.model


def remove_notes(graph: onnx.GraphProto) -> None:
    """The exporter's notes hold this machine's paths."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")


def _verify(model: onnx.ModelProto, probes: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    """The exporter drops what it assumed about sizes, so only running at others can tell.

    The first output is compared: on noise, the order of later ones' queries may hang on a tie.
    """
    session = session_of(model)
    for probe, wanted in zip(probes, expected, strict=True):
        got = torch.from_numpy(session.run(None, {"image": probe.numpy()})[0])
        if got.shape != wanted.shape or not (got - wanted).norm() <= 0.01 * wanted.norm():
            raise ValueError(f"it disagrees with PyTorch at {probe.shape[3]}×{probe.shape[2]}")
