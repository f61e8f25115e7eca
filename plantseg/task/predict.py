"""How a task prepares an image for its network, and makes a result of the output."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from plantseg.errors import UsageError
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.io.documents import parse_assignments
from plantseg.io.images.read import LoadedImage, Resolution, Size
from plantseg.settings import Settings
from plantseg.task.types import Arrays, R

Forward = Callable[[np.ndarray], Arrays]  # one image (H, W, 3) uint8 -> the network's outputs

SMALLEST_TILE = 256
Made = TypeVar("Made", covariant=True)  # the result type, where it is only returned


@dataclass(frozen=True)
class ModelSpec:
    """What is known of a model without loading its network."""

    task: str
    settings: Any  # the task's subclass of Settings
    trained_layers: Collection[str]  # a layer that no training image had is never predicted
    with_probabilities: bool = False  # whether `forward` must return what `probabilities` needs


@dataclass(frozen=True)
class PredictOptions:
    """All that changes a model's results, for `predict`, `eval`, validation and `load_model`."""

    tta: bool = False
    tile: int | None = None
    scale: Scale = field(default_factory=Scale)
    allow_coarse: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)  # thresholds, from `--set`
    # Only for a tile that a `MosaicAnalysis` will stitch: the mosaic's greenest spot, from the
    # tile's corner.
    anchor: tuple[int, int] | None = None
    enlarged: bool = False  # they were enlarged as they were read
    resolution: Resolution = Resolution.FINE  # theirs

    @classmethod
    def of(cls, arguments: Mapping[str, Any], batch: bool = False) -> Self:
        """From a command's arguments, which have the same names in each."""
        if (tile := arguments["tile"]) is not None and tile < SMALLEST_TILE:
            raise UsageError(f"--tile must be at least {SMALLEST_TILE}")
        scale = Scale.from_options(
            arguments["dpi"], arguments["mm_per_pixel"], arguments.get("marker")
        )
        if scale.column is not None and not batch:
            raise UsageError("only predict and count-leaves take a scale from a column")
        settings = dict(parse_assignments(arguments["settings"]))
        return cls(arguments["tta"], tile, scale, arguments["allow_coarse"], settings)

    def given(self) -> list[str]:
        """The options that are not at their defaults, as the command line spells them."""
        scale = "--mm-per-pixel" if self.scale.source == "mm-per-pixel" else "--dpi"
        values = self.tta, self.tile, self.scale.source, self.allow_coarse, self.settings
        return list(compress(("--tta", "--tile", scale, "--allow-coarse", "--set"), values))

    def describe(self) -> dict[str, Any]:
        """For a report's settings."""
        scale = {"scale_source": self.scale.source, "mm_per_pixel": self.scale.mm_per_pixel}
        scale |= {"scale_column": self.scale.column} if self.scale.column else {}
        plain = {name: getattr(self, name) for name in ("tta", "tile", "allow_coarse")}
        return plain | scale | dict(self.settings)

    def applied_to(self, spec: ModelSpec) -> ModelSpec:
        own: Settings = spec.settings
        if wrong := [key for key in self.settings if key not in own.PREDICTION]:
            choices = ", ".join(own.PREDICTION) or "none"
            raise UsageError(f"{wrong[0]!r} is no setting of prediction; this model has {choices}")
        return replace(spec, settings=own.checked(own.model_dump() | dict(self.settings)))


@dataclass(frozen=True)
class InputSpec:
    """How a model wants its images."""

    box: Size | None = None  # each is scaled to fit this as it is read
    mm_per_pixel: float | None = None  # each of known scale is resampled to this
    finest: float | None = None  # or, if given, to the nearest scale from here up to that
    tile: int | None = None  # the longest side that goes through the network whole
    trained_at: float | None = None  # the mm to a pixel of its training images, if recorded

    def resampling(self, scale: Scale, allow_coarse: bool) -> Resampling:
        """What brings an image of that scale to the model's."""
        return Resampling(self.mm_per_pixel, scale, allow_coarse, self.finest, self.trained_at)


class Processor(Protocol[Made]):
    """Everything around the network. It uses NumPy only, and is safe on any thread."""

    input: InputSpec

    def preprocess(self, image: LoadedImage) -> np.ndarray:
        """The network's input (H, W, 3) uint8. Inputs of one shape can share a batch."""

    def run(self, pixels: np.ndarray, forward: Forward) -> Arrays:
        """Call `forward` as often as tiling and test-time augmentation need, and merge."""

    def postprocess(self, arrays: Arrays, image: LoadedImage) -> Made:
        """The result at the image's full size."""

    def probabilities(self, image: LoadedImage, forward: Forward) -> np.ndarray:
        """Each class's probability (classes, H, W) at the image's full size."""


class Extender(Processor[R], Protocol[R]):
    """The processor of a model that predicts its task's optional layers."""

    def extend(self, result: R, image: LoadedImage, forward: Forward, layers: Collection[str]) -> R:
        """Return the result, which may be another model's or a person's, with those layers."""


@dataclass(frozen=True)
class Screening:
    """What a task needs of an image. The limits are on `Appearance.blur`."""

    blurred: float  # beyond it, an image is flagged
    out_of_focus: float  # beyond it, an image fails
    green: bool = False  # whether its plants are alive, so that they show if the colours are false
