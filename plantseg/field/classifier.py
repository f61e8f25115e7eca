"""The classify stage: from a stored prediction, and what the user said, to crops and weeds.

A stored prediction has each plant's features, and the leaves of weeds too. So any plant can become
a crop, with its leaves, and no network has to run.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np

from plantseg.errors import UsageError
from plantseg.field.labels.examples import examples_in
from plantseg.field.predict import examples as names
from plantseg.field.predict.classify import Classification
from plantseg.field.predict.consistency import reconcile
from plantseg.field.predict.examples import Head
from plantseg.field.predict.rle import EncodedResult, with_layers
from plantseg.field.result import AREA, CROP, WEED, PanopticResult
from plantseg.io.images.read import Size
from plantseg.task.classify import (
    GROUP,
    Classifier,
    ClassOptions,
    Decisions,
    Described,
    Description,
    Example,
    Guidance,
)
from plantseg.task.measure import Predicted
from plantseg.task.options import Option
from plantseg.task.types import Arrays

REACH = 10  # pixels; a click at a rosette's centre may fall between its leaves
Pick = Callable[[np.ndarray, np.ndarray], EncodedResult]  # the labels at some rows and columns


class CropOptions(ClassOptions):
    weeds: Annotated[
        bool, Option("Tell weeds from crops. With --no-weeds, every plant is a crop.", group=GROUP)
    ] = True


def with_classes(result: PanopticResult, opaque: np.ndarray | None) -> PanopticResult:
    """The network's result with the default classes, and with its prediction to store."""
    if result.plant_features is None:  # such a network gives each plant its class itself
        result = reconcile(result, opaque)
        return replace(result, prediction=EncodedResult.of(result).to_arrays())
    if opaque is not None:
        result = with_layers(result, {name: x * opaque for name, x in result.layers.items()})
    prediction = EncodedResult.of(result).to_arrays()
    return replace(classify(prediction, Guidance(CropOptions())), prediction=prediction)


def classify(prediction: Arrays, guidance: Guidance) -> PanopticResult:
    encoded = EncodedResult.from_arrays(prediction)
    features, size = encoded.values.plant_features, encoded.runs.size
    classes = decide(features, guidance, encoded.pick, size)
    return reconcile(apply(classes, encoded, guidance).decode(), None)


def decide(
    features: np.ndarray | None,
    guidance: Guidance,
    pick: Pick,
    size: Size,
) -> Classification | None:
    """From the features (N, F) of a whole image's plants. A marked plant takes its mark's class."""
    if features is None:
        return None
    has_weeds = guidance.options.weeds
    found = Classification.of(features, guidance.head, no_weeds=not has_weeds)
    if not guidance.examples:
        return found
    probabilities, scraps, soil = found.probabilities.copy(), found.scraps.copy(), found.soil.copy()
    kinds = found.kinds.astype(object)
    for example in guidance.examples:
        if plant := _plant_at(example, pick, size):
            is_crop = example.name == names.CROP or not has_weeds
            probabilities[plant - 1], scraps[plant - 1] = is_crop, False
            soil[plant - 1] = example.name == names.SOIL
            kinds[plant - 1] = "" if is_crop or example.name == names.WEED else example.name
    return replace(
        found, probabilities=probabilities, scraps=scraps, soil=soil, kinds=kinds.astype(str)
    )


def apply(
    classes: Classification | None, encoded: EncodedResult, guidance: Guidance
) -> EncodedResult:
    """For an image, or for any part of a mosaic."""
    values = encoded.values
    if not guidance.options.weeds and values.semantics is not None:
        # This also covers the foliage that belongs to no plant.
        values = replace(values, semantics=np.minimum(values.semantics, CROP))
    if classes:
        values = replace(classes.apply(values), plant_kinds=classes.kinds)
    return replace(encoded, values=values)


def _describe(prediction: Arrays, examples: Sequence[Example]) -> Described:
    """For each plant: whether it was offered, its default logit, and then its features."""
    encoded = EncodedResult.from_arrays(prediction)
    if (features := encoded.values.plant_features) is None or encoded.values.plants is None:
        raise UsageError(
            "--examples needs a model that describes its plants, as field-rosettes does"
        )
    table = np.column_stack([Classification.of(features).logits, features])
    plants = [_plant_at(example, encoded.pick, encoded.runs.size) for example in examples]
    unmarked = np.setdiff1d(np.flatnonzero(features[:, AREA] > 0) + 1, plants)
    marked = [
        [example.offered, *table[plant - 1].tolist()] if plant else None
        for example, plant in zip(examples, plants, strict=True)
    ]
    return Described(marked, [[False, *own] for own in table[unmarked - 1].tolist()])


def _fit(descriptions: Sequence[Description], classes: Sequence[str]) -> Head:
    table = np.array(descriptions)
    return Head.fit(table[:, 2:], table[:, 1], classes, table[: len(classes), 0] > 0)


def _decisions(predicted: Predicted) -> Decisions:
    plants = predicted.table("plants", ["x", "y", "class", "crop_probability"])
    x, y, chance = (plants.column(name).filled(0) for name in ("x", "y", "crop_probability"))
    classes = np.where(plants.column("class").data == names.CROP, CROP, WEED).astype(np.uint8)
    return Decisions(np.column_stack([x, y]), classes, np.minimum(chance, 1 - chance))


def _plant_at(example: Example, pick: Pick, size: Size) -> int:
    """The id of the plant at a mark or near it, or 0. A mark of soil has to be on the plant."""
    reach = 0 if example.name == names.SOIL else REACH
    rows, columns = (
        np.arange(max(middle - reach, 0), min(middle + reach + 1, side))
        for middle, side in zip(example[:2], size, strict=True)
    )
    plants = pick(rows, columns).decode().plants
    if plants is None or not plants.any():
        return 0
    distances = np.hypot(rows[:, None] - example.row, columns - example.column)
    return int(plants[plants > 0][distances[plants > 0].argmin()])


CLASSIFIER = Classifier[PanopticResult](
    version=5,
    options=CropOptions,
    prediction=lambda result: result.prediction,
    classify=classify,
    describe=_describe,
    fit=_fit,
    examples_in=examples_in,
    decisions=_decisions,
    classes=(names.SOIL, names.CROP, names.WEED),
)
