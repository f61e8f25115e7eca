"""Which image file an annotation means. Tools record paths as they were on another machine."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

from plantseg.datasets.formats.shapes import Annotated
from plantseg.errors import UsageError
from plantseg.io.names import NameIndex, plain


def locate_images(
    records: Sequence[Annotated], images: Collection[Path]
) -> tuple[dict[Path, Annotated], list[Annotated]]:
    """The record of each image that has one, and the records whose image is not there."""
    namesakes = NameIndex((plain(path.name), path) for path in images)
    folders = {path.parent for path in images}
    claims, missing = defaultdict(list), []
    for record in records:
        candidates = namesakes.find([plain(_parts(record)[-1])])
        # If it lies among its images, a namesake elsewhere is not the one.
        if record.file.parent in folders:
            home = record.file.parent
            candidates = [p for p in candidates if p.is_relative_to(home) or ".." in _parts(record)]
        ranked = sorted(((_likeness(record, path), path) for path in candidates), reverse=True)
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise UsageError(
                f"{record.image} in {record.file} could be {ranked[0][1]} or {ranked[1][1]}"
            )
        if ranked:
            claims[ranked[0][1]].append(record)
        else:
            missing.append(record)

    # With `a/1.jpg` gone, its record claims `b/1.jpg`, and must lose to that image's own.
    found = {}
    for path, rivals in claims.items():
        rivals.sort(key=lambda record: _likeness(record, path), reverse=True)
        if len(rivals) > 1 and _likeness(rivals[0], path) == _likeness(rivals[1], path):
            raise UsageError(
                f"{path} is labelled in both {rivals[0].file} and {rivals[1].file}; "
                "give the one file to use as SOURCE"
            )
        found[path] = rivals[0]
        missing += rivals[1:]
    return found, missing


def _likeness(record: Annotated, path: Path) -> tuple[int, int, bool, int]:
    """First how alike the paths end, then how near the image lies to the JSON file.

    CVAT keeps the images of `instances_train.json` in `images/train/`, which settles the rest.
    """
    return (
        _in_common(_parts(record)[::-1], path.parts[::-1]),
        _in_common(record.file.parent.parts, path.parent.parts),
        record.file.stem.partition("_")[2] in path.parts,
        -len(path.parts),
    )


def _parts(record: Annotated) -> list[str]:
    return re.split(r"[\\/]", str(record.image))


def _in_common(one: Sequence[str], other: Sequence[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
