"""A plant and leaf network with its framing, its loss, and the way to a scene."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.imaging.resampling import resized_labels
from plantseg.imaging.tiling import Grid
from plantseg.io.images import LoadedImage, Size
from plantseg.nn.device import to_device
from plantseg.nn.folding import fold_batch_norm
from plantseg.nn.model import Model
from plantseg.panoptic.augment import augment
from plantseg.panoptic.labels import LEAVES, PLANTS, SEMANTICS
from plantseg.panoptic.nn import export as exported
from plantseg.panoptic.nn.loss.criterion import Criterion
from plantseg.panoptic.nn.loss.targets import Example, TargetCounts, make_example
from plantseg.panoptic.nn.network.build import build_network, normalisation
from plantseg.panoptic.nn.network.outputs import NetworkOutput
from plantseg.panoptic.nn.parameter_groups import parameter_groups
from plantseg.panoptic.nn.postprocess import QueryPostProcessor
from plantseg.panoptic.nn.weights.published import load_checkpoint, load_published, read_checkpoint
from plantseg.panoptic.reconciling import reconcile
from plantseg.panoptic.result import PanopticResult
from plantseg.panoptic.settings import PanopticSettings
from plantseg.panoptic.stitching import Stitched
from plantseg.panoptic.tta import with_views
from plantseg.samples import Layer

log = logging.getLogger(__name__)

TAUGHT_LAYERS = (SEMANTICS, PLANTS, LEAVES)
CROWDED = 0.75  # of the queries; some always go to duplicates and doubtful guesses
SMALLEST_PART = 128  # pixels
LARGEST_PART = 1280  # a larger one would cost more in memory than its overlap saves in time


class PanopticModel(Model[PanopticResult]):
    settings: PanopticSettings
    memory_advice = "lower --tile, or pass --device cpu"
    mean: Tensor
    std: Tensor
    taught: Tensor  # (3,) bool: whether any training image had each of TAUGHT_LAYERS

    def __init__(self, settings: PanopticSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = build_network(settings)
        self._tile = settings.tile * settings.downscale  # the longest side that goes through whole
        for name, values in zip(("mean", "std"), normalisation(settings.backbone), strict=True):
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.register_buffer("taught", torch.zeros(len(TAUGHT_LAYERS), dtype=torch.bool))

    @classmethod
    def from_checkpoint(cls, path: Path) -> "PanopticModel | None":
        checkpoint = read_checkpoint(path)
        if checkpoint is None:
            return None
        chosen = {"backbone": checkpoint.backbone, "queries": checkpoint.queries}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # COCO weights leave the class heads to chance
            model = cls(PanopticSettings.resolve(chosen))
        load_checkpoint(model.network, checkpoint)
        model.taught.fill_(checkpoint.hierarchical)
        return model

    def load_pretrained(self, name: str) -> None:
        load_published(self.network, self.settings.backbone, name)

    def fuse(self) -> None:
        fold_batch_norm(self.network.backbone)

    @property
    def is_light(self) -> bool:
        return self.settings.backbone == "compact"

    @property
    def resolution(self) -> float | None:
        return self.settings.mm_per_pixel

    def limit_tile(self, side: int) -> None:
        self._tile = side

    def tiles(self, size: Size) -> Grid:
        whole = max(size) <= self._tile
        return Grid.covering(size, self._tile if whole else min(self._tile, LARGEST_PART))

    def knows(self, layer: Layer) -> bool:
        taught = self.taught.tolist() if self.training else self._taught_on_host
        return bool(taught[TAUGHT_LAYERS.index(layer)])

    def eval(self) -> Self:
        self._taught_on_host = self.taught.tolist()  # other threads must not touch the device
        return super().eval()

    def parameter_groups(self) -> list[dict[str, Any]]:
        return parameter_groups(self.network, self.settings)

    def answer(self, frames: Sequence[Tensor]) -> tuple[NetworkOutput, tuple[int, int]]:
        """Frames (H, W, 3) uint8 -> the network's output, and the size that they were padded to."""
        downscale = self.settings.downscale
        unit = self.network.stride * downscale
        height, width = (
            max(2 * unit, *(f.shape[a] + -f.shape[a] % unit for f in frames)) for a in (0, 1)
        )
        padded = [
            F.pad((f - self.mean) / self.std, (0, 0, 0, width - f.shape[1], 0, height - f.shape[0]))
            for f in frames
        ]
        images = torch.stack(padded).permute(0, 3, 1, 2)
        return self.network(images, downscale), (height, width)

    def raw_logits(self, images: Tensor) -> dict[str, Tensor]:
        normalised = (images - self.mean[:, None, None]) / self.std[:, None, None]
        return exported.raw_logits(self.network, normalised, self.settings.downscale)

    def description(self) -> dict[str, Any]:
        return {
            "classes": exported.classes(self.network),
            "normalisation": {"mean": self.mean.tolist(), "std": self.std.tolist()},
            "taught": [layer.name for layer in TAUGHT_LAYERS if self.knows(layer)],
            **self.settings.model_dump(include={"mm_per_pixel", "min_score", "min_won"}),
        }

    def example(
        self, picture: LoadedImage, labels: PanopticResult, rng: np.random.Generator | None
    ) -> Example:
        image = picture.pixels
        if rng is not None:
            image, labels = augment(rng, image, labels, self.settings.augment, self._tile)
        return make_example(image, labels, self.network.background_query)

    def target_counts(self, example: Example) -> np.ndarray:
        return np.array(example.target_counts)

    def forward(
        self, examples: Sequence[Example], target_counts: np.ndarray, epoch: float
    ) -> dict[str, Tensor]:
        counts = TargetCounts(*target_counts.tolist())
        if self.training:
            self.taught |= self.taught.new_tensor([counts.semantics, counts.plants, counts.leaves])
        output, size = self.answer([to_device(e.image, self.device) for e in examples])
        with torch.autocast(self.device.type, enabled=False):
            return Criterion(self.settings.loss, epoch, size, counts)(output, examples)

    def frame(self, picture: LoadedImage) -> np.ndarray:
        return picture.pixels

    def infer(self, frames: Tensor, tta: bool) -> list[PanopticResult]:
        return with_views(self._scenes, frames) if tta else self._scenes(frames)

    def finish(self, answer: PanopticResult, picture: LoadedImage) -> PanopticResult:
        semantics, plants, leaves = (
            resized_labels(np.asarray(array), picture.size) if self.knows(layer) else None
            for layer, array in zip(
                TAUGHT_LAYERS, (answer.semantics, answer.plants, answer.leaves), strict=True
            )
        )
        return reconcile(
            replace(answer, semantics=semantics, plants=plants, leaves=leaves), picture.opaque
        )

    def _scenes(self, frames: Tensor) -> list[PanopticResult]:
        size = frames.shape[1], frames.shape[2]
        if max(size) > self._tile:
            return [self._in_parts(frame, self.tiles(size)) for frame in frames]
        output, padded = self.answer(list(frames))
        reader = QueryPostProcessor(
            self.settings, size, padded, self.knows(PLANTS), self.knows(LEAVES)
        )
        scenes = [reader.scene(output, image) for image in range(len(frames))]
        del output  # it may be gigabytes, and each part is about to need its own
        if not self.settings.split_crowded:
            return scenes
        room = CROWDED * self.network.capacity(padded[0] * padded[1] // self.settings.downscale**2)
        for number, scene in enumerate(scenes):
            if max(len(scene.plant_scores), len(scene.leaf_scores)) < room:
                continue
            if max(size) > SMALLEST_PART:
                scenes[number] = self._in_parts(frames[number], Grid.halving(size))
            else:
                log.warning("%d×%d pixels hold too many instances to be sure of all.", *size[::-1])
        return scenes

    def _in_parts(self, frame: Tensor, grid: Grid) -> PanopticResult:
        parts = {tile: self._scenes(frame[grid.window(tile)][None])[0] for tile in grid.tiles}
        return Stitched(grid, parts.__getitem__).scene(*map(np.arange, grid.size))
