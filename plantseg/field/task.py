"""The hierarchical panoptic task: crops, weeds and leaves, seen from above."""

from dataclasses import replace

from plantseg.field.classifier import CLASSIFIER
from plantseg.field.editing.views import EDITOR
from plantseg.field.labels.files import LABELS
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.measure.drone import DRONE
from plantseg.field.measure.heights import HEIGHTS
from plantseg.field.measure.plants import (
    PLANTS,
    PLANTS_AND_LEAVES,
    WEED_MAP,
    MapOptions,
)
from plantseg.field.measure.pots import POT_OUTLINES, POT_SUMS
from plantseg.field.measure.rows.measurement import CROP_ROWS
from plantseg.field.measure.unmeasured import without_unmeasured
from plantseg.field.measure.unmixing import METHOD
from plantseg.field.metrics import METRICS, compare, score
from plantseg.field.processor import PanopticProcessor
from plantseg.field.result import CLASS_NAMES, WHOLE_CLASS, PanopticResult
from plantseg.field.settings import PanopticSettings
from plantseg.field.tile_labels import TILE_LABELS
from plantseg.scale.measurements import MARKER_OR_CHART
from plantseg.task.base import Bundled, Task
from plantseg.task.evaluate import Evaluator, LabelMaps
from plantseg.task.measure import MosaicOutputs
from plantseg.task.predict import Screening


def _maps(result: PanopticResult) -> LabelMaps:
    levels = {"plant": result.plants, "leaf": result.leaves}
    visibility = {"plant": result.plant_visibility, "leaf": result.leaf_visibility}
    known = {level: ids for level, ids in levels.items() if ids is not None}
    return LabelMaps(result.semantics, known, visibility)


TASK = Task(
    name="phenobench",
    settings=PanopticSettings,
    bundled=Bundled("field-rosettes", "young crops and weeds seen from above"),
    coarse_model=Bundled(METHOD, "the plant cover of coarse imagery"),
    screening=Screening(blurred=5.5, out_of_focus=7.0, green=True),
    labels=LABELS,
    editor=EDITOR,
    evaluator=Evaluator(
        metrics=METRICS,
        ranked_by=["pq", "pq_crop", "pq_leaf", "iou_crop", "iou_soil", "count_error"],
        overall="pq_dagger",
        compare=compare,
        score=score,
        maps=_maps,
        classes=CLASS_NAMES,
        class_of=WHOLE_CLASS,
        classified="plant",
    ),
    measurements={
        command: [plants, MARKER_OR_CHART, DRONE, CROP_ROWS, HEIGHTS, POT_OUTLINES, POT_SUMS]
        for command, plants in (("predict", PLANTS_AND_LEAVES), ("count-leaves", PLANTS))
    },
    restore=lambda result, predicted: replace(result, predicted=predicted),
    without_unmeasured=without_unmeasured,
    processor=PanopticProcessor,
    synthesize=generate_field,
    data_advice="download PhenoBench from https://www.phenobench.org/dataset.html, then run "
    "`plantseg prep PhenoBench-v110.zip --task phenobench`",
    classifier=CLASSIFIER,
    tile_labels=TILE_LABELS,
    mosaics=MosaicOutputs(zoned_map=WEED_MAP, options=MapOptions),
)
