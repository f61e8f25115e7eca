"""The herbarium task: a mask of the pressed plant on each sheet."""

import numpy as np

from plantseg.herbarium.editing import EDITOR
from plantseg.herbarium.facts import facts
from plantseg.herbarium.labels import LABELS, SheetMask
from plantseg.herbarium.measurements import BARCODES, CONFIDENCE, PLANT_SIZE
from plantseg.herbarium.metrics import EVALUATOR
from plantseg.herbarium.organs.measurements import LEAF_COUNT, LEAF_MODEL, LEAF_SIZES
from plantseg.herbarium.organs.outlines import OUTLINES
from plantseg.herbarium.organs.phenology import PHENOLOGY
from plantseg.herbarium.organs.processor import LeafProcessor
from plantseg.herbarium.processor import SheetProcessor
from plantseg.herbarium.restore import restore, without_unmeasured
from plantseg.herbarium.settings import LEAVES, HerbariumSettings
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.scale.measurements import MARKER, RULER
from plantseg.task.base import Bundled, Task
from plantseg.task.predict import ModelSpec, PredictOptions, Screening


def _synthesize(rng: np.random.Generator, height: int) -> tuple[np.ndarray, SheetMask]:
    sheet = generate_sheet(rng, height)
    return sheet.image, SheetMask(sheet.mask * np.uint8(255))


def _processor(spec: ModelSpec, options: PredictOptions) -> SheetProcessor:
    return (LeafProcessor if spec.settings.arch == LEAVES else SheetProcessor)(spec, options)


TASK = Task(
    name="herbarium",
    settings=HerbariumSettings,
    bundled=Bundled("herbarium-sheets", "pressed plants on whole herbarium sheets"),
    screening=Screening(blurred=2.8, out_of_focus=5.5),
    labels=LABELS,
    editor=EDITOR,
    evaluator=EVALUATOR,
    measurements={
        "predict": [PLANT_SIZE, RULER, MARKER, LEAF_SIZES, OUTLINES, PHENOLOGY, BARCODES],
        "count-leaves": [CONFIDENCE, MARKER, LEAF_COUNT, BARCODES],
    },
    restore=restore,
    without_unmeasured=without_unmeasured,
    processor=_processor,
    synthesize=_synthesize,
    data_advice="run `plantseg prep FOLDER --task herbarium` on images with masks, "
    "or `plantseg prep --synthetic 100 --task herbarium`",
    usual_cm=(20, 80),  # from a small page of loose leaves to a bound volume that lies open
    facts=facts,
    second_model=Bundled(
        "herbarium-leaves", "the leaves, flowers and fruit of pressed plants", LEAF_MODEL
    ),
)
