"""PhenoBench's label files, to a result and back."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from plantseg.errors import BadFileError, UsageError
from plantseg.field.labels.boxes import encode_boxes, read_boxes
from plantseg.field.labels.drawing import LEGEND, draw_result
from plantseg.field.labels.infer_layout import UNNAMED, survey
from plantseg.field.labels.pseudo_labels import complete
from plantseg.field.labels.regions import AREA_CLASSES, CLASSES, CROWDS, from_regions, to_regions
from plantseg.field.labels.warping import paste_labels, warp_labels
from plantseg.field.result import (
    CROP,
    NOT_CROP,
    PARTIAL_CROP,
    PARTIAL_WEED,
    PLANT_CLASSES,
    SOIL,
    UNKNOWN,
    WEED,
    WHOLE_CLASS,
    PanopticResult,
)
from plantseg.field.settings import PanopticSettings
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regions import BACKGROUND, Mark, Region
from plantseg.instances.table import scores_by
from plantseg.io.images.labels import ADVICE, read_classes, read_ids, read_trimap
from plantseg.io.images.read import Size
from plantseg.task.labels import LabelCodec, LabelOptions, Layer, Sample
from plantseg.task.types import Tables

SEMANTICS = Layer("semantics", predicted_in="semantics")
PLANTS = Layer("plant_instances", predicted_in="plant_instances")
LEAVES = Layer(
    "leaf_instances", aliases=("label", "labels", "leaves"), predicted_in="leaf_instances"
)
PLANT_VISIBILITY = Layer("plant_visibility")
LEAF_VISIBILITY = Layer("leaf_visibility")
VISIBILITIES = (PLANT_VISIBILITY, LEAF_VISIBILITY)
BOXES = Layer("plant_boxes", suffix=".csv", to_bytes=encode_boxes, partial=True)
# Read as semantics, and never written.
CROP_MASKS = Layer("crop_masks", aliases=("crop_mask",), partial=True)
# Last, so that it takes these words from LEAVES, which keeps them for folders of predictions.
EITHER = Layer(UNNAMED, aliases=("label", "labels", "mask", "masks", "annotations"))
LAYERS = (SEMANTICS, PLANTS, LEAVES, *VISIBILITIES, BOXES, CROP_MASKS, EITHER)
VALUES = {BACKGROUND: SOIL, **PLANT_CLASSES, **AREA_CLASSES}
VALUES |= {"partial_crop": PARTIAL_CROP, "partial_weed": PARTIAL_WEED}
MAX_ID = 2**16 - 1


def read_labels(sample: Sample, size: Size, options: LabelOptions) -> PanopticResult:
    def read(layer: Layer) -> np.ndarray | None:
        path = sample.labels.get(layer.name)
        return None if path is None else read_ids(path, size, colours=layer not in VISIBILITIES)

    semantics = _read_semantics(sample, size, options)
    plants, leaves, *visibilities = map(read, (PLANTS, LEAVES, *VISIBILITIES))
    leaves = read(EITHER) if leaves is None else leaves
    for layer, values in zip(VISIBILITIES, visibilities, strict=True):
        if values is not None and values.max() > 255:
            path = sample.labels[layer.name]
            raise BadFileError(f"unknown visibility {values.max()} in {path}; expected 0 to 255")
    boxes = read_boxes(sample.labels[BOXES.name], size) if BOXES.name in sample.labels else None
    if semantics is None and (plants is not None or (leaves is None and boxes is None)):
        raise BadFileError(f"{sample.image} has no semantics to tell its crops from its weeds")
    plant_visibility, leaf_visibility = visibilities
    result = PanopticResult(
        semantics, plants, leaves, plant_visibility, leaf_visibility, boxes=boxes, image_size=size
    )
    return _as_meant(result, options)


def _read_semantics(sample: Sample, size: Size, options: LabelOptions) -> np.ndarray | None:
    if path := sample.labels.get(SEMANTICS.name):
        if options.class_map:
            usual = {value: value for value in VALUES.values()}
            return read_classes(path, size, options.class_map, VALUES, usual)
        values = read_ids(path, size)
        if values.max() > PARTIAL_WEED:
            strange = values[(values > PARTIAL_WEED) & (values != NOT_CROP) & (values != UNKNOWN)]
            if strange.size:
                listed = ", ".join(map(str, np.unique(strange)[:8]))
                raise BadFileError(f"unknown semantic value {listed} in {path}; {ADVICE}")
        return values
    if path := sample.labels.get(CROP_MASKS.name):
        crop, unknown = read_trimap(path, size)
        values = np.where(crop, np.uint8(CROP), np.uint8(NOT_CROP))
        return values if unknown is None else np.where(unknown, np.uint8(UNKNOWN), values)
    return None


def _as_meant(result: PanopticResult, options: LabelOptions) -> PanopticResult:
    result = as_one_plant(result) if options.one_plant else result
    if options.crops_only and result.semantics is not None:
        semantics = np.where(result.semantics == SOIL, np.uint8(NOT_CROP), result.semantics)
        return replace(result, semantics=semantics)
    return result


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


def _with_scores(result: PanopticResult, tables: Tables) -> PanopticResult:
    return replace(
        result,
        plant_scores=scores_by("plant_id", tables.get("plants", ())),
        leaf_scores=scores_by("leaf_id", tables.get("leaves", ())),
    )


def _from_regions(
    regions: Sequence[Region | Mark], size: Size, used: Collection[str], options: LabelOptions
) -> PanopticResult:
    return _as_meant(from_regions(regions, size, used), options)


def _refuse_unmarked_weeds(every: Iterable[PanopticResult], options: LabelOptions) -> None:
    if options.crops_only and options.no_weeds:
        raise UsageError("pass --crops-only or --no-weeds, not both")
    if options.crops_only or options.no_weeds or options.one_plant:
        return
    has_crops_on_soil = False
    for labels in every:
        classes = WHOLE_CLASS[labels.known_semantics]
        if (classes == WEED).any() or (labels.boxes is not None and WEED in labels.boxes[:, 0]):
            return
        has_crops_on_soil |= bool((classes == CROP).any() and (classes == SOIL).any())
    if has_crops_on_soil:
        raise UsageError(
            "no label marks a weed, so any weeds in the images would be taught as soil.\n"
            "Pass --crops-only if weeds were not marked, or --no-weeds if there are none."
        )


def _remark(labels: PanopticResult) -> str:
    queries = PanopticSettings.model_fields["queries"].default
    remarks = []
    for name, ids in (("plants", labels.plants), ("leaves", labels.leaves)):
        if ids is None and name == "plants" and labels.boxes is not None:
            remarks.append("plants have no outlines")
        elif ids is None:
            remarks.append(f"{name} are not labelled")
        elif (count := np.count_nonzero(ContingencyTable.of(ids).columns[0])) >= queries:
            remarks.append(f"{count} {name}, which with the background outnumber {queries} queries")
    return "; ".join(remarks)


LABELS = LabelCodec[PanopticResult](
    layers=LAYERS,
    classes=CLASSES,
    legend=LEGEND,
    options=["one_plant", "crops_only", "no_weeds", "labels_hold", "class_map"],
    read=read_labels,
    encode=encode_labels,
    from_regions=_from_regions,
    to_regions=to_regions,
    with_scores=_with_scores,
    draw=draw_result,
    foreground=lambda result: result.plant_pixels,
    remark=_remark,
    survey=survey,
    warp=warp_labels,
    paste=paste_labels,
    crowds=CROWDS,
    partial_classes=[name for name in AREA_CLASSES if name not in CLASSES],
    complete=complete,
    refuse_ambiguous=_refuse_unmarked_weeds,
)
