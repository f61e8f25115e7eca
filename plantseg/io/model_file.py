"""The header of a model file, which is safetensors with the task and settings in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from plantseg.errors import UsageError

FORMAT = 3  # added `training`, and settings that an earlier release would refuse
MODEL_NAME = "model.safetensors"
TRAINED_LAYERS = "taught"  # a tensor with a flag for each layer that the task predicts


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
    return {"plantseg": json.dumps(header)}


def read_model_header(path: Path) -> ModelHeader | None:
    """Return None if the file is not one of plantseg's."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["plantseg"])
            if header["format"] > FORMAT:
                raise UsageError(f"{path} was written by a newer plantseg; upgrade to use it")
            partial = TRAINED_LAYERS in file.keys()  # noqa: SIM118
            flags = file.get_tensor(TRAINED_LAYERS).tolist() if partial else None
            return ModelHeader(
                header["task"], header["settings"], flags, header.get("training", {})
            )
    except (SafetensorError, ValueError, KeyError, TypeError, RecursionError):
        return None
