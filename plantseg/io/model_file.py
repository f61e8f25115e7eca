"""plantseg's model file: safetensors, with the task and settings in its header."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from plantseg.errors import UsageError
from plantseg.runtime.files import write_atomically

FORMAT = 1
MODEL_NAME = "model.safetensors"


@dataclass(frozen=True)
class ModelFile:
    task: str
    settings: dict[str, Any]
    weights: Mapping[str, Tensor]

    def write(self, path: Path, half: bool = False) -> None:
        """`half` halves the kernels and matrices. Batch-norm statistics would not survive it."""
        tensors = {
            name: (tensor.half() if half and tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.weights.items()
        }
        header = {"format": FORMAT, "task": self.task, "settings": self.settings}
        write_atomically(path, save(tensors, {"plantseg": json.dumps(header)}), durable=True)


def read_model_file(path: Path) -> ModelFile | None:
    """None if the file is not one of plantseg's."""
    try:
        with safe_open(path, framework="pt") as file:
            if "plantseg" not in (file.metadata() or {}):
                return None
            header = json.loads(file.metadata()["plantseg"])
            if header["format"] > FORMAT:
                raise UsageError(f"{path} was written by a newer plantseg; upgrade to use it")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return ModelFile(header["task"], header["settings"], weights)
    except (SafetensorError, ValueError, KeyError):
        return None
