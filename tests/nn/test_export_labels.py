"""A file from `export --labels` gives the labels of `predict`, alone and as its model."""

import json
import runpy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import pixels

import plantseg
from plantseg.field import tile_labels
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.predict import classify
from plantseg.field.result import CROP, LAYER_FIELDS
from plantseg.imaging.greenest import greenest_spot
from plantseg.inference.models import find_model
from plantseg.io.model_file import read_weights
from plantseg.io.onnx_model import read_export, sealed, session_of
from plantseg.nn.onnx_numpy import new_tape
from plantseg.nn.onnx_trace import Traced, declared

EXAMPLES = Path(__file__).parents[2] / "examples"
ROUNDING = 2e-4  # the share of the foliage that two libraries' arithmetic may label differently


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    out = tmp_path_factory.mktemp("onnx") / "field.onnx"
    plantseg.export("field-rosettes", out, labels=True)
    return out


@pytest.fixture(scope="module")
def session(file):
    return onnxruntime.InferenceSession(file)


@pytest.fixture(scope="module")
def model():
    return plantseg.load_model("field-rosettes", force=True, device="cpu")


@pytest.fixture
def by_looks_alone(monkeypatch):
    """Take out of `predict` what it concludes from the plants around each."""
    monkeypatch.setattr(classify, "default_logits", lambda own, _: classify.own_logits(own))
    monkeypatch.setattr(classify, "SCRAP", 0)


def run(session, image, **more):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, {"image": image, **more}), strict=True))


def assert_labels(found, result):
    for name, wanted in result.layers.items():
        wrong = np.count_nonzero(found[name] != wanted)
        assert wrong <= ROUNDING * np.count_nonzero(result.semantics), name


@pytest.mark.parametrize("photograph", sorted(EXAMPLES.glob("fields/*")), ids=lambda x: x.stem)
def test_the_example_gives_predicts_labels_and_tables(
    file, model, photograph, tmp_path, monkeypatch, by_looks_alone
):
    monkeypatch.setattr("sys.argv", ["", str(file), str(photograph), str(tmp_path)])
    found = runpy.run_path(EXAMPLES / "onnx_field.py")["found"]
    assert sum(array.nbytes for array in found.values()) < 5.1 * found["semantics"].size
    result = model(photograph)
    assert_labels({name: pixels(tmp_path / f"{name}.png") for name in LAYER_FIELDS}, result)
    for name in ("plants", "leaves"):
        table, wanted = pd.read_csv(tmp_path / f"{name}.csv"), result.table(name)
        wanted = wanted.fillna({"plant_id": 0})[table.columns]
        if "class" in wanted:
            wanted["class"] = wanted["class"].map({"crop": 1, "weed": 2})
        assert len(table) > 10
        np.testing.assert_allclose(table, wanted.astype(float), rtol=0.01)


@pytest.mark.parametrize("size", [(1, 1), (40, 3), (131, 277)])
def test_any_size_and_bare_soil(session, model, size, by_looks_alone):
    field = generate_field(np.random.default_rng(0), 288)[0][: size[0], : size[1]].copy()
    for image in (field, np.full_like(field, (120, 95, 70))):
        zoom = run(session, image)["best_zoom"]
        assert_labels(found := run(session, image, zoom=zoom), model(image))
    assert (found["plants"].shape, found["leaves"].shape) == ((0, 8), (0, 4))


def test_a_tile_is_halved_as_predict_halves_it(session, model, monkeypatch, by_looks_alone):
    zooms = iter([0.5, 1])
    monkeypatch.setattr("plantseg.field.processor.choose_zoom", lambda *_: next(zooms))
    image = generate_field(np.random.default_rng(1), 320)[0]
    found = run(session, image, zoom=np.array(0.5))
    assert (found["semantics"] == CROP).any()
    assert_labels(found, model(image))


def test_the_greenest_spot_is_opencvs():
    rng = np.random.default_rng(0)
    for size in [(1, 1), (3, 9), (5, 5), (30, 41), (64, 7)]:
        image = rng.integers(0, 256, (*size, 3), np.uint8)
        assert tile_labels.greenest_spot(image) == greenest_spot(image)


def test_the_file_is_valid_small_and_says_what_it_returns(file, session):
    onnx.checker.check_model(file)
    assert file.stat().st_size < 1.1 * find_model("field-rosettes").file.stat().st_size
    facts = session.get_modelmeta().custom_metadata_map
    assert json.loads(facts["classes"]) == ["soil", "crop", "weed"]


def test_predict_takes_the_file_as_its_model(file, model):
    wanted = read_weights(find_model("field-rosettes").file)
    weights = read_weights(file)
    assert weights.keys() == wanted.keys()
    assert all(np.array_equal(weights[name], array) for name, array in wanted.items())
    image = generate_field(np.random.default_rng(0), 160)[0]
    found = plantseg.load_model(file, force=True, device="cpu")(image)
    assert found.coco() == model(image).coco() != []


def test_no_other_file_is_run(file, cli):
    proto, facts = read_export(file)
    del facts["plantseg"]
    Path("old.onnx").write_bytes(sealed(proto, facts))
    Path("edited.onnx").write_bytes(file.read_bytes().replace(b"soil", b"dirt"))
    Path("text.onnx").write_text("text")
    for name, problem in {"old": "export it again", "edited": "not as", "text": "not as"}.items():
        ran = cli("predict", EXAMPLES / "fields", "--out", "out", "--model", f"{name}.onnx")
        assert (ran.code, problem in ran.err) == (2, True)


def test_only_the_field_network_has_labels(cli):
    ran = cli("export", "herbarium-sheets", "--labels", "--out", "sheets.onnx")
    assert (ran.code, "needs a field model" in ran.err) == (2, True)


def test_nested_loops_pass_on_what_they_write():
    def bounded_sums(table):
        sums = np.full(table.shape[1], 0.0, like=table)
        for row in table:
            for column in np.flatnonzero(row > 0):
                sums[column] = np.minimum(sums[column] + row[column], 2)
        return sums

    tape = new_tape()
    sums = bounded_sums(Traced(tape, "table", np.ones((1, 1))))
    graph = tape.graph([declared("table", float, [None, None])], {"sums": sums})
    versions = {"opset_imports": [onnx.helper.make_opsetid("", 18)], "ir_version": 10}
    session = session_of(onnx.helper.make_model(graph, **versions))
    for rows in (0, 7):
        table = np.random.default_rng(0).normal(size=(rows, 5))
        assert np.array_equal(session.run(None, {"table": table})[0], bounded_sums(table))


@pytest.mark.parametrize("untraceable", [bool, len, range, np.asarray, np.median])
def test_what_cannot_be_traced_is_an_error(untraceable):
    with pytest.raises(TypeError):
        untraceable(Traced(new_tape(), "array", 1))
