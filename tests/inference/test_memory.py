"""Running out of a device's memory names what to lower."""

import numpy as np
import pytest
import torch
from helpers import save, sets


@pytest.fixture(
    autouse=True, params=[torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")]
)
def full_device(monkeypatch, request):
    def fail(*_, **__):
        raise request.param

    monkeypatch.setattr("plantseg.field.nn.model.PanopticModel.run_network", fail)


@pytest.mark.parametrize(("size", "advice"), [(4, "lower --batch-size"), (1, "lower --tile")])
def test_in_prediction(cli, size, advice):
    save("a.png", np.full((40, 40, 3), 120, np.uint8))
    ran = cli("count-leaves", "a.png", "--batch-size", size, "--precision", "bf16")
    assert (ran.code, advice in ran.err) == (1, True)


@pytest.mark.parametrize(("size", "advice"), [(2, "micro_batch=1"), (1, "augment.patch or tile\n")])
def test_in_training(cli, fields, compact, size, advice):
    ran = cli("train", "--data", fields, *sets(compact | {"batch_size": size}))
    assert (ran.code, advice in ran.err) == (1, True)
