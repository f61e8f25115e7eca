"""A model file: safetensors, or ONNX from `export`, with the task and settings in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from plantseg.errors import UsageError

FORMAT = 3  # added `training`, and settings that an earlier release would refuse
MODEL_NAME = "model.safetensors"
TRAINED_LAYERS = "taught"  # a tensor with a flag for each layer that the task predicts
HEADER = "plantseg"  # its key in the metadata
ONNX_SUFFIX = ".onnx"
EXPORT_EXTRA = "Run `pip install 'plantseg[export]'` (in a clone, `'.[export]'`)."


@dataclass(frozen=True)
class ModelHeader:
    task: str
    settings: dict[str, Any]
    trained_layers: list[bool] | None  # None if the model has them all
    training: dict[str, Any]  # the datasets and steps that made it, where they are recorded


def header_metadata(
    task: str, settings: Mapping[str, Any], training: Mapping[str, Any]
) -> dict[str, str]:
    header = {"format": FORMAT, "task": task, "settings": settings, "training": training}
    return {HEADER: json.dumps(header)}


def read_model_header(path: Path) -> ModelHeader | None:
    """Return None if the file is not one of plantseg's."""
    try:
        if path.suffix.lower() == ONNX_SUFFIX:
            metadata, tensors = _read_export(path)
            return _header(path, metadata, tensors.get(TRAINED_LAYERS))
        with safe_open(path, framework="numpy") as file:
            partial = TRAINED_LAYERS in file.keys()  # noqa: SIM118
            flags = file.get_tensor(TRAINED_LAYERS) if partial else None
            return _header(path, file.metadata() or {}, flags)
    except (SafetensorError, ValueError, KeyError, TypeError, RecursionError):
        return None


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """Of a file that has a header."""
    return _read_export(path)[1] if path.suffix.lower() == ONNX_SUFFIX else load_file(path)


def _header(path: Path, metadata: Mapping[str, str], flags: np.ndarray | None) -> ModelHeader:
    header = json.loads(metadata[HEADER])
    if header["format"] > FORMAT:
        raise UsageError(f"{path} was written by a newer plantseg; upgrade to use it")
    trained = None if flags is None else flags.tolist()
    return ModelHeader(header["task"], header["settings"], trained, header.get("training", {}))


def _read_export(path: Path) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    try:
        from plantseg.io import onnx_model
    except ImportError as error:
        raise UsageError(f"reading {path} needs an extra ({error}).\n{EXPORT_EXTRA}") from error
    if not (found := onnx_model.read_export(path)):
        raise UsageError(
            f"{path} is not as `plantseg export` wrote it, and plantseg runs no other ONNX file"
        )
    model, metadata = found
    if HEADER not in metadata:
        raise UsageError(f"{path} is from an earlier plantseg, and lacks settings; export it again")
    return metadata, onnx_model.weights_of(model)
