import numpy as np
import pytest

import plantseg


def test_another_backbone_trains_and_then_runs_on_onnx_runtime(fields, tmp_path):
    """ConvNeXt has no map at stride 2, so it also needs the network's own stem."""
    pytest.importorskip("onnxscript")
    network = {"arch": "field", "backbone": "convnext_atto", "init": "none", "embedding": 4}
    short = {"epochs": 1, "epoch_size": 2, "batch_size": 2, "augment.patch": 128}
    plantseg.train(data=fields, out=tmp_path, settings=network | short)
    fast = plantseg.load_model(tmp_path, device="cpu").open()
    plain = plantseg.load_model(tmp_path, device="cpu", batch_size=2).open()
    assert fast.hardware["backend"] == "onnxruntime"
    assert plain.hardware["backend"] == "pytorch"
    batch = np.random.default_rng(0).integers(256, size=(1, 90, 150, 3), dtype=np.uint8)
    (got,), (wanted,) = fast.backend.forward(batch), plain.backend.forward(batch)
    for name in ("semantic_logits", "appearance"):
        np.testing.assert_allclose(got[name], wanted[name], atol=2e-3)
