"""A network's graph inside the task's own steps, so that the file returns labels."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnxscript.optimizer import remove_unused_nodes

from plantseg.io.onnx_model import sealed, session_of, with_weights
from plantseg.nn.onnx_numpy import new_tape
from plantseg.nn.onnx_trace import Tape, Traced, declared, rename_inputs
from plantseg.task.export import TileLabels
from plantseg.task.predict import ModelSpec
from plantseg.task.types import Arrays

INPUT = "uint8 (height, width, 3): RGB"
SIDE = 64  # of the example that is traced


def convert(
    graph: bytes, weights: Arrays, steps: TileLabels, spec: ModelSpec, facts: Mapping[str, Any]
) -> tuple[bytes, list[str]]:
    """The file's bytes, and the names of its outputs. The `graph` is from `weightless_graph`."""
    tape, network = new_tape(), onnx.load_from_string(graph)
    optional = helper.make_optional_type_proto(declared("zoom", float, []).type)
    inputs = [
        declared("image", np.uint8, ["height", "width", 3]),
        helper.make_value_info("zoom", optional),
    ]
    tile: Any = Traced(tape, "image", np.zeros((SIDE, SIDE, 3), np.uint8)), _or_one(tape, "zoom")
    outputs: Any = steps.run(spec, partial(_forward, network, weights), _zoomed, *tile)

    model = helper.make_model(
        tape.graph(inputs, outputs),
        opset_imports=network.opset_import,
        ir_version=network.ir_version,
    )
    model.graph.initializer.extend(network.graph.initializer)
    model.graph.value_info.extend(network.graph.value_info)
    remove_unused_nodes(model)
    return sealed(with_weights(model, weights), {"input": INPUT, **facts}), list(outputs)


def _forward(network: onnx.ModelProto, weights: Arrays, pixels: Any) -> dict[str, Any]:
    tape, names = pixels.tape, [output.name for output in network.graph.output]
    nodes = deepcopy(network.graph).node
    rename_inputs(nodes, {"image": pixels[None].name})
    tape.nodes.extend(nodes)
    shapes = session_of(with_weights(network, weights)).run(names, {"image": pixels.example[None]})
    # A loop is traced on its first step, so the examples must hold instances, whatever the model.
    examples = (np.random.default_rng(0).normal(0, 50, x.shape).astype(x.dtype) for x in shapes)
    return {name: Traced(tape, name, x)[0] for name, x in zip(names, examples, strict=True)}


def _zoomed(pixels: Any, zoom: Any) -> Any:
    """As `predict` has OpenCV do it: by averaging to halve, and by a cubic to enlarge."""
    tape, sides = pixels.tape, pixels.shape[:2]
    size = [Traced(tape, tape.Round(side * zoom), SIDE).clip(1) for side in sides]
    planes = pixels.astype(np.float32).transpose(2, 0, 1)[None]
    # At least one of the two steps leaves the size as it is.
    planes = tape.Resize(planes, "", "", [1, 3, *map(np.minimum, size, sides)], mode="linear")
    planes = tape.Resize(planes, "", "", [1, 3, *size], mode="cubic")
    resized = Traced(tape, planes, np.zeros((1, 3, SIDE, SIDE), np.float32))
    return (resized[0] + 0.5).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)


def _or_one(tape: Tape, optional: str) -> Traced:
    """The value of an input that may be left out."""

    def branch(operator: str, *inputs: Any) -> onnx.GraphProto:
        tape.open_scope()
        value = Traced(tape, tape.record(operator, *inputs), 1.0)
        return tape.graph([], {next(tape.names): value})

    given, absent = branch("OptionalGetElement", optional), branch("Identity", 1.0)
    chosen = tape.If(tape.OptionalHasElement(optional), then_branch=given, else_branch=absent)
    return Traced(tape, chosen, 1.0)
