"""The hierarchical panoptic task: crops, weeds and leaves, seen from above."""

from plantseg.panoptic.labels import LABELS
from plantseg.panoptic.measurements import MAP_COLUMNS, MAPS, PLANTS, PLANTS_AND_LEAVES
from plantseg.panoptic.metrics import METRICS, compare, score
from plantseg.panoptic.processor import PanopticProcessor
from plantseg.panoptic.screening import SCREENING
from plantseg.panoptic.settings import PanopticSettings
from plantseg.panoptic.synthetic import generate_field
from plantseg.task import Bundled, Evaluator, MosaicOutputs, Task

TASK = Task(
    name="phenobench",
    settings=PanopticSettings,
    bundled=Bundled("field-rosettes", "young rosette crops seen from above"),
    screening=SCREENING,
    labels=LABELS,
    evaluator=Evaluator(
        METRICS, ("pq", "pq_crop", "pq_leaf", "iou_crop", "iou_soil"), compare, score
    ),
    measurements={"predict": [PLANTS_AND_LEAVES], "count-leaves": [PLANTS]},
    processor=PanopticProcessor,
    synthesize=generate_field,
    data_advice="download PhenoBench from https://www.phenobench.org/dataset.html, then run "
    "`plantseg prep PhenoBench-v110.zip --task phenobench`",
    mosaics=MosaicOutputs(MAP_COLUMNS, MAPS),
)
