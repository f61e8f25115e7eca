"""PhenoBench's label files, to a result and back."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from plantseg.errors import BadFileError
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regions import Region
from plantseg.io.images import Size
from plantseg.io.labels import read_ids, read_mask
from plantseg.panoptic.boxes import encode_boxes, read_boxes
from plantseg.panoptic.drawing import LEGEND, draw_result
from plantseg.panoptic.regions import CLASSES, from_regions, to_regions
from plantseg.panoptic.result import CROP, NOT_CROP, PARTIAL_WEED, UNKNOWN, PanopticResult
from plantseg.panoptic.settings import PanopticSettings
from plantseg.task import LabelFormat, LabelOptions, Layer, Sample

SEMANTICS = Layer("semantics", predicted_in="semantics")
PLANTS = Layer("plant_instances", predicted_in="plant_instances")
LEAVES = Layer(
    "leaf_instances", aliases=("label", "labels", "leaves"), predicted_in="leaf_instances"
)
PLANT_VISIBILITY = Layer("plant_visibility")
LEAF_VISIBILITY = Layer("leaf_visibility")
MAPS = (SEMANTICS, PLANTS, LEAVES, PLANT_VISIBILITY, LEAF_VISIBILITY)  # in the result's order
BOXES = Layer("plant_boxes", suffix=".csv", to_bytes=encode_boxes)
CROP_MASKS = Layer("crop_masks", aliases=("crop_mask",))  # read as semantics, and never written
LAYERS = (*MAPS, BOXES, CROP_MASKS)
MAX_ID = 2**16 - 1


def read_labels(sample: Sample, size: Size, options: LabelOptions) -> PanopticResult:
    def read(layer: Layer) -> np.ndarray | None:
        path = sample.labels.get(layer.name)
        return None if path is None else read_ids(path, size, colours=layer in (PLANTS, LEAVES))

    semantics, plants, leaves, plant_visibility, leaf_visibility = map(read, MAPS)
    if semantics is not None:
        classes = semantics * ((semantics != NOT_CROP) & (semantics != UNKNOWN))
        _check_range(sample.labels[SEMANTICS.name], classes, PARTIAL_WEED, "semantic")
    elif CROP_MASKS.name in sample.labels:
        crop = read_mask(sample.labels[CROP_MASKS.name], size)
        semantics = np.where(crop, np.uint8(CROP), np.uint8(NOT_CROP))
    boxes = read_boxes(sample.labels[BOXES.name], size) if BOXES.name in sample.labels else None
    for layer, values in ((PLANT_VISIBILITY, plant_visibility), (LEAF_VISIBILITY, leaf_visibility)):
        if values is not None:
            _check_range(sample.labels[layer.name], values, 255, "visibility")
    if semantics is None and (plants is not None or (leaves is None and boxes is None)):
        raise BadFileError(f"{sample.image} has no semantics to tell its crops from its weeds")
    result = PanopticResult(
        semantics, plants, leaves, plant_visibility, leaf_visibility, boxes=boxes, image_size=size
    )
    return as_one_plant(result) if options.one_plant else result


def as_one_plant(result: PanopticResult) -> PanopticResult:
    if result.leaves is None or result.semantics is not None:
        raise BadFileError("--one-plant is for images that have labels of leaves and no others")
    crop = (result.leaves > 0).astype(np.uint8)
    return replace(result, semantics=crop, plants=crop)


def encode_labels(result: PanopticResult) -> dict[str, np.ndarray]:
    """In PhenoBench's bit depths. Its devkit needs a visibility map beside each map of ids."""
    arrays = (
        {} if result.semantics is None else {SEMANTICS.name: result.semantics.astype(np.uint16)}
    )
    for layer, ids, shown_layer, shown in (
        (PLANTS, result.plants, PLANT_VISIBILITY, result.plant_visibility),
        (LEAVES, result.leaves, LEAF_VISIBILITY, result.leaf_visibility),
    ):
        if ids is not None:
            if ids.max() > MAX_ID:
                raise BadFileError(
                    f"{layer.name} has ids over {MAX_ID:,}, which a PNG cannot hold; "
                    "use count-leaves, or give the image as a GeoTIFF"
                )
            arrays[layer.name] = ids.astype(np.uint16)
            arrays[shown_layer.name] = (
                (ids > 0) * np.uint8(255) if shown is None else shown.astype(np.uint8)
            )
    return arrays if result.boxes is None else arrays | {BOXES.name: result.boxes}


def _check_range(path: Path, values: np.ndarray, highest: int, kind: str) -> None:
    if values.max() > highest:
        raise BadFileError(
            f"unknown {kind} value {values.max()} in {path}; expected 0 to {highest}"
        )


def _from_regions(
    regions: Sequence[Region], size: Size, used: Collection[str], options: LabelOptions
) -> PanopticResult:
    labels = from_regions(regions, size, used)
    return as_one_plant(labels) if options.one_plant else labels


def _remark(labels: PanopticResult) -> str:
    queries = PanopticSettings.model_fields["queries"].default
    remarks = []
    for name, ids in (("plants", labels.plants), ("leaves", labels.leaves)):
        if ids is None:
            remarks.append(f"{name} are not labelled")
        elif (count := np.count_nonzero(ContingencyTable.of(ids).columns[0])) >= queries:
            remarks.append(f"{count} {name}, which with the background outnumber {queries} queries")
    return "; ".join(remarks)


LABELS = LabelFormat[PanopticResult](
    layers=LAYERS,
    classes=CLASSES,
    legend=LEGEND,
    options=["one_plant"],
    read=read_labels,
    encode=encode_labels,
    from_regions=_from_regions,
    to_regions=to_regions,
    draw=draw_result,
    foreground=lambda result: result.plant_pixels,
    remark=_remark,
)
