"""A finished batch's labels in one file: COCO, or a zip for PhenoBench's server."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from plantseg.batch.options import Request
from plantseg.batch.outputs import Outputs
from plantseg.datasets.formats.coco import COCO_NAME, open_coco
from plantseg.errors import UsageError
from plantseg.runtime.files import relative
from plantseg.store.records import ImageRecord
from plantseg.task.labels import AS_WRITTEN, LabelCodec, Sample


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
    path: Path,
    root: Path,
    out: Path,
    labels: LabelCodec[Any],
    records: Iterable[ImageRecord],
    polygons: bool,
) -> None:
    with open_coco(path, labels.classes, polygons) as add:
        for record in records:
            image, size = record.image, record.size
            files = {layer: out / name for layer, name in record.layers.items()}
            result = labels.read(Sample(image, root / image, files), size, AS_WRITTEN)
            add(image, size, labels.to_regions(result))


def write_submission(path: Path, out: Path, outputs: Outputs, images: Sequence[str]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for layer in outputs.layers:
            archive.mkdir(str(layer.predicted_in))  # the validator looks for the folder's own entry
            for image in images:
                name = outputs.layers_of(image)[layer.name]
                archive.write(out / name, name)
