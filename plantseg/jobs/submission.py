"""`predict --submission`: a batch's label folders as one zip file, for a benchmark's server."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.jobs.outputs import Outputs
from plantseg.runtime.files import replacing
from plantseg.store.output_folder import refuse_foreign

SIGNATURE = b"written by plantseg"  # the archive's comment, by which a rerun knows its own


def check_submission(path: Path, outputs: Outputs, images: Sequence[str], overwrite: bool) -> None:
    if not all(layer.predicted_in for layer in outputs.product.layers):
        raise UsageError("--submission packs folders of labels, which this task does not write")
    if path.suffix != ".zip":
        raise UsageError(f"--submission {path} must end in .zip")
    if nested := next((image for image in images if "/" in image), None):
        raise UsageError(f"a submission has no subfolders, as {nested} would; give test/images/")
    if path.exists() and not overwrite and not _is_ours(path):
        refuse_foreign([path])


def write_submission(path: Path, outputs: Outputs, images: Sequence[str]) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.comment = SIGNATURE
        for layer in outputs.product.layers:
            archive.mkdir(str(layer.predicted_in))  # the validator looks for the folder's own entry
            for image in images:
                name = outputs.of(image)[layer.name]
                archive.write(outputs.folder / name, name)


def _is_ours(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == SIGNATURE
