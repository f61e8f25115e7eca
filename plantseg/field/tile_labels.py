"""One tile's labels and tables, as a file from `export --labels` computes them.

These are the steps of `predict` that a graph can hold. Tiling, and the classes that follow from
rows and neighbours, are not among them.
"""

from typing import Any

import numpy as np

from plantseg.field.predict.aligning import BORDER, Margins, margins_for, without_margins
from plantseg.field.predict.classify import own_logits
from plantseg.field.predict.decode import label_foliage, sigmoid
from plantseg.field.predict.zooming import choose_zoom
from plantseg.field.processor import CROWDED, FIELD_STRIDE
from plantseg.field.result import AREA, CLASS_NAMES, CROP, CROP_LOGIT, FEATURES, LAYER_FIELDS, WEED
from plantseg.imaging.greenest import SPOT
from plantseg.task.export import TileLabels, Zoom
from plantseg.task.predict import Forward, ModelSpec
from plantseg.task.types import Arrays

COLUMNS = {
    "plants": ("plant_id", "class", "score", "leaf_count", "area_px", "x", "y", "crop_probability"),
    "leaves": ("leaf_id", "plant_id", "score", "area_px"),
}


def label_tile(
    spec: ModelSpec, forward: Forward, zoomed: Zoom, pixels: np.ndarray, zoom: float
) -> Arrays:
    seen = zoomed(pixels, zoom)
    margins = margins_for(greenest_spot(seen), FIELD_STRIDE * spec.settings.downscale)

    def without_embedding(padded: np.ndarray) -> Arrays:
        """It serves only to compare plants with each other."""
        return {name: x for name, x in forward(padded).items() if name != "appearance"}

    padded = _padded(seen, margins)
    found = label_foliage(spec.settings, spec.trained_layers, without_embedding, padded)
    found = without_margins(found, margins)
    areas, is_crop = found[FEATURES][:, AREA], found[FEATURES][:, CROP_LOGIT] > 0
    most = np.maximum(np.count_nonzero(areas), np.count_nonzero(found["leaf_scores"]))
    return {
        **_classified({**found, **{name: _resized(found[name], pixels) for name in LAYER_FIELDS}}),
        "best_zoom": np.multiply(zoom, choose_zoom(areas, is_crop, seen.shape[:2])),
        "crowded": most >= CROWDED * found["capacity"],
    }


def greenest_spot(pixels: np.ndarray) -> tuple[int, int]:
    """As `imaging.greenest` has OpenCV find it."""
    red, green, blue = (pixels[:, :, channel].astype(np.int32) for channel in range(3))
    sums = (2 * green - red - blue).clip(0, 255)
    for _ in range(2):
        period = np.maximum(2 * sums.shape[0] - 2, 1)  # of the rows, mirrored beyond each end
        rows = (np.arange(sums.shape[0] + SPOT - 1, like=sums) - SPOT // 2) % period
        running = np.pad(sums[np.minimum(rows, period - rows)].cumsum(0), ((1, 0), (0, 0)))
        sums = (running[SPOT:] - running[:-SPOT]).transpose(1, 0)
    place = sums.ravel().argmax(0)
    return place // sums.shape[1], place % sums.shape[1]


def _padded(pixels: np.ndarray, margins: Margins) -> np.ndarray:
    channels = (np.pad(pixels[:, :, i], margins, constant_values=x) for i, x in enumerate(BORDER))
    return np.stack(list(channels), 2)


def _resized(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """To the size of `pixels`, picked at their centres."""
    for axis, length in enumerate(pixels.shape[:2]):
        centres = 2 * np.arange(length, like=labels) + 1
        labels = labels.take(centres * labels.shape[axis] // (2 * length), axis)
    return labels


def _classified(found: Arrays) -> Arrays:
    """Give each plant its class, and measure it. Weeds lose their leaves; fragments, their ids."""
    semantics, plants, leaves = (found[name] for name in LAYER_FIELDS)
    features, size = found[FEATURES], semantics.shape
    is_plant = features[:, AREA] > 0
    probabilities = sigmoid(np.where(is_plant, own_logits(features), features[:, CROP_LOGIT]))
    classes = np.where(probabilities > 0.5, CROP, WEED)
    semantics = np.where(plants > 0, _by_id(classes, plants), semantics).astype(np.uint8)
    plants, kept = _renumbered(plants * _by_id(is_plant, plants))
    leaves, kept_leaves = _renumbered(leaves * (semantics != WEED))

    foliage = np.flatnonzero(semantics)
    owners, y, x = plants.take(foliage), foliage // size[1], foliage % size[1]
    areas, x, y = _areas_and_means(owners, kept.size, x, y)
    leaf_areas, owners = _areas_and_means(leaves.take(foliage), kept_leaves.size, owners)
    counts = np.bincount(owners.astype(np.intp), None, kept.size + 1)[1:]
    counts = np.where(classes[kept] == CROP, counts, np.nan)
    scores, leaf_scores = found["plant_scores"][kept], found["leaf_scores"][kept_leaves]
    return {
        **dict(zip(LAYER_FIELDS, (semantics, plants, leaves), strict=True)),
        "plants": _table(classes[kept], scores, counts, areas, x, y, probabilities[kept]),
        "leaves": _table(owners, leaf_scores, leaf_areas),
    }


def _by_id(values: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each pixel's value, from those (N,) of the ids from 1 to N."""
    return np.pad(values, (1, 0)).take(ids)


def _renumbered(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ids (H, W) that run from 1, and each one's old id less one."""
    is_used = np.bincount(ids.take(np.flatnonzero(ids)), None, 1)[1:] > 0
    return _by_id(is_used.cumsum(), ids).astype(np.uint16), np.flatnonzero(is_used)


def _areas_and_means(ids: np.ndarray, count: int, *values: np.ndarray) -> list[np.ndarray]:
    areas, *sums = (np.bincount(ids, weights, count + 1)[1:] for weights in (None, *values))
    return [areas, *(total / areas for total in sums)]


def _table(*columns: np.ndarray) -> np.ndarray:
    """(N, 1 + columns), with the ids first."""
    ids = np.arange(columns[0].size, like=columns[0]) + 1
    return np.stack([ids, *columns], 1).astype(np.float32)


def _describe(spec: ModelSpec) -> dict[str, Any]:
    scales = spec.settings.model_dump(include={"mm_per_pixel", "scale_range"})
    largest = spec.settings.tile * spec.settings.downscale
    return {"classes": CLASS_NAMES, "columns": COLUMNS, "tile": largest, **scales}


TILE_LABELS = TileLabels(
    run=label_tile,
    describe=_describe,
    serves=lambda spec: spec.settings.arch == "field" and {*LAYER_FIELDS} <= {*spec.trained_layers},
    needs="the field network, trained on classes, plants and leaves",
)
