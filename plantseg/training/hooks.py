"""The types of the functions that a caller of `train` may add to a run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plantseg.io.tables.write import Row
from plantseg.nn.model import Model

# An augmented image (H, W, 3) uint8, its labels and a generator -> the image, or image and labels.
Transform = Callable[[np.ndarray, Any, np.random.Generator], Any]
# Called with each epoch's row of the history, once the epoch is saved. True ends the run.
Callback = Callable[[Row, Model], bool | None]
