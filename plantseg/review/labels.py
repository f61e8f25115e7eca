"""An image's labels as arrays, by layer."""

from plantseg.io.images.read import Size
from plantseg.review.cache import Cache
from plantseg.review.folder import Folder
from plantseg.runtime.files import json_digest, stamp
from plantseg.store.journal import Record
from plantseg.task.labels import AS_WRITTEN, Sample
from plantseg.task.types import Arrays

IN_MEMORY = 5  # the image on show, those on either side of it, and a second tab's


class Labels:
    """The arrays are shared between threads, so an edit works on copies."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._cache = folder, Cache[Arrays](IN_MEMORY)

    def version(self, record: Record) -> str:
        """It changes whenever a label file does."""
        return json_digest([*map(stamp, self._folder.label_paths(record).values())])[:12]

    def get(self, record: Record, known: Arrays | None = None) -> Arrays:
        """`known` saves reading files that have just been written."""
        version = self.version(record)
        return self._cache.get(record.unit, version, lambda: known or self.read(record))

    def read(self, record: Record) -> Arrays:
        folder, image, labels = self._folder, record.unit.name, self._folder.task.labels
        sample = Sample(image, folder.image_path(image), folder.label_paths(record))
        arrays = labels.encode(labels.read(sample, size_of(record), AS_WRITTEN))
        return {layer: arrays[layer] for layer in sample.labels}


def size_of(record: Record) -> Size:
    row = record.data["tables"]["images"][0]
    return row["height"], row["width"]
