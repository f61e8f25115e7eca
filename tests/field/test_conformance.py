"""Against the outputs of the authors' code and of PhenoBench's devkit."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import pixels

import plantseg
from plantseg.field.nn.layers.outputs import mask_logits


@pytest.mark.parametrize(("variant", "parameters"), [("r50", 39_412_871), ("swinl", 210_964_603)])
def test_the_authors_checkpoint_gives_the_authors_outputs(real_data, tmp_path, variant, parameters):
    folder, path = real_data / "conformance/network", tmp_path / "model.pth"
    subprocess.run([sys.executable, folder / "make_checkpoint.py", variant, path], check=True)
    model = plantseg.load_model(path, device="cpu", precision="fp32").backend.model
    path.unlink()
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters

    got = {}

    def record_maps(_, __, maps):
        got.update(zip(["res2", "res3", "res4", "res5"], maps, strict=True))

    def record(_, __, output):
        got.update(zip(["pyramid32", "pyramid16", "pyramid8"], output[0], strict=True))
        got["mask_features"] = output[1]

    model.network.backbone.register_forward_hook(record_maps)
    model.network.pixel_decoder.register_forward_hook(record)
    with torch.inference_mode():
        output, _ = model.run_network([torch.tensor(pixels(folder / "input.png"))])
    got = {name: features[0, :4] for name, features in got.items()}
    for name, answers in (("plant", output.plants), ("leaf", output.leaves)):
        got[f"{name}_logits"] = answers.layers[-1].class_logits[0]
        got[f"{name}_masks"] = mask_logits(
            answers.layers[-1].embeddings[0, :4], answers.features[0]
        )

    expected = np.load(folder / f"{variant}.expected.npz")
    errors = {
        name: np.linalg.norm(got[name].numpy().ravel() - values.ravel()) / np.linalg.norm(values)
        for name, values in expected.items()
    }
    assert set(errors) == set(got)
    assert max(errors.values()) < 1e-3


def test_eval_gives_the_official_scores(real_data, tmp_path):
    folder = real_data / "conformance/metrics"
    report = plantseg.evaluate(folder / "truth", predictions=folder / "predictions", out=tmp_path)
    for name, value in json.loads((folder / "expected.json").read_text()).items():
        rounding = 0.01 if name.startswith(("iou", "pq")) else 1e-4
        assert report.metrics[name] == pytest.approx(value, abs=rounding), name
