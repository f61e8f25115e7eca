import json
import runpy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from helpers import pixels

import plantseg
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.nn.layers.outputs import mask_logits
from plantseg.inference.models import find_model
from plantseg.nn.onnx_file import convert

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def sheet_file(tmp_path_factory):
    out = tmp_path_factory.mktemp("onnx") / "sheets.onnx"
    plantseg.export("herbarium-sheets", out)
    return out


def test_the_sheet_model_agrees_with_pytorch_at_any_size(sheet_file):
    session = onnxruntime.InferenceSession(sheet_file)
    model = find_model("herbarium-sheets").load().eval()
    for shape in [(1, 32, 32, 3), (3, 96, 64, 3), (1, 256, 416, 3)]:
        frames = np.random.default_rng(0).integers(0, 256, shape).astype(np.float32)
        (logits,) = session.run(None, {"image": frames.transpose(0, 3, 1, 2)})
        with torch.no_grad():
            assert np.allclose(logits[:, 0], model.logits(torch.tensor(frames)), atol=2e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == {
        "logits": ["plant"]
    }
    assert str(ROOT).encode() not in sheet_file.read_bytes()


def test_an_export_serves_as_the_model_on_either_back_end(sheet_file):
    sheet = pixels(ROOT / "examples/sheets/generated_shoot.jpg")
    found, wanted = (plantseg.load_model(x, device="cpu") for x in (sheet_file, "herbarium-sheets"))
    assert np.array_equal(found(sheet).plant, wanted(sheet).plant)
    tensors, expected = (
        find_model(x).load().state_dict() for x in (sheet_file, "herbarium-sheets")
    )
    torch.testing.assert_close(tensors, expected, rtol=0, atol=0)


def test_the_example_gives_plantsegs_mask(sheet_file, tmp_path, monkeypatch):
    sheet, mask = ROOT / "examples/sheets/generated_shoot.jpg", tmp_path / "mask.png"
    monkeypatch.setattr("sys.argv", ["", str(sheet_file), str(sheet), str(mask)])
    runpy.run_path(ROOT / "examples/onnx_sheet.py")
    theirs, ours = pixels(mask) > 0, plantseg.load_model()(sheet).plant > 0
    assert (theirs & ours).sum() / (theirs | ours).sum() > 0.98


def test_the_field_model_agrees_with_pytorch_at_any_size(cli):
    assert cli("export", "field-rosettes", "--out", "field.onnx").code == 0
    session = onnxruntime.InferenceSession("field.onnx")
    model = find_model("field-rosettes").load().eval()
    image, _ = generate_field(np.random.default_rng(0), 448)
    for frames in (image[None, :320], np.stack([image[:96, :64], image[-96:, -64:]])):
        found = session.run(None, {"image": frames.transpose(0, 3, 1, 2).astype(np.float32)})
        with torch.no_grad():
            output, _ = model.run_network(list(torch.tensor(frames)))
        assert np.allclose(found[0], output.semantics, atol=2e-3)
        for decoded, classes, masks in zip(
            (output.plants, output.leaves), found[1::2], found[2::2], strict=True
        ):
            last = decoded.layers[-1]
            expected = mask_logits(last.embeddings[0], decoded.features[0]).sigmoid()
            assert np.allclose(classes, last.class_logits, atol=2e-3)
            assert np.allclose(torch.tensor(masks[0]).sigmoid(), expected, atol=2e-3)
    smallest = session.run(None, {"image": np.zeros((1, 3, 32, 32), np.float32)})
    assert smallest[0].shape == (1, 3, 32, 32)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert classes["semantic_logits"] == ["soil", "crop", "weed"]


def test_a_file_of_someone_elses_is_not_replaced(cli):
    Path("mine.onnx").write_text("mine")
    assert cli("export", "herbarium-sheets", "--out", "mine.onnx").code == 2
    assert cli("export", "herbarium-sheets", "--out", "mine.pt").code == 2
    assert Path("mine.onnx").read_text() == "mine"


def test_a_network_that_holds_only_for_some_sizes_is_refused():
    class Network(torch.nn.Module):
        def forward(self, images):
            return {"logits": images + 100 * (images.shape[2] > 500)}

    with pytest.raises(plantseg.PlantsegError, match="cannot be exported"):
        convert(Network(), {})


def test_a_missing_module_is_not_blamed_on_the_network(monkeypatch):
    monkeypatch.setattr(torch.export, "export", lambda *_, **__: __import__("onnxscript.absent"))
    network = torch.nn.Module()
    network.forward = lambda images: {"logits": images}
    with pytest.raises(plantseg.UsageError, match="pip install --upgrade"):
        convert(network, {})


def test_an_edited_file_is_never_lost(cli, sheet_file, monkeypatch):
    exported = sheet_file.read_bytes()
    monkeypatch.setattr("plantseg.nn.onnx_file.convert", lambda *_: (exported, ["logits"]))
    export = ["export", "herbarium-sheets", "--out", "m.onnx"]
    assert [cli(*export).code for _ in range(2)] == [0, 0]
    model = onnx.load("m.onnx")
    model.graph.node[0].name = "mine"
    onnx.save(model, "m.onnx")
    edited = Path("m.onnx").read_bytes()
    assert (cli(*export).code, Path("m.onnx").read_bytes()) == (2, edited)
    assert cli(*export, "--overwrite").code == 0
    assert {path.read_bytes() for path in Path().glob("*.onnx")} == {exported, edited}
