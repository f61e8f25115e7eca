"""`predict --coco`: a finished batch's label images as one COCO file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from plantseg.datasets.formats.coco import COCO_NAME, open_coco
from plantseg.runtime.files import BOOKKEEPING
from plantseg.runtime.progress import track
from plantseg.store.output_folder import EditableFile, refuse_foreign

if TYPE_CHECKING:
    from plantseg.jobs.image_job import BatchJob


def check_coco(out: Path) -> None:
    """The file is meant to be corrected, so it is replaced only while it is as it was written."""
    if _file(out).is_foreign:
        refuse_foreign([out / COCO_NAME])


def write_coco(job: "BatchJob", images: Sequence[str]) -> None:
    out = job.outputs.folder
    draft = out / BOOKKEEPING / COCO_NAME
    with open_coco(draft, job.engine.classes) as add:
        for entry in track(map(job.journal.get, images), len(images), "Exported"):
            if entry and entry.summary["status"] == "ok":
                size = entry.summary["height"], entry.summary["width"]
                add(entry.image, size, job.engine.to_regions(job.saved_result(entry.image, size)))
    _file(out).put(draft)


def _file(out: Path) -> EditableFile:
    return EditableFile(out / COCO_NAME, out / BOOKKEEPING / "coco-hashes")
