"""A field model that answers from the ground truth, which is painted into the image itself."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from plantseg.field.labels.synthetic import generate_field
from plantseg.field.nn.mask2former.postprocess import QueryPostProcessor
from plantseg.field.nn.model import PanopticModel
from plantseg.field.result import WHOLE_CLASS, PanopticResult
from plantseg.field.settings import PanopticSettings
from plantseg.inference.models import WEIGHTS
from plantseg.instances.contingency import ContingencyTable


@cache
def painted_field(seed=0, side=1000):
    """(side, side, 3) uint8: each pixel's class, plant and leaf. Nearby ids are never equal."""
    _, truth = generate_field(np.random.default_rng(seed), side)
    ids = [np.searchsorted(np.union1d(x, [0]), x) for x in (truth.plants, truth.leaves)]
    assert max(x.max() for x in ids) < 256
    return np.dstack([WHOLE_CLASS[truth.semantics], *ids]).astype(np.uint8)


@cache
def _weights():
    """A folder whose `field-rosettes` is made for 1 mm a pixel, whatever the bundled one is."""
    folder = TemporaryDirectory()
    model = PanopticModel(PanopticSettings.resolve({"backbone": "compact", "mm_per_pixel": 1}))
    model.taught.fill_(True)
    Path(folder.name, "field-rosettes.safetensors").write_bytes(model.serialize())
    shutil.copy(WEIGHTS / "herbarium-sheets.safetensors", folder.name)
    return folder


def answer_from_paint(monkeypatch, queries=None):
    """Each pass numbers what it sees in its own way, and finds at most `queries` of each level."""
    passes = []

    def postprocess(_, frames, image):
        semantics, *maps = np.moveaxis(frames[image].numpy(), -1, 0)
        passes.append(semantics.shape)
        ids = [np.searchsorted(np.union1d(x, [0]), x).astype(np.int32) for x in maps]
        plants, leaves = (np.where(x <= (queries or 255), x, 0) for x in ids)
        scores = (dict.fromkeys(range(1, x.max() + 1), 1.0) for x in (plants, leaves))
        return PanopticResult(semantics.copy(), plants, leaves, None, None, *scores).to_arrays()

    monkeypatch.setattr("plantseg.batch.image_job.screen", lambda *_: [])  # the paint is black
    monkeypatch.setattr("plantseg.inference.models.WEIGHTS", Path(_weights().name))
    monkeypatch.setattr(PanopticModel, "run_network", lambda _, frames: (frames, (1, 1)))
    monkeypatch.setattr(QueryPostProcessor, "__call__", postprocess)
    monkeypatch.setattr("plantseg.geo.mosaic.find_collar", lambda *_: None)  # its soil is black
    return passes


def same_instances(ids, true):
    return len(ContingencyTable.of(ids, true).pixels) == len(np.unique(true)) == len(np.unique(ids))
