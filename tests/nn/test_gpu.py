"""These run on a CUDA device where there is one, and otherwise on a pretend one."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from helpers import example_of, rows
from pretend_cuda import pretend_cuda

import plantseg
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.nn.layers.masked_attention import dense_attention
from plantseg.field.nn.mask2former.bilinear import DeformableSampler
from plantseg.inference.backends.pytorch import TorchBackend
from plantseg.instances.contingency import ContingencyTable
from plantseg.nn.device import choose_compute
from plantseg.runtime.world import World
from plantseg.training.model_init import ModelInit
from plantseg.training.step import TrainStep

REAL = torch.cuda.is_available()
PRECISIONS = ("fp32", "bf16", "fp16")
SHEET = {"size": [64, 64]}
FIELD = {"queries": 16, "min_score": 0, "min_won": 0, "loss.points": 64}
NETWORKS = {
    **{
        arch: ("herbarium", SHEET | {"arch": arch, "width": 8})
        for arch in ("multikernel", "bottleneck", "unet-block", "shoaib", "kaur")
    },
    "hussein": ("herbarium", SHEET | {"arch": "hussein", "backbone": "resnet18"}),
    "unet": ("herbarium", SHEET | {"backbone": "resnet18"}),
    "light": ("herbarium", SHEET | {"arch": "light"}),
    "compact": ("phenobench", FIELD | {"arch": "compact", "loss.points": None}),
    "fine-edges": ("phenobench", FIELD | {"arch": "compact", "fine_edges": True}),
    "field": ("phenobench", {"arch": "field", "queries": 16}),
    "r50": ("phenobench", FIELD | {"freeze_backbone": False}),
    "swint": ("phenobench", FIELD | {"backbone": "swint", "checkpoint_activations": True}),
}


@pytest.fixture(autouse=True)
def gpu():
    with nullcontext() if REAL else pretend_cuda():
        yield


def test_a_misplaced_tensor_is_an_error():
    on_gpu = torch.nn.Linear(2, 2).to("cuda")(torch.ones(2, device="cuda")).detach()
    with pytest.raises(RuntimeError, match="same device"):
        on_gpu[:2] + torch.ones(2)
    with pytest.raises(TypeError, match="numpy"):
        on_gpu.numpy()
    assert on_gpu.cpu().numpy().shape == (2,)


@pytest.mark.parametrize("precision", PRECISIONS if REAL else ["fp32"])
@pytest.mark.parametrize("network", NETWORKS)
def test_each_network_takes_a_step_and_predicts(network, precision):
    task, chosen = NETWORKS[network]
    torch.manual_seed(0)
    start, compute = ModelInit(task, chosen | {"init": "none"}), choose_compute("cuda", precision)
    model = start.build(load_weights=False)
    pixels, labels = start.task.synthesize(np.random.default_rng(0), 128)
    pixels = pixels if task == "phenobench" else pixels[::2, ::2].copy()
    example = example_of(model, pixels, labels)
    before = [parameter.detach().cpu().clone() for parameter in model.parameters()]

    assert TrainStep(model, compute, World())([example] * 2, 0.5)
    assert all(tensor.is_cuda for tensor in (*model.parameters(), *model.buffers()))
    assert not all(map(torch.equal, before, (p.cpu() for p in model.parameters())))
    for arrays in TorchBackend(model, compute).forward(np.stack([pixels[:32, :32]] * 2)):
        assert all(np.isfinite(array).all() for array in arrays.values())


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_loss_falls_and_the_model_runs_on_a_cpu(sheets, tiny, tmp_path, precision):
    settings = tiny | {"epochs": 3, "epoch_size": 12, "learning_rate": 0.01}
    run = tmp_path / "run"
    report = plantseg.train(
        data=sheets, out=run, settings=settings, device="cuda", precision=precision
    )
    assert (report.device, report.precision) == ("cuda:0", precision)
    assert report.details["skipped_steps"] == 0
    first, *_, last = (float(row["train_loss"]) for row in rows(run / "history.csv"))
    assert last < 0.9 * first
    assert plantseg.evaluate(sheets, model=run, device="cpu", out=tmp_path / "eval").counts.ok == 2


@pytest.mark.skipif(not REAL, reason="takes minutes on a CPU")
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("arch", ["compact", "mask2former"])
def test_a_field_networks_loss_falls(fields, tmp_path, arch, precision):
    settings = {"arch": arch, "init": "none", "epochs": 3, "epoch_size": 48}
    report = plantseg.train(
        data=fields, out=tmp_path, settings=settings, device="cuda", precision=precision
    )
    first, *_, last = (float(row["train_loss"]) for row in rows(tmp_path / "history.csv"))
    assert (last < first, report.details["skipped_steps"]) == (True, 0)


def test_the_gpu_gives_the_cpus_masks(sheets):
    image = next((sheets / "val/images").iterdir())
    on_cpu, on_gpu = (
        plantseg.load_model(device=name, precision="fp32")(image).plant for name in ("cpu", "cuda")
    )
    assert np.mean(on_cpu == on_gpu) > 0.999


def agreement(ids, others):
    """The share of pixels that lie in an instance's best match, either way round."""
    table = ContingencyTable.of(ids, others)
    matched = [
        sum(table.pixels[column == value].max() for value in np.unique(column))
        for column in table.columns
    ]
    return min(matched) / ids.size


@pytest.mark.parametrize("precision", PRECISIONS)
def test_many_threads_find_the_instances_that_one_does(fields, precision):
    """In fp32 the reference is the CPU. In 16 bits it is the GPU, taking one image at a time."""
    images = sorted((fields / "val/images").iterdir())
    alone, threaded = (
        plantseg.load_model("field-rosettes", device=device, precision=precision)
        for device in ("cpu" if precision == "fp32" else "cuda", "cuda")
    )
    expected = {image: alone(image) for image in images}
    images *= 24 if REAL else 2
    for image, found in zip(images, threaded.map(threaded, images, len(images)), strict=True):
        assert found.leaf_scores
        assert np.mean(found.semantics == expected[image].semantics) > 0.999
        assert agreement(found.plants, expected[image].plants) > 0.998
        assert agreement(found.leaves, expected[image].leaves) > 0.998


def test_masked_attention_trains_in_fp32_under_fp16():
    torch.manual_seed(0)
    masks = [torch.randn(shape, device="cuda") for shape in ((1, 3, 4), (1, 4, 9))]
    qkv = [torch.randn(1, 2, n, 8, device="cuda").half().requires_grad_() for n in (3, 9, 9)]
    with torch.autocast("cuda", torch.float16):
        attended = dense_attention(*masks, *qkv)
    assert torch.equal(attended, dense_attention(*masks, *(x.float() for x in qkv)))
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(attended.sum(), qkv))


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


@pytest.mark.skipif(not REAL, reason="needs a CUDA device")
@pytest.mark.parametrize("name", ["field-rosettes", "herbarium-sheets", "herbarium-leaves"])
def test_torch_itself_sees_no_wait_in_a_batch(name):
    backend = plantseg.load_model(name, device="cuda").backend
    field, _ = generate_field(np.random.default_rng(0), 1024)
    batch = torch.from_numpy(field[None]).cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.inference_mode():
            assert list(backend.model.predict(batch))
    finally:
        torch.cuda.set_sync_debug_mode("default")
