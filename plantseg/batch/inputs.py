"""Whether a run's inputs go on from those that its folder was made from."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from plantseg.io.images.pages import file_of
from plantseg.runtime.files import absolute
from plantseg.store.folder import Store
from plantseg.store.identity import Identities
from plantseg.store.job import describe_inputs, difference, remaining_inputs
from plantseg.store.journal import IMAGE
from plantseg.store.records import ImageRecord, image_root

SAMPLE = 10  # images are enough to tell a copy from another collection with the same names


def continues(
    store: Store, inputs: Sequence[Path], images: Collection[str], identities: Identities
) -> bool:
    """They do if they take in the earlier inputs, or hold those images after a move or a copy."""
    if not store.job or not (recorded := store.job.get("inputs")):
        return False
    if not difference({"inputs": recorded}, {"inputs": describe_inputs(inputs, store.folder)}):
        return True
    earlier, given = remaining_inputs(store.job, store.folder), set(map(absolute, inputs))
    if earlier and all(given & {path, *path.parents} for path in earlier):
        return True
    names = sorted(unit.name for unit in store.units(IMAGE))
    if not names:
        return not earlier
    if earlier:
        root = image_root(store)
        if any(file_of(root / name).exists() for name in names if name not in images):
            return False  # the tables would lose those
    records = filter(None, (ImageRecord.load(store, name) for name in names if name in images))
    held = [identities.holds(record.image, record.source) for record in islice(records, SAMPLE)]
    if not held:  # they may all have been renamed, as a lone mosaic easily is
        records = filter(None, (ImageRecord.load(store, name) for name in names))
        held = [identities.has_any(images, record.source) for record in islice(records, SAMPLE)]
    return bool(held) and 2 * sum(held) >= len(held)
