"""Label files that a person has renamed or copied together with their images."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from plantseg.batch.plan import Plan
from plantseg.errors import BadFileError
from plantseg.store.folder import Owner
from plantseg.store.journal import Record, Unit, Written
from plantseg.store.records import ImageRecord


class Renames:
    """The records that make the journal agree with such renames, swaps and copies.

    An image has unexplained labels at its name, and its content is that of another record. The
    labels are that record's if they have its digests, or if it has lost its own.
    """

    def __init__(self, plan: Plan, pending: Sequence[str]) -> None:
        """It only reads."""
        self._plan, self._store = plan, plan.store
        self._renamed: dict[Unit, Record] = {}
        self._copies: list[ImageRecord] = []
        self._by_content, self._by_labels = defaultdict[str, list[str]](list), dict[str, str]()
        suspects = list(filter(self._is_unexplained, pending))
        for record in ImageRecord.load_all(self._store) if suspects else ():
            if record.layers:
                for digest in record.source.digests:
                    self._by_content[digest].append(record.image)
                self._by_labels |= {w.edit or w.digest: record.image for w in record.files.values()}
        for image in suspects:
            for old in self._twins(image):
                if self._take_copy(old, image) or self._take_rename(old, image):
                    break

    @property
    def files(self) -> set[str]:
        """Those that have turned out to be plantseg's."""
        copied = {name for record in self._copies for name in record.files}
        return copied.union(*(record.files for record in self._renamed.values()))

    def save(self) -> None:
        """A copy gets hidden files of its own, as no two records may share one."""
        store = self._store
        store.adopt(list(self._renamed.values()))
        for record in self._copies:
            with store.write(record.unit, record.key) as draft:
                for kind, name in record.parts.items():
                    record.parts[kind] = record.part_name(kind)
                    shutil.copyfile(store.folder / name, draft.path(record.parts[kind]))
                draft.kept, draft.data = record.files, record.as_record().data

    def _take_copy(self, old: ImageRecord, image: str) -> bool:
        """The old image is still there with its labels. Any layer that was not copied is made."""
        plan, now = self._plan, old.inspected(self._store)
        is_there = old.image in plan.outputs.stems and plan.identities.holds(old.image, old.source)
        if not is_there or any(self._has_lost(old, name) for name in self._label_names(old)):
            return False
        wanted = plan.outputs.layers_of(image, also=old.optional)
        copied = {k: name for k, name in wanted.items() if (self._store.folder / name).exists()}
        originals = now.label_files
        if not all(k in originals and self._holds(copied[k], originals[k]) for k in copied):
            return False
        copy = replace(
            old,
            image=image,
            files={name: old.label_files[layer] for layer, name in copied.items()},
            layers={layer: name for layer, name in wanted.items() if layer in old.layers},
            parts={kind: name for kind, name in old.parts.items() if name in now.files},
            mosaic=old.mosaic and "copied",  # its maps are named after it
        )
        self._copies.append(copy)
        return True

    def _take_rename(self, old: ImageRecord, image: str) -> bool:
        wanted = self._plan.outputs.layers_of(image, also=old.optional)
        if old.layers.keys() != wanted.keys():
            return False
        names = {name: wanted[layer] for layer, name in old.layers.items() if name in old.files}
        files = {new: old.files[name] for name, new in names.items()}
        arrived = all(self._holds(name, written) for name, written in files.items())
        if not (names and (arrived or all(self._has_lost(old, name) for name in names))):
            return False
        files |= {name: old.files[name] for name in old.parts.values() if name in old.files}
        new = replace(old, image=image, files=files, layers=wanted)
        new.mosaic = old.mosaic and "renamed"
        self._renamed[new.unit] = new.as_record()
        others = {n: w for n, w in old.files.items() if n not in names and n not in files}
        self._renamed.setdefault(old.unit, Record(old.unit, files=others))
        return True

    def _twins(self, image: str) -> list[ImageRecord]:
        try:
            digests = self._plan.identities.of(image).digests
        except BadFileError:
            return []
        names = dict.fromkeys(name for digest in digests for name in self._by_content[digest])
        return [record for name in names if (record := ImageRecord.load(self._store, name))]

    def _label_names(self, record: ImageRecord) -> list[str]:
        return [name for name in record.layers.values() if name in record.files]

    def _has_lost(self, record: ImageRecord, name: str) -> bool:
        seen = self._store.inspect(name, record.files[name])
        if seen is None:
            return True
        is_unseen = seen.edit != record.files[name].edit
        return is_unseen and self._by_labels.get(seen.edit or "", record.image) != record.image

    def _holds(self, name: str, written: Written) -> bool:
        """Whether the file has the labels that were last seen in another."""
        seen = self._store.inspect(name, written)
        return seen is not None and seen.edit == written.edit

    def _is_unexplained(self, image: str) -> bool:
        names = self._plan.outputs.layers_of(image).values()
        owners = set(map(self._store.owner, names)) - {Owner.ABSENT}
        if not owners or Owner.OURS in owners:
            return False
        record = ImageRecord.load(self._store, image)
        return record is None or not self._plan.identities.holds(image, record.source)
