"""The leaves, organs, plants and mounts that the datasets of one split supply."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from plantseg.datasets.dataset import open_dataset
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import SIMPLE
from plantseg.herbarium.nn.leaves.targets import WHOLE
from plantseg.herbarium.synthetic.sheet import PAPERS, empty_sheet
from plantseg.herbarium.task import TASK
from plantseg.instances.regions import instances
from plantseg.io.images.read import read_image
from plantseg.task.labels import AS_WRITTEN, Sample
from recipes.data.sheets.compositor.cutouts import Cutout, cut_out, with_surface
from recipes.data.sheets.paper import painted_out

SILHOUETTES, SMALL = "leaves-kew", "leaves-small"
PARIS, REVIEWED = ON_SHEETS = "paris-leaves", "reviewed-leaves"
# How often each dataset supplies a plant's leaves.
LEAF_SHARES = {
    SMALL: 0.25,
    "leaves-phone": 0.1,
    "leaves-pressed": 0.15,
    SILHOUETTES: 0.2,
    "oak-landmarks": 0.1,
    PARIS: 0.3,
    REVIEWED: 0.3,
}
BLURRED_FROM = 450  # pixels; at this length, leaves of SMALL and ON_SHEETS are too enlarged
PER_PLANT = 4  # different leaves
FEWEST_PIXELS = 300  # of an organ that is cut from a sheet
SHEET_HEIGHT, SHEET_WIDTH = 1024, 704
Cutter = Callable[[Sample], list[Cutout]]


class Stock:
    """Reads a dataset in `folder` when it is first needed. Nothing comes from another split."""

    def __init__(self, folder: Path, split: str) -> None:
        self._folder, self._split = folder, split
        self._groups: dict[tuple[str, str | None], list[list[Sample]]] = {}
        self._cut: dict[tuple[Cutter, Path], list[Cutout]] = {}

    def leaves(self, rng: np.random.Generator, foliage: str, length: float) -> list[Cutout]:
        """Whole leaves of one species that stay sharp at about that length, if there are any."""
        shares = dict(LEAF_SHARES)
        if length > BLURRED_FROM:
            del shares[SMALL], shares[PARIS], shares[REVIEWED]
        chances = np.array(list(shares.values()))
        for name in rng.choice(list(shares), len(shares), replace=False, p=chances / chances.sum()):
            samples = self._draw(rng, name, foliage)[:PER_PLANT]
            leaves = self._cutouts(_whole_leaves if name in ON_SHEETS else _single_leaf, samples)
            if name == SILHOUETTES and leaves:
                real = self._draw(rng, "leaves-pressed", SIMPLE)[:1]
                surfaces = self._cutouts(_single_leaf, real)
                leaves = [with_surface(leaf, surface) for leaf in leaves for surface in surfaces]
            if leaves:
                return leaves
        return []

    def other_organs(self, rng: np.random.Generator) -> list[Cutout]:
        """The flowers and fruit of one sheet, if it has any."""
        return self._cutouts(_other_organs, self._draw(rng, rng.choice(ON_SHEETS)))

    def plant(self, rng: np.random.Generator) -> tuple[np.ndarray, SheetMask]:
        return _read(self._draw(rng, "paris-masks")[0])

    def mount(self, rng: np.random.Generator) -> np.ndarray:
        """A sheet (H, W, 3) with its labels and rulers, and no plant."""
        name = rng.choice(["reviewed-sheets", "piperaceae", "drawn"], p=[0.5, 0.2, 0.3])
        if name == "drawn" or not (samples := self._draw(rng, name)):
            return empty_sheet(rng, SHEET_HEIGHT, SHEET_WIDTH)
        image, labels = _read(samples[0])
        may_be_plant = labels.plant > 0 if labels.unknown is None else labels.unknown
        mount = cv2.resize(painted_out(image, may_be_plant), (SHEET_WIDTH, SHEET_HEIGHT))
        if name == "piperaceae":  # these are grey
            return cv2.convertScaleAbs(mount * (rng.choice(PAPERS) / PAPERS.max()))
        return mount

    def _cutouts(self, cut: Cutter, samples: list[Sample]) -> list[Cutout]:
        for sample in samples:
            if (cut, sample.image) not in self._cut:
                self._cut[cut, sample.image] = cut(sample)
        return [cutout for sample in samples for cutout in self._cut[cut, sample.image]]

    def _draw(
        self, rng: np.random.Generator, name: str, foliage: str | None = None
    ) -> list[Sample]:
        """The shuffled samples of one species, tree, sheet or herbarium. Each is as likely."""
        if (name, foliage) not in self._groups:
            groups = defaultdict(list)
            for sample in open_dataset(self._folder / name, TASK).split(self._split):
                if foliage in (None, sample.facts.get("foliage") or SIMPLE):
                    groups[sample.group].append(sample)
            self._groups[name, foliage] = list(groups.values())
        if not (found := self._groups[name, foliage]):
            return []
        group = found[rng.integers(len(found))]
        return [group[index] for index in rng.permutation(len(group))]


def _read(sample: Sample) -> tuple[np.ndarray, SheetMask]:
    image = read_image(sample.image)
    return image.pixels, TASK.labels.read(sample, image.size, AS_WRITTEN)


def _single_leaf(sample: Sample) -> list[Cutout]:
    image, labels = _read(sample)
    assert labels.leaves is not None
    return [cut_out(image, labels.plant > 0, labels.leaves.ids > 0)]


def _whole_leaves(sample: Sample) -> list[Cutout]:
    image, labels = _read(sample)
    if labels.leaves is None or labels.leaves.visibility is None:
        return []
    whole = labels.leaves.ids * (labels.leaves.visibility >= WHOLE)
    # On a sheet, a blade's stalk cannot be told apart.
    return [cut_out(image[box], blade, blade) for _, box, blade in instances(whole)]


def _other_organs(sample: Sample) -> list[Cutout]:
    image, labels = _read(sample)
    if labels.organs is None:
        return []
    others = labels.plant > 0
    if labels.leaves:
        others &= labels.leaves.ids == 0
    return [
        replace(cut_out(image[box.window], organ, np.zeros_like(organ)), kind=box.kind)
        for box in labels.organs.boxes().values()
        if (organ := others[box.window]).sum() > max(FEWEST_PIXELS, box.area / 4)
    ]
