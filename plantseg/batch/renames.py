"""Label files that a person has renamed together with their images."""

from collections.abc import Sequence
from dataclasses import replace

from plantseg.batch.plan import Plan
from plantseg.errors import BadFileError
from plantseg.store.folder import Owner
from plantseg.store.journal import Record, Unit, Written
from plantseg.store.records import ImageRecord


def renamed_records(plan: Plan, pending: Sequence[str]) -> list[Record]:
    """The records to add so that the journal agrees with such renames, swaps included.

    An image has unexplained labels at its name, and its content is that of another record. The
    labels are that record's if they have its digests, or if it has lost its own.
    """
    store, suspects = plan.store, [image for image in pending if _is_unexplained(plan, image)]
    if not suspects:
        return []
    by_content, by_labels = dict[str, str](), dict[str, str]()
    for record in ImageRecord.load_all(store):
        if record.layers:
            by_content |= dict.fromkeys(record.source.digests, record.image)
            by_labels |= {w.edit or w.digest: record.image for w in record.files.values()}

    def has_lost(record: ImageRecord, name: str) -> bool:
        seen = store.inspect(name, record.files[name])
        return seen is None or by_labels.get(seen.edit or "", record.image) != record.image

    def is_as_last_seen(name: str, written: Written) -> bool:
        seen = store.inspect(name, written)
        return seen is not None and seen.edit == written.edit

    records: dict[Unit, Record] = {}
    for image in suspects:
        try:
            known = next(filter(None, map(by_content.get, plan.identities.of(image).digests)), "")
        except BadFileError:
            continue
        if (old := ImageRecord.load(store, known)) is None:
            continue
        wanted = plan.outputs.layers_of(image, also=old.optional)
        if old.layers.keys() != wanted.keys():
            continue
        names = {name: wanted[layer] for layer, name in old.layers.items() if name in old.files}
        files = {new: old.files[name] for name, new in names.items()}
        arrived = all(is_as_last_seen(name, written) for name, written in files.items())
        if names and (arrived or all(has_lost(old, name) for name in names)):
            files |= {name: old.files[name] for name in old.parts.values() if name in old.files}
            new = replace(old, image=image, files=files, layers=wanted)
            new.mosaic = old.mosaic and "renamed"  # its maps are named after it
            records[new.unit] = new.as_record()
            others = {n: w for n, w in old.files.items() if n not in names and n not in files}
            records.setdefault(old.unit, Record(old.unit, files=others))
    return list(records.values())


def _is_unexplained(plan: Plan, image: str) -> bool:
    owners = {plan.store.owner(name) for name in plan.outputs.layers_of(image).values()}
    if not owners or not owners <= {Owner.EDITED, Owner.FOREIGN}:
        return False
    record = ImageRecord.load(plan.store, image)
    return record is None or not plan.identities.holds(image, record.source)
