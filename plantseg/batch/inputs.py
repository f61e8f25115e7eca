"""A run's inputs: any that have to be fetched, and whether they go on from its folder's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from plantseg.batch.options import ELSEWHERE, request_type
from plantseg.errors import BadFileError, UsageError
from plantseg.io.addresses import is_address
from plantseg.io.images.geotiff import read_headers
from plantseg.io.images.pages import file_of
from plantseg.io.images.read import count_pages
from plantseg.remote.listing import Source
from plantseg.runtime.files import absolute
from plantseg.store.discovery import are_remote
from plantseg.store.folder import Store
from plantseg.store.identity import Identities
from plantseg.store.job import describe_inputs, difference, remaining_inputs
from plantseg.store.journal import IMAGE
from plantseg.store.records import ImageRecord, image_root
from plantseg.store.remote import RemoteImages

SAMPLE = 10  # images are enough to tell a copy from another collection with the same names
MAX_CONNECTIONS = 64


@contextmanager
def open_remote(
    command: str, inputs: Sequence[Source], given: Mapping[str, Any]
) -> Iterator[RemoteImages | None]:
    """None for inputs that are all on this machine."""
    model = request_type(command)
    own = {k: x for k, x in given.items() if x is not None and model.about(k).group == ELSEWHERE}
    if not are_remote(inputs):
        if own:
            raise UsageError(f"{model.flag(min(own))} is for images that are fetched, and none is")
        yield None
        return
    if not 0 < own.get("connections", 1) <= MAX_CONNECTIONS:
        raise UsageError(f"--connections takes a number from 1 to {MAX_CONNECTIONS}")
    remote = RemoteImages(inputs, **own)
    with remote.cache:
        yield remote


def check_fetched(root: Path, image: str, takes_mosaics: bool) -> None:
    """What a file holds is not known until it is here, and its rows were planned before that."""
    if (pages := count_pages(root / image)) > 1:
        raise BadFileError(f"{image} has {pages} pages; download it, to get a row for each")
    if takes_mosaics and any(own.georeferenced for own in read_headers(root, [image]).values()):
        raise BadFileError(f"{image} is a mosaic; download it, or pass --ignore-georeference")


def continues(
    store: Store, inputs: Sequence[Source], images: Collection[str], identities: Identities
) -> bool:
    """They do if they take in the earlier inputs, or hold those images after a move or a copy."""
    if not store.job or not (recorded := store.job.get("inputs")):
        return False
    if not difference({"inputs": recorded}, {"inputs": describe_inputs(inputs, store.folder)}):
        return True
    earlier = remaining_inputs(store.job, store.folder)
    addresses = set(filter(is_address, recorded["relative"]))
    given = {absolute(path) for path in inputs if isinstance(path, Path)}
    takes_in = all(given & {path, *path.parents} for path in earlier) and addresses <= {*inputs}
    if (earlier or addresses) and takes_in:
        return True
    names = sorted(unit.name for unit in store.units(IMAGE))
    if not names:
        return not earlier
    if addresses or (earlier and isinstance(identities, RemoteImages)):
        if not all(name in images for name in names):
            return False
    elif earlier:
        root = image_root(store)
        if any(file_of(root / name).exists() for name in names if name not in images):
            return False  # the tables would lose those
    records = filter(None, (ImageRecord.load(store, name) for name in names if name in images))
    held = [identities.holds(record.image, record.source) for record in islice(records, SAMPLE)]
    if not held:  # they may all have been renamed, as a lone mosaic easily is
        records = filter(None, (ImageRecord.load(store, name) for name in names))
        held = [identities.has_any(images, record.source) for record in islice(records, SAMPLE)]
    return bool(held) and 2 * sum(held) >= len(held)
