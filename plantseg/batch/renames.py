"""Label files that a person has renamed together with their images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from plantseg.batch.outputs import Outputs
from plantseg.errors import BadFileError
from plantseg.store.folder import Owner, Store
from plantseg.store.images import IMAGE, content_keys, describes, identify
from plantseg.store.journal import Record, Unit, Written


def renamed_records(
    store: Store, root: Path, outputs: Outputs, pending: Sequence[str]
) -> list[Record]:
    """The records to add so that the journal agrees with such renames, swaps included.

    An image has unexplained labels at its name, and its content is that of another record. The
    labels are that record's if they have its digests, or if it has lost its own.
    """
    suspects = [image for image in pending if _has_unexplained_labels(store, root, outputs, image)]
    if not suspects:
        return []
    by_content, digests = dict[str, Unit](), dict[str, Unit]()
    for record in filter(None, map(store.get, store.units(IMAGE))):
        if record.data.get("layers"):
            by_content[content_keys(record.data["source"])[0]] = record.unit
            digests |= {w.edit or w.digest: record.unit for w in record.files.values()}

    def has_lost(record: Record, name: str) -> bool:
        seen = store.inspect(name, record.files[name])
        return seen is None or digests.get(seen.edit or "", record.unit) != record.unit

    def is_as_last_seen(name: str, written: Written) -> bool:
        seen = store.inspect(name, written)
        return seen is not None and seen.edit == written.edit

    records: dict[Unit, Record] = {}
    for image in suspects:
        try:
            unit = next(
                filter(None, map(by_content.get, content_keys(identify(root / image)))), None
            )
        except BadFileError:
            continue
        old, wanted = unit and store.get(unit), outputs.layers_of(image)
        if old is None or old.data["layers"].keys() != wanted.keys():
            continue
        names = {name: wanted[k] for k, name in old.data["layers"].items() if name in old.files}
        files = {new: old.files[name] for name, new in names.items()}
        arrived = all(is_as_last_seen(name, written) for name, written in files.items())
        if names and (arrived or all(has_lost(old, name) for name in names)):
            own, data = Unit(IMAGE, image), old.data | {"layers": wanted}
            records[own] = replace(old, unit=own, files=files, data=data)
            others = {name: written for name, written in old.files.items() if name not in names}
            records.setdefault(old.unit, Record(old.unit, files=others))
    return list(records.values())


def _has_unexplained_labels(store: Store, root: Path, outputs: Outputs, image: str) -> bool:
    owners = {store.owner(name) for name in outputs.layers_of(image).values()}
    if not owners or not owners <= {Owner.EDITED, Owner.FOREIGN}:
        return False
    record = store.get(Unit(IMAGE, image))
    return record is None or not describes(record, root / image)
