"""The field network's targets for a whole batch, padded so that its loss needs no loop."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from plantseg.field.nn.anchored.targets import FieldExample, Instances


class InstanceBatch(NamedTuple):
    """The arrays of `Instances`, each with B in front. Padding has the weight 0."""

    labelled: Any  # (B,) bool: whether the image has labels at this level
    classes: Any
    centres: Any
    radii: Any
    weights: Any
    points: Any
    owners: Any
    point_weights: Any
    unlabelled: Any
    heatmap: Any

    @classmethod
    def of(cls, images: Sequence[Instances | None]) -> Self | None:
        """None if no image is labelled. An unlabelled one borrows another's arrays."""
        if (filler := next(filter(None, images), None)) is None:
            return None
        arrays = (
            _stack(
                [getattr(image or filler, name) for image in images],
                "edge" if name == "unlabelled" else "constant",
            )
            for name in cls._fields[1:]
        )
        return cls(np.array([image is not None for image in images]), *arrays)


class FieldBatch(NamedTuple):
    """The targets of B `FieldExample`s, as NumPy arrays or as tensors."""

    pixels: Any
    values: Any
    areas: Any
    plants: InstanceBatch | None
    leaves: InstanceBatch | None

    @classmethod
    def of(cls, examples: Sequence[FieldExample]) -> Self:
        return cls(
            np.stack([example.pixels for example in examples]),
            np.stack([example.values for example in examples]),
            np.stack([example.areas for example in examples]),
            InstanceBatch.of([example.plants for example in examples]),
            InstanceBatch.of([example.leaves for example in examples]),
        )

    def map(self, convert: Callable[[Any], Any]) -> Self:
        """Convert every array, as for another device."""
        plants, leaves = (level and InstanceBatch(*map(convert, level)) for level in self[3:])
        pixels, values, areas = map(convert, self[:3])
        return type(self)(pixels, values, areas, plants, leaves)


def _stack(arrays: Sequence[np.ndarray], mode: Literal["constant", "edge"]) -> np.ndarray:
    """Pad each axis at its end to the longest, and to at least 1."""
    shape = tuple(max(1, *sides) for sides in zip(*(x.shape for x in arrays), strict=True))
    return np.stack(
        [
            x
            if x.shape == shape
            else np.pad(x, [(0, n) for n in np.subtract(shape, x.shape)], mode)
            for x in arrays
        ]
    )
