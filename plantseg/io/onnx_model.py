"""An ONNX file from `export`, which is a model file too.

Its weights keep their names, and its metadata has the model file's header. So plantseg reads those,
and never has to run a graph from someone's file.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from plantseg._version import __version__
from plantseg.runtime.files import digest

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CONTENT_HASH = "content_hash"  # of the file without this entry, so that any edit shows
WEIGHT = "weight"  # marks the initializers that are a model file's tensors


def with_weights(weightless: onnx.ModelProto, weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """A copy that has the `weights` in place of its external initializers. They may be 16-bit."""
    model = onnx.ModelProto()
    model.CopyFrom(weightless)
    graph, used = model.graph, {name for node in model.graph.node for name in node.input}
    constants = [x for x in weightless.graph.initializer if x.data_location != x.EXTERNAL]
    del graph.initializer[:], graph.node[:]
    graph.initializer.extend(constants)
    # A runtime warns of tensors that the graph does not use, but ONNX has a place for them.
    for_training = model.training_info.add().algorithm
    used -= {constant.name for constant in constants}
    for name, array in weights.items():
        is_cast = name in used and array.dtype == np.float16
        tensor = numpy_helper.from_array(array, f"{name}:16" if is_cast else name)
        tensor.doc_string = WEIGHT
        (graph if name in used else for_training).initializer.append(tensor)
        if is_cast:
            graph.node.append(helper.make_node("Cast", [tensor.name], [name], to=tensor.FLOAT))
    graph.node.extend(weightless.graph.node)
    return model


def weights_of(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    graphs = model.graph, *(info.algorithm for info in model.training_info)
    tensors = (x for graph in graphs for x in graph.initializer if x.doc_string == WEIGHT)
    # Their bytes alone are read, as a tensor could also name any other file.
    return {
        x.name.removesuffix(":16"): np.frombuffer(
            bytearray(x.raw_data), helper.tensor_dtype_to_np_dtype(x.data_type)
        ).reshape(x.dims)
        for x in tensors
    }


def sealed(model: onnx.ModelProto, facts: Mapping[str, Any]) -> bytes:
    """The file's bytes, with the `facts` as its metadata."""
    model.producer_name, model.producer_version = "plantseg", __version__
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in facts.items()}
    helper.set_model_props(model, texts)
    model.metadata_props.add(key=CONTENT_HASH, value=digest(model.SerializeToString()))
    return model.SerializeToString()


def read_export(path: Path) -> tuple[onnx.ModelProto, dict[str, str]] | None:
    """The file and its metadata, if it is just as plantseg wrote it."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
    except (DecodeError, FileNotFoundError):
        return None
    facts = {entry.key: entry.value for entry in model.metadata_props}
    recorded = facts.pop(CONTENT_HASH, None)
    helper.set_model_props(model, facts)
    return (model, facts) if recorded == digest(model.SerializeToString()) else None


def session_of(model: onnx.ModelProto) -> "InferenceSession":
    from onnxruntime import InferenceSession

    return InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
