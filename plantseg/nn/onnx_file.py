"""A network as ONNX, for any number of images with sides in multiples of 32."""

import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from google.protobuf.message import DecodeError
from onnxscript import ir
from torch import Tensor, nn
from torch.export import Dim

from plantseg._version import __version__
from plantseg.errors import PlantsegError, UsageError
from plantseg.runtime.files import digest

OPSET, MULTIPLE = 18, 32
CONTENT_HASH = "content_hash"  # of the file without this entry, so that any edit shows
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
        proto = ir.to_proto(exported(graph, example, sides, names))
        content = _labelled(proto, facts).SerializeToString()
        _verify(content, probes, [output[names[0]] for output in expected])
    except Exception as error:  # each stage of the exporter raises its own
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        if isinstance(error.__cause__ or error, ImportError):
            advice = "run `pip install --upgrade onnx onnxscript`"
            raise UsageError(f"the ONNX exporter lacks a module ({cause}); {advice}") from error
        raise PlantsegError(f"this network cannot be exported for any size: {cause}") from error
    return content, names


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


def _verify(content: bytes, probes: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    """The exporter drops what it assumed about sizes, so only running at others can tell.

    The first output is compared: on noise, the order of later ones' queries may hang on a tie.
    """
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    for probe, wanted in zip(probes, expected, strict=True):
        got = torch.from_numpy(session.run(None, {"image": probe.numpy()})[0])
        if got.shape != wanted.shape or not (got - wanted).norm() <= 0.01 * wanted.norm():
            raise ValueError(f"it disagrees with PyTorch at {probe.shape[3]}×{probe.shape[2]}")


def model_hash(path: Path) -> str | None:
    """Of the model that an ONNX file was exported from, if it is just as plantseg wrote it."""
    try:
        proto = onnx.load(path, "protobuf", load_external_data=False)
    except (DecodeError, FileNotFoundError):
        return None
    facts = {entry.key: entry.value for entry in proto.metadata_props}
    recorded = facts.pop(CONTENT_HASH, None)
    onnx.helper.set_model_props(proto, facts)
    return facts.get("model_hash") if recorded == digest(proto.SerializeToString()) else None


def _labelled(proto: onnx.ModelProto, facts: Mapping[str, Any]) -> onnx.ModelProto:
    remove_notes(proto.graph)
    proto.producer_name, proto.producer_version = "plantseg", __version__
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in facts.items()}
    onnx.helper.set_model_props(proto, {"input": INPUT, **texts})
    proto.metadata_props.add(key=CONTENT_HASH, value=digest(proto.SerializeToString()))
    return proto
