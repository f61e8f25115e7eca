"""A result in run-length encoding, which is about a hundredth of its maps to store and to read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantseg.field.result import LAYER_FIELDS, PanopticResult
from plantseg.instances.runs import RunLengths
from plantseg.task.types import Arrays

SIZE, LENGTHS = "size", "run_lengths"


@dataclass(frozen=True)
class EncodedResult:
    runs: RunLengths
    # Its maps are (1, N), a pixel for each run, so whatever works pixel by pixel works on it too.
    values: PanopticResult

    @classmethod
    def of(cls, result: PanopticResult) -> Self:
        runs = RunLengths.of(*result.layers.values())
        values = {name: x.ravel()[None, runs.starts] for name, x in result.layers.items()}
        return cls(runs, with_layers(result, values))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """They may also hold whole maps."""
        values = PanopticResult.from_arrays(arrays)
        if LENGTHS not in arrays:
            return cls.of(values)
        (height, width), lengths = arrays[SIZE].tolist(), arrays[LENGTHS].astype(np.int64)
        return cls(RunLengths((height, width), lengths.cumsum() - lengths), values)

    def to_arrays(self) -> Arrays:
        """Whole numbers get the smallest type that holds them."""
        whole = self.values.layers | {LENGTHS: self.runs.lengths, SIZE: np.array(self.runs.size)}
        small = {name: x.astype(np.min_scalar_type(x.max())) for name, x in whole.items()}
        return self.values.to_arrays() | small

    def pick(self, rows: np.ndarray, columns: np.ndarray) -> "EncodedResult":
        runs, source = self.runs.pick(rows, columns)
        values = {name: x.take(source, 1) for name, x in self.values.layers.items()}
        return EncodedResult(runs, with_layers(self.values, values))

    def decode(self) -> PanopticResult:
        maps = {name: self.runs.decode(x[0]) for name, x in self.values.layers.items()}
        return with_layers(self.values, maps)


def with_layers(result: PanopticResult, layers: Arrays) -> PanopticResult:
    return replace(result, **{LAYER_FIELDS[name]: x for name, x in layers.items()})  # type: ignore[arg-type]
