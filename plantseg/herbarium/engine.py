"""The herbarium engine, as the commands see it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from plantseg.data.dataset import LabelOptions, Layer, Sample
from plantseg.data.images import Size
from plantseg.engine import Bundled, Engine, Metric, Metrics, Product, Tables
from plantseg.herbarium.leaves import estimate_leaves
from plantseg.herbarium.mask import SheetMask, read_sheet_mask
from plantseg.herbarium.metrics import Overlap, mean_scores, overlap
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.herbarium.synthetic.sheet import generate_sheet

if TYPE_CHECKING:
    from plantseg.herbarium.model import HerbariumModel

MASKS = Layer(
    "masks",
    aliases=("mask", "label", "labels", "annotations", "gt", "seg", "segmentation", "fg"),
    predicted_in="",
    column="mask",
)


def _cover(result: SheetMask) -> Tables:
    pixels = int(np.count_nonzero(result.plant))
    sheet = result.plant.size if result.visible_pixels is None else result.visible_pixels
    row = {
        "plant_pixels": pixels,
        "plant_fraction": pixels / max(sheet, 1),
        "confidence": result.confidence,
    }
    return {"images": [row]}


def _leaves(result: SheetMask) -> Tables:
    return {"images": [{"leaves_estimated": estimate_leaves(result.plant)}]}


class HerbariumEngine(Engine[SheetMask]):
    task = "herbarium"
    settings_type = HerbariumSettings
    layers = (MASKS,)
    metrics = dict.fromkeys(["miou", "dice", "precision", "recall"], Metric(maximum=1))
    prediction = Product(
        {"images": ("plant_pixels", "plant_fraction", "confidence")},
        _cover,
        layers=(MASKS,),
        areas={"images": "plant_pixels"},
    )
    leaf_count = Product({"images": ("leaves_estimated",)}, _leaves)
    bundled = Bundled("herbarium-sheets", "pressed plants on whole herbarium sheets")
    data_advice = (
        "run `plantseg prep FOLDER --task herbarium` on images with masks, "
        "or `plantseg prep --synthetic 100 --task herbarium`"
    )

    def build_model(self, settings: HerbariumSettings) -> "HerbariumModel":
        from plantseg.herbarium.model import HerbariumModel

        return HerbariumModel(settings)

    def read(self, sample: Sample, size: Size, options: LabelOptions) -> SheetMask:
        return read_sheet_mask(sample.labels[MASKS.name], sample.image, size, options.invert_masks)

    def render(self, result: SheetMask) -> dict[str, np.ndarray]:
        return {MASKS.name: result.plant}

    def plant_pixels(self, result: SheetMask) -> np.ndarray:
        return result.plant

    def remark(self, labels: SheetMask) -> str:
        return "" if labels.plant.any() else "the mask is empty"

    def generate(self, rng: np.random.Generator, height: int) -> tuple[np.ndarray, SheetMask]:
        sheet = generate_sheet(rng, height)
        return sheet.image, SheetMask(sheet.mask * np.uint8(255))

    def compare(self, result: SheetMask, labels: SheetMask) -> Overlap:
        return overlap(result.plant, labels.plant)

    def score(self, comparisons: Sequence[Overlap]) -> Metrics:
        return mean_scores(comparisons)


ENGINE = HerbariumEngine()
