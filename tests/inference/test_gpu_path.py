"""What prediction asks of a GPU, as the pretend one counts it: waits, copies, shapes, threads."""

import threading

import numpy as np
import pytest
import torch
from pretend_cuda import pretend_cuda

import plantseg
from plantseg.errors import NotFiniteError
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.nn.model import PanopticModel
from plantseg.field.settings import PanopticSettings
from plantseg.inference.backends.pytorch import for_prediction
from plantseg.inference.models import find_model
from plantseg.io.images.read import LoadedImage
from plantseg.nn.device import choose_compute

SIDE, BATCH = 96, 2
UNTRAINED = {
    "r50": {"backbone": "r50"},
    "swint": {"backbone": "swint"},
    "compact": {"arch": "compact"},
    "fine-edges": {"arch": "compact", "fine_edges": True},
}
# For each pixel. Semantics take one, and a map of ids four. The search for leaves is on the host.
BYTES_BACK = {"herbarium-sheets": 1, "field-rosettes": 9, **dict.fromkeys(UNTRAINED, 9)}


@pytest.fixture(autouse=True)
def log():
    with pretend_cuda() as log:
        yield log


@pytest.fixture(scope="module")
def field():
    return generate_field(np.random.default_rng(0), 256)[0]


def backend_of(name):
    if name in UNTRAINED:
        torch.manual_seed(0)
        chosen = UNTRAINED[name] | {"queries": 16, "min_score": 0, "min_won": 0}
        model = PanopticModel(PanopticSettings.resolve(chosen))
        model.taught.fill_(True)
    else:
        model = find_model(name).load()
    return for_prediction(model, choose_compute("cuda", "fp32"), BATCH)


@pytest.mark.parametrize(
    "waiting",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x.any()),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x.unique(),
        lambda x: x.__setitem__(0, 1),
        lambda x: x.cpu(),
        lambda x: torch.tensor([1.0], device=x.device),
        lambda x: torch.ones(2).to(x.device, non_blocking=True),
    ],
)
def test_the_pretend_device_counts_a_wait(log, waiting):
    waiting(torch.ones(3, device="cuda"))
    assert len(log.waits) == 1


@pytest.mark.parametrize("name", [*BYTES_BACK, "herbarium-leaves"])
def test_every_batch_is_the_same_work_with_one_wait(log, field, name):
    backend, image, other = backend_of(name), field[:SIDE, :SIDE], field[-SIDE:, -SIDE:]
    results, shapes = [], []
    for batch in ([image], [other, image]):
        log.clear()
        results.append(backend.forward(batch)[-1])
        shapes.append(set(log.shapes))
        assert log.waits == ["synchronize"]
        assert log.uploads == [BATCH * image.nbytes]
        if name in BYTES_BACK:
            tables = 30_000 if name == "field-rosettes" else 200
            assert sum(log.downloads) / len(batch) <= BYTES_BACK[name] * SIDE**2 + tables
    assert shapes[0] == shapes[1]
    alone, in_company = results
    assert all(np.array_equal(alone[key], in_company[key]) for key in alone)


@pytest.mark.parametrize(("asked", "sizes"), [(None, [2, 2]), (4, [4])])
def test_large_images_go_in_smaller_batches_unless_a_size_is_asked_for(
    log, monkeypatch, field, asked, sizes
):
    monkeypatch.setattr("plantseg.inference.backends.pytorch.GPU_PIXELS", 3 * 64**2)
    backend = plantseg.load_model("herbarium-sheets", device="cuda", batch_size=asked).backend
    images = [field[start : start + 64, :64] for start in (0, 64, 0)]
    log.clear()
    first, second, third = (arrays["probability"] for arrays in backend.forward(images))
    assert log.uploads == [size * images[0].nbytes for size in sizes]
    assert np.array_equal(first, third)
    assert not np.array_equal(first, second)


def test_sheets_of_many_sizes_take_a_few_shapes():
    processor = plantseg.load_model("herbarium-sheets").processor
    sheets = (np.full((1024, width, 3), 255, np.uint8) for width in range(620, 760, 7))
    shapes = {processor.preprocess(LoadedImage(x, x.shape[:2])).shape for x in sheets}
    assert len(shapes) <= 5


def test_one_thread_runs_every_model_whoever_asks(log):
    model = plantseg.load_model("herbarium-sheets", device="cuda", batch_size=1, leaves=True)
    backends = [model.backend, *(other.backend for other in model.extenders.values())]
    log.clear()
    image = np.zeros((64, 64, 3), np.uint8)
    list(model.map(lambda backend: backend.forward([image]), 2 * backends, 4))
    assert len(set(backends)) == 2
    assert len(log.threads) == 1
    assert threading.current_thread() not in log.threads


def predictors(name, **options):
    return (
        plantseg.load_model(name, device=device, precision="fp32", batch_size=1, **options)
        for device in ("cpu", "cuda")
    )


def test_a_field_has_the_cpus_plants_and_probabilities(field):
    wanted, got = (model(field) for model in predictors("field-rosettes", probabilities=True))
    assert len(wanted.leaf_scores) > 5
    for name in ("semantics", "plants", "leaves"):
        assert np.mean(getattr(got, name) == getattr(wanted, name)) > 0.9999
    assert got.plant_scores == pytest.approx(wanted.plant_scores, abs=1e-3)
    np.testing.assert_allclose(got.probabilities, wanted.probabilities, atol=1e-3)


@pytest.mark.parametrize("tta", [False, True])
def test_a_sheet_has_the_cpus_levels(tta):
    sheet = find_model("herbarium-sheets").task.synthesize(np.random.default_rng(0), 192)[0]
    wanted, got = (
        model.processor.run(sheet[:128, :SIDE], model._forward)["probability"].astype(int)
        for model in predictors("herbarium-sheets", tta=tta)
    )
    assert np.ptp(wanted) > 50
    assert np.abs(got - wanted).max() <= 1


@pytest.mark.parametrize("name", ["field-rosettes", "herbarium-sheets"])
def test_labels_made_from_nan_fail_their_image(field, name):
    model = plantseg.load_model(name, device="cuda", precision="fp32", batch_size=1)
    next(model.backend.model.parameters()).data.fill_(torch.nan)
    with pytest.raises(NotFiniteError):
        model.predict(LoadedImage(field[:SIDE, :SIDE], (SIDE, SIDE)))
