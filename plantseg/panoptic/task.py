"""The hierarchical panoptic task: crops, weeds and leaves, seen from above."""

from plantseg.panoptic.editor import EDITOR
from plantseg.panoptic.labels import LABELS
from plantseg.panoptic.measurements import MAP_COLUMNS, MAPS, PLANTS, PLANTS_AND_LEAVES, WEED_MAP
from plantseg.panoptic.metrics import METRICS, compare, score
from plantseg.panoptic.processor import PanopticProcessor
from plantseg.panoptic.result import CLASS_NAMES, WHOLE_CLASS, PanopticResult
from plantseg.panoptic.rows.measurement import CROP_ROWS
from plantseg.panoptic.screening import SCREENING
from plantseg.panoptic.settings import PanopticSettings
from plantseg.panoptic.synthetic import generate_field
from plantseg.panoptic.unmixing import WEIGHTS
from plantseg.task import Bundled, Evaluator, LabelMaps, MosaicOutputs, Task


def _maps(result: PanopticResult) -> LabelMaps:
    levels = {"plant": result.plants, "leaf": result.leaves}
    visibility = {"plant": result.plant_visibility, "leaf": result.leaf_visibility}
    known = {level: ids for level, ids in levels.items() if ids is not None}
    return LabelMaps(result.semantics, known, visibility)


TASK = Task(
    name="phenobench",
    settings=PanopticSettings,
    bundled=Bundled("field-rosettes", "young broadleaf crops and maize seen from above"),
    coarse_model=WEIGHTS.stem,
    screening=SCREENING,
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
    measurements={"predict": [PLANTS_AND_LEAVES, CROP_ROWS], "count-leaves": [PLANTS, CROP_ROWS]},
    processor=PanopticProcessor,
    synthesize=generate_field,
    data_advice="download PhenoBench from https://www.phenobench.org/dataset.html, then run "
    "`plantseg prep PhenoBench-v110.zip --task phenobench`",
    mosaics=MosaicOutputs(MAP_COLUMNS, MAPS, WEED_MAP),
)
