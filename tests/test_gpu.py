import numpy as np
import pytest
import torch

import plantseg

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize(("data", "settings"), [("sheets", "tiny"), ("fields", "compact")])
def test_a_model_trained_on_a_gpu_runs_on_a_cpu(request, tmp_path, data, settings, precision):
    data, settings = request.getfixturevalue(data), request.getfixturevalue(settings)
    run = tmp_path / "run"
    report = plantseg.train(
        data=data, out=run, settings=settings, device="cuda", precision=precision
    )
    assert report.device == "cuda:0"
    assert plantseg.evaluate(data, model=run, device="cpu", out=tmp_path / "eval").counts.ok == 2


def test_the_gpu_gives_the_cpus_masks(sheets):
    image = next((sheets / "val/images").iterdir())
    on_cpu, on_gpu = (plantseg.load_model(device=name)(image).plant for name in ("cpu", "cuda"))
    assert np.mean(on_cpu == on_gpu) > 0.999
