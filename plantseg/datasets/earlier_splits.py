"""The splits that an earlier `prep` gave the same images, which a later one keeps.

A model that goes on from the last round's has seen that round's training images.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from plantseg.datasets.predictions import Reviewed
from plantseg.errors import UsageError
from plantseg.io.documents import read_json
from plantseg.reports.report import REPORT_NAME
from plantseg.runtime.files import BOOKKEEPING, json_digest, write_atomically
from plantseg.task.labels import IMAGES, SPLITS

log = logging.getLogger(__name__)


def splits_in_dataset(out: Path, names: Sequence[str], how: Mapping[str, Any]) -> dict[str, str]:
    """By name, from the dataset that is about to be replaced, if it has these settings."""
    settings = _read(out / REPORT_NAME).get("settings")
    if not (isinstance(settings, dict) and all(settings.get(key) == how[key] for key in how)):
        return {}
    return {name: x for name in names for x in SPLITS if (out / x / IMAGES / name).exists()}


class ReviewSplits:
    """Kept in the folder under review, as each round of review has a dataset of its own."""

    def __init__(self, source: Reviewed, how: Mapping[str, Any]) -> None:
        self._path = source.store.folder / BOOKKEEPING / f"splits-{json_digest(how)}.json"
        self._digests = {name: source.digest(name) for name in source.records}
        self._by_digest = _read(self._path)

    def by_name(self) -> dict[str, str]:
        given = {name: self._by_digest.get(digest) for name, digest in self._digests.items()}
        return {name: split for name, split in given.items() if split in SPLITS}

    def save(self, splits: Mapping[str, str]) -> None:
        self._by_digest |= {self._digests[name]: split for name, split in splits.items()}
        try:
            write_atomically(self._path, json.dumps(self._by_digest).encode())
        except OSError as error:
            log.warning(
                "Cannot write %s (%s), so a later round may split the images otherwise.",
                self._path,
                error.strerror,
            )


def _read(path: Path) -> dict[str, Any]:
    try:
        content = read_json(path) if path.is_file() else {}
    except UsageError:  # --overwrite may be given a folder of someone else's
        return {}
    return content if isinstance(content, dict) else {}
