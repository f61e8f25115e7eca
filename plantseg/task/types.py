"""The types that all of a task's parts use."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from plantseg.io.tables.write import Row

R = TypeVar("R")
Arrays = Mapping[str, np.ndarray]
Metrics = dict[str, float | None]
Tables = dict[str, list[Row]]  # by table name; "images" has one row
