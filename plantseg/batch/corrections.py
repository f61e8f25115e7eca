"""A correction belongs to an image's content, whatever that image is called.

Labels that a person has accepted are treated as corrections are.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from plantseg.batch.outputs import Outputs
from plantseg.errors import BadFileError
from plantseg.runtime.files import json_digest, stamp
from plantseg.store.folder import Store
from plantseg.store.images import IMAGE, content_keys, corrected_layers, describes, identify
from plantseg.store.journal import Record, Unit
from plantseg.store.verdicts import ACCEPTED, Verdicts

log = logging.getLogger(__name__)

CORRECTION = "correction"  # the kind of unit that holds labels which are set aside
Layers = Callable[[Record], list[str]]


def follow_corrections(
    store: Store, verdicts: Verdicts, root: Path, outputs: Outputs, pending: Sequence[str]
) -> None:
    """Set aside each correction that no longer fits its image, and give it to the one it fits.

    All are set aside first, so two images may swap names. One whose image is merely gone stays.
    """
    by_size = defaultdict(list)
    for image in pending:
        by_size[(stamp(root / image) or [-1])[0]].append(image)

    @cache
    def by_content(size: int) -> dict[str, list[str]]:
        found = defaultdict(list)
        for image in by_size.get(size, ()):
            with suppress(BadFileError):
                for key in content_keys(identify(root / image)):
                    found[key].append(image)
        return found

    def matching(record: Record) -> list[str]:
        source = record.data["source"]
        return by_content(source["stamp"][0]).get(content_keys(source)[0], [])

    def reviewed(record: Record) -> list[str]:
        if verdicts.of(record) == ACCEPTED:
            return list(record.data["layers"])
        return corrected_layers(store, record)

    waiting, moved = set(pending), {}
    for record in filter(None, map(store.get, store.units(IMAGE))):
        image, layers = record.unit.name, record.data.get("layers")
        if not layers or not (image in waiting or record.data["source"]["stamp"][0] in by_size):
            continue
        if not reviewed(record):
            continue
        if describes(record, root / image):
            wanted = outputs.layers_of(image) if image in waiting else layers
            if (optional := record.data.get("optional")) in layers:  # it need not be asked for
                wanted = {optional: layers[optional]} | wanted
            misplaced = any(layers[layer] != wanted.get(layer) for layer in reviewed(record))
        else:
            misplaced = (image in waiting and os.access(root / image, os.R_OK)) or bool(
                matching(record)
            )
        if misplaced:
            unit = Unit(CORRECTION, json_digest([image, record.data["source"]]))
            present = [name for name in layers.values() if stamp(store.folder / name)]
            names = {name: store.aside_name(name) for name in present if name in record.files}
            record.data["layers"] = {k: names[name] for k, name in layers.items() if name in names}
            store.transfer(record, unit, names)
            moved[unit] = image

    # The latest correction of any one content comes first.
    for record in filter(None, map(store.get, reversed(store.units(CORRECTION)))):
        aside = [store.folder / name for name in record.files]
        restored = bool(aside) and any(
            _restore(store, record, outputs, i, reviewed) for i in matching(record)
        )
        if record.unit in moved and not restored:
            log.warning(
                "The correction of %s no longer fits that image or this job, so it is set aside "
                "as %s.",
                moved[record.unit],
                ", ".join(map(str, aside)),
            )


def _restore(store: Store, record: Record, outputs: Outputs, image: str, reviewed: Layers) -> bool:
    wanted, own = outputs.layers_of(image), store.get(Unit(IMAGE, image))
    names = {
        name: wanted[layer]
        for layer, name in record.data["layers"].items()
        if layer in wanted and Path(name).suffix == Path(wanted[layer]).suffix
        if stamp(store.folder / name)
    }
    edited = {record.data["layers"][layer] for layer in reviewed(record)}
    if not edited or edited - names.keys() or (own and reviewed(own)):
        return False
    record.data["layers"] = wanted
    store.transfer(record, Unit(IMAGE, image), names)
    log.info("An earlier correction fits %s, and is now its label.", image)
    return True
