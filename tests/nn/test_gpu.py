import numpy as np
import pytest
import torch

import plantseg
from plantseg.io.images import LoadedImage
from plantseg.panoptic.nn.network.bilinear import DeformableSampler
from plantseg.panoptic.synthetic import generate_field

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


def test_the_gpu_finds_the_cpus_plants_from_many_threads(fields):
    images = sorted((fields / "train/images").iterdir()) * 8
    on_cpu, on_gpu = (
        plantseg.load_model("field-rosettes", device=name, precision="fp32")
        for name in ("cpu", "cuda")
    )
    for image, found in zip(images, on_gpu.map(on_gpu, images, len(images)), strict=True):
        assert np.mean(found.semantics == on_cpu(image).semantics) > 0.999


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_the_papers_network_trains_and_predicts(fields, tmp_path, precision):
    settings = {"init": "none", "epochs": 1, "epoch_size": 24, "checkpoint_activations": True}
    report = plantseg.train(
        data=fields, out=tmp_path, settings=settings, device="cuda", precision=precision
    )
    assert report.details["skipped_steps"] < report.details["steps"]
    assert report.metrics["iou_soil"] is not None


def test_gathering_on_the_gpu_gives_the_cpus_samples_and_gradients():
    torch.manual_seed(0)
    given = [torch.randn(2, 26, 4, 8), *(torch.rand(3, 2, 30, 16) * 6 - 1)]
    found = []
    for device in ("cpu", "cuda"):
        values, *points = inputs = [x.to(device).requires_grad_() for x in given]
        read = DeformableSampler(values, [(2, 3), (4, 5)], points=2)(*points)
        found.append([read, *torch.autograd.grad(read.square().sum(), inputs)])
    assert all(
        torch.allclose(a, b.cpu(), rtol=1e-3, atol=1e-2) for a, b in zip(*found, strict=True)
    )


def test_the_host_does_not_wait_for_each_query():
    model = plantseg.load_model("field-rosettes", device="cuda")
    field, _ = generate_field(np.random.default_rng(0), 1024)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchroniz") as waits:
            scene = model.predict(LoadedImage(field, (1024, 1024)))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(waits) < 30 < len(scene.leaf_scores)
