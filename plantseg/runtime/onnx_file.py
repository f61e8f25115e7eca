"""A network as ONNX, for any number of images with sides in multiples of 32."""

import json
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import onnx
import onnxscript  # noqa: F401  # torch would miss it only after the slow part
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn
from torch.export import Dim

from plantseg import __version__
from plantseg.errors import PlantsegError

OPSET, MULTIPLE = 18, 32
INPUT = f"float32 (batch, 3, height, width): RGB from 0 to 255, sides in multiples of {MULTIPLE}"
Logits = Callable[[Tensor], dict[str, Tensor]]


class _Graph(nn.Module):
    def __init__(self, owner: nn.Module, logits: Logits) -> None:
        super().__init__()
        self.owner, self.logits = owner, logits

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.logits(image).values())


def convert(owner: nn.Module, logits: Logits, facts: Mapping[str, Any]) -> tuple[bytes, list[str]]:
    """The file's bytes, and the names of its outputs. `logits` is a method of `owner`."""
    graph = _Graph(owner, logits).eval().requires_grad_(False)
    example = torch.zeros(2, 3, 5 * MULTIPLE, 7 * MULTIPLE)
    names = list(logits(example))
    sides = {0: Dim("batch"), 2: MULTIPLE * Dim("rows"), 3: MULTIPLE * Dim("columns")}
    try:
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
                verbose=False,
            )
    except Exception as error:  # each stage of the exporter raises its own
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise PlantsegError(f"this network cannot be exported for any size: {cause}") from error
    assert converted
    return _labelled(converted.model_proto, facts).SerializeToString(), names


def model_hash(path: Path) -> str | None:
    """Of the model that an ONNX file was exported from, if plantseg wrote it."""
    try:
        properties = onnx.load(path, "protobuf", load_external_data=False).metadata_props
    except DecodeError:
        return None
    return next((entry.value for entry in properties if entry.key == "model_hash"), None)


def _labelled(proto: onnx.ModelProto, facts: Mapping[str, Any]) -> onnx.ModelProto:
    """With the facts, and without the exporter's notes, which hold this machine's paths."""
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    proto.producer_name, proto.producer_version = "plantseg", __version__
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in facts.items()}
    onnx.helper.set_model_props(proto, {"input": INPUT, **texts})
    return proto
