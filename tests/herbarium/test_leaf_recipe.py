"""The leaf model's recipe runs from a stand-in for the teacher's proposals to a model file."""

import cv2
import numpy as np
from drawn_leaves import leaf_ids, scan

from plantseg.inference.models import WEIGHTS, find_model
from recipes.leaves import dataset, train
from recipes.leaves.stock import read_sheet


def test_reviewed_proposals_become_labels_and_a_model(tmp_path, monkeypatch):
    ids = leaf_ids()
    logits = [cv2.resize(np.float32(ids == leaf), (256, 256)) * 64 - 32 for leaf in (1, 2, 3)]
    proposals = {"logits": np.int8([logits]), "scores": [[0.9] * 3], "box": [0, 0, 384, 512]}
    reviews = {"a.jpg": {"other": [[280, 130]]}, "b.jpg": {"val": True}}
    for name, review in reviews.items():
        np.savez(tmp_path / name[0], image=scan(), plant=ids > 0, **proposals)
        review["foliage"] = "simple"
    monkeypatch.setattr(dataset, "read_review", lambda: reviews)
    dataset.write_dataset(tmp_path, tmp_path)
    scene, others = read_sheet(tmp_path / "train", "a", 0)
    assert np.mean((scene[..., 4] > 0) == np.isin(ids, [1, 3])) > 0.999
    assert others[130, 280]

    start = (WEIGHTS / "herbarium-leaves.safetensors").read_bytes()
    (model := tmp_path / "model.safetensors").write_bytes(start)
    train.train(tmp_path / "train", model, train.Effort(side=64), deadline=0)
    assert model.read_bytes() != start
    assert find_model(model).spec.settings == find_model("herbarium-leaves").spec.settings
