"""A result belongs to an image's pixels, whatever that image is called.

Labels that a person has corrected or accepted are never dropped: they are set aside until an image
fits them. Any other result follows only a plain rename, as it can always be predicted again.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from plantseg.batch.mosaic.tiles import move_tiles
from plantseg.batch.plan import Plan
from plantseg.errors import BadFileError
from plantseg.io.images.pages import file_of
from plantseg.runtime.files import json_digest, stamp
from plantseg.runtime.pipeline import prefetch_map
from plantseg.store.journal import CORRECTION, IMAGE, Unit
from plantseg.store.records import STALE, ImageRecord
from plantseg.store.verdicts import ACCEPTED, result_digest

log = logging.getLogger(__name__)


def heirs(plan: Plan, pending: Sequence[str]) -> list[str]:
    """The finished images that are copies of a reviewed one which is gone, and lack its labels."""
    store, results = plan.store, dict[str, str]()
    absent = (unit.name for unit in store.units(IMAGE) if unit.name not in plan.outputs.stems)
    for record in filter(None, (ImageRecord.load(store, image) for image in absent)):
        record = record.inspected(store)
        if record.edited or plan.verdicts.is_accepted(record):
            results |= dict.fromkeys(record.source.digests, result_digest(record))
    finished = set(plan.images) - set(pending) if results else ()
    found = []
    for record in filter(None, (ImageRecord.load(store, image) for image in finished)):
        left = {results[digest] for digest in record.source.digests if digest in results}
        if left and result_digest(record) not in left:
            found.append(record.image)
    return found


class Follower:
    """Hands results to the `pending` images that they fit. The caller holds the folder's lock."""

    def __init__(self, plan: Plan, pending: Sequence[str]) -> None:
        self._plan, self._store, self._pending = plan, plan.store, set(pending)

    def run(self) -> None:
        """All corrections are set aside first, so two images may swap names."""
        store, moved, orphans = self._store, {}, []
        for record in ImageRecord.load_all(store):
            image = record.image
            is_settled = image in self._plan.outputs.stems and image not in self._pending
            if is_settled and self._plan.is_untouched(record):
                continue
            if not self._reviewed(record):
                if image not in self._plan.outputs.stems and self._plan.has_predicted(record):
                    orphans.append(image)
            elif self._is_misplaced(record):
                moved[self._set_aside(record)] = image

        for unit in reversed(store.units(CORRECTION)):  # the latest of any one image comes first
            if (aside := ImageRecord.of(store.get(unit))) and aside.files:
                restored = any(self._restore(unit, aside, image) for image in self._fitting(aside))
                if unit in moved and not restored:
                    log.warning(
                        "The correction of %s no longer fits that image or this job, so it is set "
                        "aside as %s.",
                        moved[unit],
                        ", ".join(str(store.folder / name) for name in aside.layers.values()),
                    )
        for image in orphans:
            self._follow_rename(image)

    def _reviewed(self, record: ImageRecord) -> list[str]:
        """The layers that are a person's."""
        if self._plan.verdicts.of(record) == ACCEPTED:
            return list(record.layers)
        return record.inspected(self._store).edited

    def _is_misplaced(self, record: ImageRecord) -> bool:
        """One whose image is merely gone stays."""
        image = record.image
        if not self._plan.identities.holds(image, record.source):
            is_replaced = image in self._pending and os.access(
                file_of(self._plan.root / image), os.R_OK
            )
            return is_replaced or any(self._fitting(record))
        if image not in self._pending:
            return False
        wanted = self._plan.outputs.layers_of(image, also=record.optional)
        return any(record.layers[layer] != wanted.get(layer) for layer in self._reviewed(record))

    def _set_aside(self, record: ImageRecord) -> Unit:
        store, unit = (
            self._store,
            Unit(CORRECTION, json_digest([record.image, vars(record.source)])),
        )
        present = [name for name in record.layers.values() if stamp(store.folder / name)]
        names = {name: store.aside_name(name) for name in present if name in record.files}
        self._hand_over(record.unit, record, unit, names)
        return unit

    def _restore(self, unit: Unit, record: ImageRecord, image: str) -> bool:
        names, own = self._names_for(record, image), ImageRecord.load(self._store, image)
        theirs = {record.layers[layer] for layer in self._reviewed(record)}
        if not theirs or theirs - names.keys() or (own and self._reviewed(own)):
            return False
        self._hand_over(unit, record, Unit(IMAGE, image), names)
        log.info("An earlier correction fits %s, and is now its label.", image)
        return True

    def _follow_rename(self, old_name: str) -> None:
        """Only files of its size are read, so that a removed image does not slow a batch down."""
        record, identities = ImageRecord.load(self._store, old_name), self._plan.identities
        for image in self._by_size.get(record.source.stamp[0], ()) if record else ():
            assert record
            if not ImageRecord.load(self._store, image) and identities.holds(image, record.source):
                names = self._names_for(record, image)
                if len(names) == len(record.layers):
                    self._hand_over(record.unit, record, Unit(IMAGE, image), names)
                    if record.mosaic:
                        move_tiles(self._store, old_name, image)
                return

    def _names_for(self, record: ImageRecord, image: str) -> dict[str, str]:
        """The names that the record's label files would have as those of `image`."""
        wanted = self._plan.outputs.layers_of(image, also=record.optional)
        return {
            name: wanted[layer]
            for layer, name in record.layers.items()
            if layer in wanted and Path(name).suffix == Path(wanted[layer]).suffix
            if name in record.files and stamp(self._store.folder / name)
        }

    def _hand_over(self, unit: Unit, record: ImageRecord, to: Unit, names: dict[str, str]) -> None:
        record.layers = {k: names[name] for k, name in record.layers.items() if name in names}
        if record.mosaic:  # its maps are named after it
            record.measurements = dict.fromkeys(record.measurements, STALE)
        hidden = {name: name for name in record.parts.values() if name in record.files}
        self._store.transfer(unit, record.as_record(), to, names | hidden)

    def _fitting(self, record: ImageRecord) -> Iterator[str]:
        found = (image for digest in record.source.digests for image in self._by_digest[digest])
        return iter(dict.fromkeys(found))

    @cached_property
    def _by_digest(self) -> dict[str, list[str]]:
        def digests(image: str) -> list[str]:
            with suppress(BadFileError):
                return self._plan.identities.of(image).digests
            return []

        found, images = defaultdict(list), sorted(self._pending)
        for image, own in zip(images, prefetch_map(digests, images), strict=True):
            for digest in own:
                found[digest].append(image)
        return found

    @cached_property
    def _by_size(self) -> dict[int, list[str]]:
        found = defaultdict(list)
        for image in sorted(self._pending):
            found[(stamp(file_of(self._plan.root / image)) or [-1])[0]].append(image)
        return found
