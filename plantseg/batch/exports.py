"""A finished batch's labels in one file: COCO, or a zip for PhenoBench's server."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from plantseg.batch.options import Request
from plantseg.batch.outputs import Outputs
from plantseg.datasets.formats.coco import COCO_NAME, open_coco
from plantseg.errors import UsageError
from plantseg.instances.regions import SURE, Mark, Region
from plantseg.io.images.read import Size
from plantseg.runtime.files import relative
from plantseg.store.records import ImageRecord
from plantseg.task.labels import AS_WRITTEN, LabelCodec, Sample

# The folders of PhenoBench's two detection tasks, and the number of each class in them.
BOX_FOLDERS = {"plant_bboxes": {"crop": 1, "weed": 2}, "leaf_bboxes": {"leaf": 1}}


def export_names(request: Request, out: Path, outputs: Outputs, images: Sequence[str]) -> list[str]:
    """The files that were asked for, as paths from `out`."""
    exports = request.exports
    names = [COCO_NAME] if exports.coco and not request.shard else []
    if not exports.submission:
        return names
    if not all(layer.predicted_in for layer in outputs.layers):
        raise UsageError("--submission packs folders of labels, which this task does not write")
    if exports.submission.suffix != ".zip":
        raise UsageError(f"--submission {exports.submission} must end in .zip")
    if nested := next((image for image in images if "/" in image), None):
        raise UsageError(f"a submission has no subfolders, as {nested} would; give test/images/")
    return [*names, relative(exports.submission.resolve(), out.resolve())]


def write_coco(
    path: Path, out: Path, labels: LabelCodec[Any], records: Iterable[ImageRecord], polygons: bool
) -> None:
    with open_coco(path, labels.classes, polygons, scored=True) as add:
        for record in records:
            add(record.image, record.size, _objects(out, labels, record))


def write_submission(
    path: Path, out: Path, labels: LabelCodec[Any], records: Iterable[ImageRecord]
) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for folder in (*(layer.predicted_in for layer in labels.predicted), *BOX_FOLDERS):
            archive.mkdir(str(folder))  # the validator looks for the folder's own entry
        for record in records:
            for name in record.layers.values():
                archive.write(out / name, name)
            stem, objects = PurePosixPath(name).stem, list(_objects(out, labels, record))
            for folder, classes in BOX_FOLDERS.items():
                own = (item for item in objects if item.category in classes)
                lines = (_box_line(classes[item.category], item, record.size) for item in own)
                # An entry without the time of writing keeps the same labels' zip the same.
                archive.writestr(zipfile.ZipInfo(f"{folder}/{stem}.txt"), "".join(lines))


def _objects(out: Path, labels: LabelCodec[Any], record: ImageRecord) -> Iterable[Region | Mark]:
    files = {layer: out / name for layer, name in record.layers.items()}
    result = labels.read(Sample(record.image, Path(record.image), files), record.size, AS_WRITTEN)
    return labels.to_regions(labels.with_scores(result, record.tables))


def _box_line(number: int, item: Region | Mark, size: Size) -> str:
    """YOLO's form. The devkit draws its true boxes through the outermost pixels, not round them."""
    (top, bottom), (left, right) = ((side.start, side.stop - 1) for side in item.box)
    x, y = round((left + right) / 2), round((top + bottom) / 2)
    shares = x / size[1], y / size[0], (right - left) / size[1], (bottom - top) / size[0]
    score = SURE if item.score is None else item.score
    return f"{number} {' '.join(f'{value:.6f}' for value in (*shares, score))}\n"
