"""Reading tensors from other programs' files, without running anything that they hold."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy._core import multiarray, numeric
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from plantseg.errors import UsageError

# All that a dict of NumPy arrays needs, under the names that NumPy 1 and 2 have pickled it by.
ALLOWED = {
    ("collections", "OrderedDict"): OrderedDict,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
    **{
        (f"numpy.{core}.{module.__name__.rpartition('.')[2]}", name): getattr(module, name)
        for core in ("core", "_core")
        for module, name in (
            (multiarray, "_reconstruct"),
            (multiarray, "scalar"),
            (numeric, "_frombuffer"),
        )
    },
}


class ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return ALLOWED[module, name]


def read_tensors(path: Path) -> dict[str, Tensor] | None:
    """A model's tensors from a `.pth`, `.pkl` or safetensors file; None if it is none of those."""
    try:
        return load_file(path)
    except SafetensorError:
        pass
    try:
        with path.open("rb") as file:
            if path.suffix == ".pkl":
                content = ArraysOnly(file, encoding="latin1").load()
            elif zipfile.is_zipfile(path) or path.suffix in (".pth", ".pt", ".bin"):
                with torch.serialization.safe_globals(_numpy_scalars()):
                    content = torch.load(file, map_location="cpu", weights_only=True)
            else:
                return None
    except Exception as error:  # a damaged pickle can fail in any way at all
        reason = (
            str(error) if path.suffix == ".pkl" else "it is damaged, or holds more than tensors"
        )
        raise UsageError(f"will not load {path}: {reason}") from error
    # A training checkpoint has the optimiser's state beside the model's.
    tensors = content.get("model", content) if isinstance(content, dict) else None
    if not isinstance(tensors, dict):
        return None
    arrays = (np.ndarray, Tensor)
    return {str(k): torch.as_tensor(v) for k, v in tensors.items() if isinstance(v, arrays)}


def _numpy_scalars() -> list[Any]:
    """A learning-rate scheduler's state may hold these."""
    names = [(multiarray.scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    return [*names, np.dtype, np.dtypes.Float64DType, np.dtypes.Float32DType, np.dtypes.Int64DType]
