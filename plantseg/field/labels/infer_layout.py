"""Tell from a sample of a dataset's label images what they hold, where one file cannot show it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np

from plantseg.errors import UsageError
from plantseg.field.result import UNKNOWN
from plantseg.instances.regions import instances
from plantseg.io.images.labels import distinct, peek_ids, spread
from plantseg.task.labels import LabelOptions, Sample

UNNAMED = "leaves_or_classes"  # the layer of a folder such as `labels/`, which may hold either
LAYER_HOLDING = {"classes": "semantics", "leaves": "leaf_instances"}
FEW_CLASSES = 2  # crop and weed
SCATTERED = 1.5  # large pieces for each value; a leaf is seldom cut in two
LARGE_PIECE = 0.1  # of the value's largest


def survey(samples: Sequence[Sample], options: LabelOptions) -> list[Sample]:
    """Name the layer of labels whose folder does not, and refuse two likely misreadings."""
    if options.labels_hold not in (None, *LAYER_HOLDING):
        raise UsageError(f"--labels-hold takes {' or '.join(LAYER_HOLDING)}")
    if paths := _files(samples, UNNAMED):
        layer = LAYER_HOLDING[options.labels_hold or _content(paths, options)]
        samples = [replace(s, labels=_renamed(s, layer)) for s in samples]
    elif options.labels_hold:
        raise UsageError("--labels-hold has no effect, as the labels' folders say what they hold")
    if (paths := _files(samples, LAYER_HOLDING["classes"])) and not options.class_map:
        values = {value for ids in peek_ids(paths) for value in distinct(ids).tolist()}
        if values == {0, UNKNOWN}:
            raise UsageError(
                f"{paths[0]} and its like hold only 0 and 255, and in semantics 255 is unknown; "
                "run prep with --class-map 255=crop, 255=weed or 255=unknown"
            )
    return list(samples)


def _files(samples: Sequence[Sample], layer: str) -> list[Path]:
    return spread([sample.labels[layer] for sample in samples if layer in sample.labels])


def _renamed(sample: Sample, layer: str) -> dict[str, Path]:
    """A folder that has the layer's own name outranks the other."""
    named = {name: path for name, path in sample.labels.items() if name != UNNAMED}
    return {layer: sample.labels[UNNAMED]} | named if UNNAMED in sample.labels else named


def _content(paths: Sequence[Path], options: LabelOptions) -> str:
    if options.class_map or options.one_plant:
        return "classes" if options.class_map else "leaves"
    pieces = [_pieces(ids) for ids in peek_ids(paths)]
    counts = [count for of_file in pieces for count in of_file]
    if counts and (max(map(len, pieces)) <= FEW_CLASSES or fmean(counts) >= SCATTERED):
        raise UsageError(
            f"{paths[0].parent}/ seems to hold classes, not an id for each leaf.\nRename it to "
            "semantics/ or leaf_instances/, or run prep with --labels-hold classes or leaves."
        )
    return "leaves"


def _pieces(ids: np.ndarray) -> list[int]:
    """How many large pieces each value of a map (H, W) is in."""
    counts = []
    for _, _, mask in instances(ids * (ids != UNKNOWN)):
        areas = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        counts.append(int((areas >= LARGE_PIECE * areas.max()).sum()))
    return counts or ([1] if ids.any() else [])
