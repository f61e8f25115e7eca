"""The hierarchical panoptic engine, as the commands see it."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from plantseg.datasets.formats.shapes import Region
from plantseg.instances.contingency import ContingencyTable
from plantseg.io.images import Size
from plantseg.panoptic.drawing import LEGEND, draw_result
from plantseg.panoptic.labels import (
    LAYERS,
    LEAVES,
    PLANTS,
    SEMANTICS,
    as_one_plant,
    encode_labels,
    read_labels,
)
from plantseg.panoptic.measurements import COLUMNS, MAP_COLUMNS, MAPS, SIZES, TOTALS, measure
from plantseg.panoptic.metrics import METRICS, Comparison, compare, score
from plantseg.panoptic.regions import CLASSES, from_regions, to_regions
from plantseg.panoptic.result import PanopticResult
from plantseg.panoptic.settings import PanopticSettings
from plantseg.panoptic.synthetic import generate_field
from plantseg.samples import LabelOptions, Sample
from plantseg.task import Bundled, Metrics, Mosaics, Product, Task

if TYPE_CHECKING:
    from plantseg.panoptic.nn.model import PanopticModel


class PanopticEngine(Task[PanopticResult]):
    task = "phenobench"
    settings_type = PanopticSettings
    layers = LAYERS
    metrics = METRICS
    ranked_by = ("pq", "pq_crop", "pq_leaf", "iou_crop", "iou_soil")
    classes = CLASSES
    legend = LEGEND
    prediction = Product(COLUMNS, measure, (SEMANTICS, PLANTS, LEAVES), SIZES, TOTALS)
    leaf_count = Product(
        {table: COLUMNS[table] for table in ("images", "plants")},
        lambda scene: measure(scene, ("images", "plants")),
        sizes=SIZES,
        totals=TOTALS,
    )
    bundled = Bundled("field-rosettes", "young rosette crops seen from above")
    mosaics = Mosaics("plantseg.panoptic.mosaic.analysis", MAP_COLUMNS, MAPS)
    data_advice = (
        "download PhenoBench from https://www.phenobench.org/dataset.html, then run "
        "`plantseg prep PhenoBench-v110.zip --task phenobench`"
    )

    def build_model(self, settings: PanopticSettings) -> "PanopticModel":
        from plantseg.panoptic.nn.model import PanopticModel

        return PanopticModel(settings)

    def import_checkpoint(self, path: Path) -> "PanopticModel | None":
        from plantseg.panoptic.nn.model import PanopticModel

        return PanopticModel.from_checkpoint(path)

    def read(self, sample: Sample, size: Size, options: LabelOptions) -> PanopticResult:
        return read_labels(sample, size, options)

    def render(self, result: PanopticResult) -> dict[str, np.ndarray]:
        return encode_labels(result)

    def from_regions(
        self, regions: Sequence[Region], size: Size, used: Collection[str], options: LabelOptions
    ) -> PanopticResult:
        scene = from_regions(regions, size, used)
        return as_one_plant(scene) if options.one_plant else scene

    def to_regions(self, result: PanopticResult) -> Iterable[Region]:
        return to_regions(result)

    def draw(self, result: PanopticResult, picture: np.ndarray) -> np.ndarray:
        return draw_result(result, picture)

    def plant_pixels(self, result: PanopticResult) -> np.ndarray:
        return result.plant_pixels

    def remark(self, labels: PanopticResult) -> str:
        queries = PanopticSettings.model_fields["queries"].default
        remarks = []
        for name, ids in (("plants", labels.plants), ("leaves", labels.leaves)):
            if ids is None:
                remarks.append(f"{name} are not labelled")
            elif (count := np.count_nonzero(ContingencyTable.of(ids).columns[0])) >= queries:
                remarks.append(
                    f"{count} {name}, which with the background outnumber {queries} queries"
                )
        return "; ".join(remarks)

    def generate(self, rng: np.random.Generator, height: int) -> tuple[np.ndarray, PanopticResult]:
        return generate_field(rng, height)

    def compare(self, result: PanopticResult, labels: PanopticResult) -> Comparison:
        return compare(result, labels)

    def score(self, comparisons: Sequence[Comparison]) -> Metrics:
        return score(comparisons)


ENGINE = PanopticEngine()
