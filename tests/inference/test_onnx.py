"""ONNX Runtime gives torch's results, and is chosen alike by every run of a job."""

from pathlib import Path

import numpy as np
import pytest
import torch
from mosaic_files import write_mosaic
from safetensors.numpy import load_file, save_file

import plantseg
from plantseg.errors import UsageError
from plantseg.inference.backends import onnx, pytorch
from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import WEIGHTS, find_model
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import LoadedImage
from plantseg.io.model_file import header_metadata
from plantseg.store.folder import Store
from plantseg.store.records import ImageRecord
from plantseg.task.predict import PredictOptions
from plantseg.tasks import all_tasks
from recipes.onnx_graphs import networks

BUNDLED = sorted(name for task in all_tasks() for name in task.bundled_names)
STALE = "the graph is stale: run `python -m recipes.onnx_graphs`"


def both(found):
    backends = [module.open_backend(found, Hardware("cpu", "fp32")) for module in (onnx, pytorch)]
    assert backends[0], STALE
    return backends


def test_each_bundled_network_has_one_small_graph_with_no_paths():
    graphs = {onnx.graph_file(model.spec) for model in networks()}
    assert graphs == set(WEIGHTS.glob("*-*.onnx")), STALE
    for content in map(Path.read_bytes, graphs):
        assert len(content) < 300_000
        assert b".py" not in content


@pytest.mark.parametrize("name", BUNDLED)
def test_the_graph_computes_what_a_fine_tuned_copy_does(name, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "plantseg.field.predict.decode.MIN_AREA", 0
    )  # or torch would skip bare soil
    found = find_model(name)
    model, generator = found.load(), torch.Generator().manual_seed(0)
    for parameter in model.requires_grad_(False).parameters():
        parameter *= 1 + 0.02 * torch.randn(parameter.shape, generator=generator)
    (tmp_path / "copy.safetensors").write_bytes(model.serialize())
    ours, theirs = both(find_model(tmp_path / "copy.safetensors"))
    pixels = found.task.synthesize(np.random.default_rng(0), 320)[0]
    for height, width in [(64, 96), (288, 160), *[(1, 1), (131, 77)] * model.pads_input]:
        batch = pixels[None, -height:, :width]
        (got,), (wanted,) = ours.forward(batch), theirs.forward(batch)
        assert got.keys() == wanted.keys(), STALE
        for key, array in wanted.items():
            if height > 1:  # the queries of a blank image hang on ties
                error = np.linalg.norm(got[key] - array)
                assert error <= 1e-3 * np.linalg.norm(array) + 1e-4, f"{key}: {STALE}"
            assert (got[key].shape, got[key].dtype) == (array.shape, array.dtype), STALE


@pytest.mark.parametrize("name", BUNDLED)
def test_the_labels_are_those_of_torch(name):
    found = find_model(name)
    pixels = found.task.synthesize(np.random.default_rng(1), 448)[0]
    predictors = (Predictor(found.spec, PredictOptions(), lambda b=b: b) for b in both(found))
    got, wanted = (
        found.task.labels.encode(predictor.predict(LoadedImage(pixels, pixels.shape[:2])))
        for predictor in predictors
    )
    for layer, labels in wanted.items():
        assert np.count_nonzero(got[layer] != labels) <= 1e-3 * np.count_nonzero(labels)


@pytest.mark.parametrize("name", BUNDLED)
def test_the_number_of_threads_changes_nothing(name, monkeypatch):
    monkeypatch.setattr(onnx, "_cores", lambda: 3)
    found = find_model(name)
    backend = onnx.open_backend(found, Hardware("cpu"))
    batch = found.task.synthesize(np.random.default_rng(1), 448)[0][None, :, :256]
    (alone,) = backend.forward(batch)
    with backend.shared_by(3):
        (shared,) = backend.forward(batch)
    assert all(np.array_equal(alone[key], shared[key]) for key in alone)


@pytest.mark.parametrize("change", [{}, {"network.head.bias": np.ones(5, np.float32)}])
def test_weights_that_do_not_fit_are_an_error(change, tmp_path):
    found = find_model("herbarium-sheets")
    tensors = load_file(found.file)
    del tensors["network.head.bias"]
    metadata = header_metadata("herbarium", found.spec.settings.model_dump(mode="json"), {})
    save_file(tensors | change, tmp_path / "bad.safetensors", metadata)
    with pytest.raises(UsageError, match=r"bad\.safetensors do not fit its network"):
        plantseg.load_model(tmp_path / "bad.safetensors", device="cpu")


def test_torch_serves_what_onnx_runtime_does_not(sheet_model):
    def backend(*model, **options):
        return plantseg.load_model(*model, device="cpu", **options).hardware["backend"]

    assert backend() == "onnxruntime"
    assert backend(sheet_model) == backend(precision="bf16") == backend(batch_size=2) == "pytorch"


@pytest.mark.parametrize(("bf16", "large"), [(True, "pytorch"), (False, "onnxruntime")])
def test_only_a_mosaics_own_size_chooses_its_back_end(cli, monkeypatch, bf16, large):
    monkeypatch.setattr("plantseg.inference.backends.base.has_bf16", lambda: bf16)
    monkeypatch.setattr("plantseg.batch.mosaic_inputs.LARGE", 100**2)
    Path("in").mkdir()
    for name, side in (("a", 90), ("b", 91), ("large", 100)):
        write_mosaic(np.full((side, side, 3), 120, np.uint8), f"in/{name}.tif")
    assert cli("count-leaves", "in", "--out", "all", "--device", "cpu").code == 0
    records = ImageRecord.load_all(Store(Path("all")))
    assert [own.model.backend for own in records] == ["onnxruntime", "onnxruntime", large]


@pytest.mark.parametrize(("cores", "threads"), [(2, 1), (8, 1), (16, 9), (64, 57)])
def test_cores_help_the_callers_that_may_run_at_once(monkeypatch, cores, threads):
    monkeypatch.setattr(onnx, "_cores", lambda: cores)
    monkeypatch.setattr(onnx.OnnxBackend, "_new_session", lambda _, threads: threads)
    backend = onnx.open_backend(find_model("herbarium-sheets"), Hardware("cpu"))
    with backend.shared_by(backend.info.threads):
        assert backend._session() == threads
