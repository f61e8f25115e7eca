"""What a task computes around its network, in a file from `export --labels`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantseg.task.predict import Forward, ModelSpec
from plantseg.task.types import Arrays

Zoom = Callable[[np.ndarray, float], np.ndarray]  # resizes pixels (H, W, 3) by a factor


@dataclass(frozen=True)
class TileLabels:
    """`run` is traced, and so keeps to the rules in `nn/onnx_trace.py`."""

    # Its last arguments are one tile (H, W, 3) and its zoom, and it returns the file's outputs.
    run: Callable[[ModelSpec, Forward, Zoom, np.ndarray, float], Arrays]
    describe: Callable[[ModelSpec], dict[str, Any]]  # the file's metadata
    serves: Callable[[ModelSpec], bool]
    needs: str  # what `serves` asks of a model, for the error
