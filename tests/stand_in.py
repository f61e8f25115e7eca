"""A back end that answers from the ground truth, which is painted into the image itself.

It takes the place of the field network alone, so the shipped decoder and classifier run after it.
"""

import shutil
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import save_file

from plantseg.field.labels.synthetic import generate_field
from plantseg.field.predict.decode import MIN_AREA
from plantseg.field.result import CROP, WEED, WHOLE_CLASS
from plantseg.inference.backends.base import BackendInfo
from plantseg.inference.models import WEIGHTS, find_model
from plantseg.instances.contingency import ContingencyTable
from plantseg.io.model_file import header_metadata

# A plant's pixel spreads its class, plant and leaf over the low six bits of each channel.
LABEL_VALUES, SHADES = (4, 256, 256), (64, 64, 64)
DARKEST_GREEN, SOIL = (20, 130, 10), (130, 100, 70)
SURE = 20.0  # a logit
SMALLEST_CROP = 100  # pixels, among crops of about 1,000


def paint(labels):
    """Each pixel's class, plant and leaf (H, W, 3) -> an RGB image of green plants on soil."""
    codes = np.ravel_multi_index(np.moveaxis(labels, -1, 0), LABEL_VALUES)
    green = np.dstack(np.unravel_index(codes, SHADES)) + DARKEST_GREEN
    return np.where(labels[..., :1] > 0, green, SOIL).astype(np.uint8)


def read_paint(image):
    """The classes, plants and leaves (H, W) that were painted. Any other colour is soil."""
    shades = image.astype(int) - DARKEST_GREEN
    shades[((shades < 0) | (shades >= SHADES)).any(-1)] = 0
    return np.unravel_index(np.ravel_multi_index(np.moveaxis(shades, -1, 0), SHADES), LABEL_VALUES)


def one_plant(height, width):
    """An image that one leaf of one crop fills."""
    return paint(np.ones((height, width, 3), np.uint8))


@cache
def field_labels(seed=0, side=1000):
    """(side, side, 3) uint8: each pixel's class, plant and leaf, in a generated field."""
    _, truth = generate_field(np.random.default_rng(seed), side)
    ids = [_renumbered(truth.plants), _renumbered(truth.leaves)]
    assert max(x.max() for x in ids) < 256
    return without_specks(np.dstack([WHOLE_CLASS[truth.semantics], *ids]).astype(np.uint8))


@cache
def painted_field(seed=0):
    return paint(field_labels(seed))


def without_specks(labels):
    """Soil in place of what the decoder would not count, or the classifier take for a fragment."""
    labels = labels.copy()
    classes, plants, leaves = np.moveaxis(labels, -1, 0)  # views, which see each removal
    labels[(leaves > 0) & (_areas(leaves) < MIN_AREA)] = 0
    labels[_areas(plants) < np.where(classes == CROP, SMALLEST_CROP, MIN_AREA)] = 0
    return labels


class PaintBackend:
    """Each pass numbers what it sees in its own way, and finds at most `queries` of each level."""

    info = BackendInfo("paint", "cpu", "fp32", batch_size=1, concurrency=1, threads=2)

    def __init__(self, queries=400):
        self.queries = queries
        self.passes = []  # for each, how many rows and columns held a plant; padding holds none

    def forward(self, batch):
        return [self._outputs(image) for image in batch]

    def shared_by(self, threads):
        return nullcontext()

    def _outputs(self, image):
        classes, plants, leaves = read_paint(image)
        self.passes.append((classes.any(1).sum(), classes.any(0).sum()))
        semantic_logits = np.where([classes == CROP, classes == WEED], SURE, -SURE)
        return {
            "semantic_logits": semantic_logits.astype(np.float32),
            **self._level("plant", _renumbered(plants), classes, kinds=2),
            **self._level("leaf", _renumbered(leaves), classes > 0, kinds=1),
            "capacity": np.array(self.queries),
        }

    def _level(self, name, ids, classes, kinds):
        """One query for each id. Its mask logit at a pixel of id `i` is SURE × (1 − 2 (i − q)²)."""
        class_of = np.full(ids.max() + 2, -1)  # a spare query finds no object
        class_of[ids] = classes
        q = np.arange(1, min(ids.max() + 1, self.queries) + 1)
        outputs = {
            # Of background, each kind, and no object.
            "class_logits": SURE * np.eye(kinds + 2)[class_of[q]],
            "embeddings": SURE * np.column_stack([1 - 2 * q**2, 4 * q, np.full_like(q, -2)]),
            "features": np.stack([np.ones_like(ids), ids, ids**2]),
        }
        return {f"{name}_{key}": array.astype(np.float32) for key, array in outputs.items()}


def answer_from_paint(monkeypatch, queries=400):
    """Give every `Predictor` one `PaintBackend`, and return the list of its passes."""
    backend = PaintBackend(queries)
    monkeypatch.setattr("plantseg.inference.predictor.open_backend", lambda *_: backend)
    monkeypatch.setattr("plantseg.inference.models.WEIGHTS", Path(_weights().name))
    monkeypatch.setattr("plantseg.field.processor.MAX_ZOOMS", 0)  # zooming would mix the paint
    return backend.passes


@cache
def _weights():
    """A folder whose `field-rosettes` has the bundled settings, but is made for 1 mm a pixel."""
    folder, spec = TemporaryDirectory(), find_model("field-rosettes").spec
    settings = spec.settings.model_dump(mode="json") | {"mm_per_pixel": 1, "scale_range": None}
    # A module that is first imported under the patch keeps this folder, so it has every file.
    shutil.copytree(WEIGHTS, folder.name, dirs_exist_ok=True)
    file = Path(folder.name, "field-rosettes.safetensors")
    save_file({}, file, header_metadata(spec.task, settings, training={}))
    return folder


def _areas(ids):
    return np.bincount(ids.ravel())[ids]


def _renumbered(ids):
    return np.searchsorted(np.union1d(ids, [0]), ids)


def same_instances(ids, true):
    return len(ContingencyTable.of(ids, true).pixels) == len(np.unique(true)) == len(np.unique(ids))
