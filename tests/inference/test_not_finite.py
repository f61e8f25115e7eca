"""A network that gives NaN, as some cards do in fp16, fails the image."""

import numpy as np
import pytest
import torch
from helpers import by_image, contents, save
from mosaic_files import write_mosaic

from plantseg.field.nn.model import PanopticModel
from plantseg.field.settings import PanopticSettings
from plantseg.inference.backends.onnx import OnnxBackend

IMAGE = np.full((64, 64, 3), 200, np.uint8)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("task", ["herbarium", "phenobench"])
def test_the_row_fails_and_the_next_run_tries_again(cli, monkeypatch, task, value):
    save("in/a.png", IMAGE)
    write_mosaic(IMAGE, "in/m.tif")
    real, command = OnnxBackend.forward, ("predict", "in", "--out", "out", "--task", task)

    def forward(backend, batch):
        (outputs,) = real(backend, batch)
        next(iter(outputs.values())).flat[0] = value
        return [outputs]

    with monkeypatch.context() as patch:
        patch.setattr(OnnxBackend, "forward", forward)
        ran = cli(*command)
    assert ran.code == 1
    assert "a.png: the network's output" in ran.err
    assert all("is not finite" in row["error"] for row in by_image().values())
    assert contents("out", "*.png") == {}
    assert cli(*command).code == 0


def test_a_network_that_makes_its_own_labels_passes_nan_on():
    model = PanopticModel(PanopticSettings.resolve({"arch": "compact"})).eval()
    with torch.no_grad():
        next(model.parameters()).fill_(torch.nan)
        (outputs,) = model.predict(torch.from_numpy(IMAGE[None]))
    assert not all(tensor.isfinite().all() for tensor in outputs.values())
