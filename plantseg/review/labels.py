"""An image's labels as arrays, by layer."""

from plantseg.instances.shades import changed_shades
from plantseg.review.cache import Cache
from plantseg.review.folder import Folder
from plantseg.review.mosaics import Mosaics
from plantseg.runtime.files import json_digest, stamp
from plantseg.store.records import ImageRecord
from plantseg.task.edit import View
from plantseg.task.labels import AS_WRITTEN, Sample
from plantseg.task.types import Arrays

IN_MEMORY = 5  # the image on show, those on either side of it, and a second tab's


class Labels:
    """The arrays are shared between threads, so an edit works on copies."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._cache = folder, Cache[Arrays](IN_MEMORY)
        self._shades = Cache[dict[int, int]](2 * IN_MEMORY)
        self.mosaics = Mosaics(folder)  # whose labels are too large to hold whole

    def version(self, record: ImageRecord) -> str:
        """It changes whenever a label file does."""
        return json_digest([*map(stamp, self._folder.label_paths(record).values())])[:12]

    def get(self, record: ImageRecord, known: Arrays | None = None) -> Arrays:
        """`known` saves reading files that have just been written."""
        version = self.version(record)
        return self._cache.get(record.unit, version, lambda: known or self.read(record))

    def shades(self, record: ImageRecord, view: View) -> dict[int, int]:
        """The instances that would otherwise have the colour of one that they touch."""
        if record.mosaic or not view.shaded or view.shaded[0] not in record.layers:
            return {}
        layer, count = view.shaded
        return self._shades.get(
            (record.unit, layer),
            self.version(record),
            lambda: changed_shades(self.get(record)[layer], count),
        )

    def read(self, record: ImageRecord) -> Arrays:
        folder, image, labels = self._folder, record.image, self._folder.task.labels
        sample = Sample(image, folder.image_path(image), folder.label_paths(record))
        arrays = labels.encode(labels.read(sample, record.size, AS_WRITTEN))
        return {layer: arrays[layer] for layer in sample.labels}
