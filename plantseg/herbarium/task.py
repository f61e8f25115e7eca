"""The herbarium engine, as the commands see it."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from plantseg.datasets.formats.shapes import Region
from plantseg.herbarium.labels import SheetMask, read_sheet_mask
from plantseg.herbarium.leaves import estimate_leaves
from plantseg.herbarium.metrics import Overlap, mean_scores, overlap
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.instances.hulls import convex_hull, hull_area
from plantseg.io.images import Size
from plantseg.reports.overlays import shrunk_like, tint
from plantseg.samples import LabelOptions, Layer, Sample
from plantseg.task import Bundled, Metric, Metrics, Product, RealSize, Tables, Task

if TYPE_CHECKING:
    from plantseg.herbarium.nn.model import HerbariumModel

MASKS = Layer(
    "masks",
    aliases=("mask", "label", "labels", "annotations", "gt", "seg", "segmentation", "fg"),
    predicted_in="",
    column="mask",
)
SIZES = {
    "plant_pixels": RealSize("area_cm2", 2),
    "plant_height_px": RealSize("plant_height_cm", 1),
    "plant_width_px": RealSize("plant_width_cm", 1),
    "hull_area_px": RealSize("hull_area_cm2", 2),
}
LEGEND = {"plant": (204, 60, 200)}


def _cover(result: SheetMask) -> Tables:
    pixels = int(np.count_nonzero(result.plant))
    sheet = result.plant.size if result.visible_pixels is None else result.visible_pixels
    hull = convex_hull(result.plant)
    width, height = np.ptp(hull, axis=0).tolist() if pixels else (0, 0)
    row = {
        "plant_pixels": pixels,
        "plant_fraction": pixels / max(sheet, 1),
        "confidence": result.confidence,
        "plant_height_px": height,
        "plant_width_px": width,
        "hull_area_px": hull_area(hull),
    }
    return {"images": [row]}


def _leaves(result: SheetMask) -> Tables:
    return {
        "images": [
            {"leaves_estimated": estimate_leaves(result.plant), "confidence": result.confidence}
        ]
    }


class HerbariumEngine(Task[SheetMask]):
    task = "herbarium"
    settings_type = HerbariumSettings
    layers = (MASKS,)
    metrics = dict.fromkeys(["miou", "dice", "precision", "recall"], Metric(maximum=1))
    ranked_by = ("miou",)
    classes = ("plant",)
    legend = LEGEND
    prediction = Product(
        {"images": ("plant_fraction", "confidence", *SIZES)}, _cover, layers=(MASKS,), sizes=SIZES
    )
    leaf_count = Product(
        {"images": ("leaves_estimated", "confidence")}, _leaves, totals=("leaves_estimated",)
    )
    bundled = Bundled("herbarium-sheets", "pressed plants on whole herbarium sheets")
    data_advice = (
        "run `plantseg prep FOLDER --task herbarium` on images with masks, "
        "or `plantseg prep --synthetic 100 --task herbarium`"
    )

    def build_model(self, settings: HerbariumSettings) -> "HerbariumModel":
        from plantseg.herbarium.nn.model import HerbariumModel

        return HerbariumModel(settings)

    def read(self, sample: Sample, size: Size, options: LabelOptions) -> SheetMask:
        return read_sheet_mask(sample.labels[MASKS.name], sample.image, size, options.invert_masks)

    def render(self, result: SheetMask) -> dict[str, np.ndarray]:
        return {MASKS.name: result.plant}

    def from_regions(
        self, regions: Sequence[Region], size: Size, used: Collection[str], options: LabelOptions
    ) -> SheetMask:
        plant = np.zeros(size, np.uint8)
        for region in regions:
            plant[region.box][region.mask] = 255
        return SheetMask(plant)

    def to_regions(self, result: SheetMask) -> list[Region]:
        return [Region("plant", np.s_[:, :], result.plant > 0)] if result.plant.any() else []

    def draw(self, result: SheetMask, picture: np.ndarray) -> np.ndarray:
        return tint(picture, shrunk_like(result.plant, picture) > 0, [LEGEND["plant"]])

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
