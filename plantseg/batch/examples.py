"""Fit the head that `--examples` teaches, from the predictions of the marked images."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from plantseg.batch.clicks import taught_in
from plantseg.batch.example_file import is_mosaic
from plantseg.batch.mosaic.stages import MosaicStages
from plantseg.batch.mosaic.tile_pass import examples_by_tile
from plantseg.batch.plan import Plan
from plantseg.batch.stored_prediction import has_prediction, load_prediction
from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.scale import Scale
from plantseg.imaging.tiling import Grid, window_size
from plantseg.io.images.read import LoadedImage, Resolution
from plantseg.runtime.files import json_digest
from plantseg.runtime.stopping import StopRequest
from plantseg.store.journal import Unit
from plantseg.store.records import ImageRecord
from plantseg.task.classify import Classifier, Description, Example
from plantseg.task.types import Arrays

log = logging.getLogger(__name__)

DESCRIBED = Unit("examples", "described")
MOST_UNMARKED = 500
AROUND = 1280  # pixels of another flight's mosaic that are predicted at once
Marked = tuple[Arrays | None, Sequence[Example]]  # a prediction, and the examples in its pixels


@dataclass(frozen=True)
class DescribedExamples:
    """Those that lie on an instance. The folder keeps them, so that a rerun needs no network.

    After their `descriptions` come those of a sample of the unmarked instances beside them.
    """

    key: str
    descriptions: list[Description]
    classes: list[str]

    @classmethod
    def of(cls, plan: Plan, classifier: Classifier[object]) -> Self:
        scales = [plan.resampling(image).scale.mm_per_pixel for image in sorted(plan.examples)]
        made_by = plan.key, plan.model.identity.hash, classifier.version
        key = json_digest([plan.examples_key, *made_by, scales, plan.options.allow_coarse])
        if (saved := plan.store.get(DESCRIBED)) and saved.key == key:
            return cls(key, **saved.data)
        found, missed, unmarked = cls(key, [], []), 0, list[Description]()
        for prediction, examples in _marked(plan):
            described: Sequence[Description | None] = [None] * len(examples)
            if prediction:
                described, others = classifier.describe(prediction, examples)
                unmarked += others
            for example, description in zip(examples, described, strict=True):
                if description:
                    found.descriptions.append(description)
                    found.classes.append(example.name)
                elif example.name != classifier.classes[0]:
                    missed += 1
        # Clicks cannot have their axes swapped, and a stray one must not block its folder.
        if not (found.classes or taught_in(dict(plan.request)["examples"])):
            raise UsageError(
                "no example lies on a plant that the model found; "
                "x counts pixels from the left, and y from the top"
            )
        if missed:
            log.warning(
                "%d examples lie on no plant that the model found, and are left out.", missed
            )
        found.descriptions.extend(unmarked[:: len(unmarked) // MOST_UNMARKED + 1])
        return found

    def save(self, plan: Plan) -> None:
        if not plan.store.is_done(DESCRIBED, self.key):
            with plan.store.write(DESCRIBED, self.key) as draft:
                draft.data = {"descriptions": self.descriptions, "classes": self.classes}


def _marked(plan: Plan) -> Iterator[Marked]:
    """This writes nothing, as the folder is not open yet."""
    for image, examples in sorted(plan.examples.items()):
        try:
            if image not in plan.outputs.stems and is_mosaic(plan.root / image):
                yield from _in_other_mosaic(plan, image, examples)
                continue
            if image not in plan.outputs.mosaics:
                yield _prediction(plan, image), examples
                continue
            with MosaicStages(plan, image, StopRequest()) as stages:
                if stages.analysis.context.resolution is Resolution.TOO_COARSE:
                    yield None, examples
                else:
                    yield from stages.tile_pass.marked(stages.guidance().examples)
        except BadFileError as error:
            raise UsageError(f"{error}; --examples marks it") from error


def _in_other_mosaic(plan: Plan, image: str, examples: Sequence[Example]) -> Iterator[Marked]:
    """It is no input, so only the ground around the examples is predicted."""
    from plantseg.geo.mosaic import open_mosaic  # needs the geo extra

    classifier, resampling = plan.task.classifier, replace(plan.predictor.resampling, scale=Scale())
    assert classifier
    with open_mosaic(plan.root / image, plan.request.band_list, resampling) as mosaic:
        scale = Scale.of(max(mosaic.millimetres or [0]))
        grid = Grid.for_network(mosaic.size, AROUND)
        for tile, own in examples_by_tile(grid, examples).items():
            pixels, valid = mosaic.read(window := grid.window(tile))
            part = LoadedImage(pixels, window_size(window), None if valid.all() else valid)
            result = plan.predictor.predict(replace(resampling, scale=scale).apply(part))
            yield classifier.prediction(result), own


def _prediction(plan: Plan, image: str) -> Arrays | None:
    record, classifier = ImageRecord.load(plan.store, image), plan.task.classifier
    assert classifier
    if record and has_prediction(plan, record) and plan.identities.holds(image, record.source):
        with suppress(BadFileError):
            return load_prediction(record, plan.store.folder)
    return classifier.prediction(plan.predictor.predict(plan.read(image)))
