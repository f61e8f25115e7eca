"""Model files of each release load, and predict and score as they did then."""

import json
from itertools import product

import pytest
import torch
from helpers import pixels
from released.projects import COMPUTE, RELEASES, assert_pixels, fingerprint, read_json
from safetensors.torch import save_file

import plantseg

NETWORKS = ("multikernel", "light", "unet", "compact", "r50", "r50 from nothing", "swint")
LATER_NETWORKS = ("bottleneck", "unet-block", "shoaib", "kaur", "hussein", "fine edges")


@pytest.mark.parametrize("version", RELEASES)
def test_a_sheet_model_gives_the_same_mask(open_case, version):
    case = open_case(version, "sheets")
    result = plantseg.load_model("models/sheets.safetensors", **COMPUTE)("inputs/sheets/b.jpg")
    assert_pixels(result.plant, pixels(case.expected / "b.png"))


@pytest.mark.parametrize(
    ("version", "name"), [*((version, "fields") for version in RELEASES), ("0.3.0", "anchored")]
)
def test_a_field_model_gives_the_same_labels(open_case, version, name):
    case = open_case(version, name)
    result = plantseg.load_model(f"models/{name}.safetensors", **COMPUTE)("inputs/fields/b.jpg")
    assert_pixels(result.semantics, pixels(case.expected / "semantics/b.png"))
    assert_pixels(result.plants, pixels(case.expected / "plant_instances/b.png"))
    assert_pixels(result.leaves, pixels(case.expected / "leaf_instances/b.png"))


@pytest.mark.parametrize(
    ("version", "name"),
    [*product(RELEASES, ["eval-sheets", "eval-fields"]), ("0.3.0", "eval-anchored")],
)
def test_a_model_scores_the_same_on_a_dataset_in_the_same_folder(open_case, version, name):
    case = open_case(version, name)
    metrics = case.resume()["metrics"]
    for key, value in read_json(case.expected / "report.json")["metrics"].items():
        if (key, value) == ("pq_dagger", None):  # it is now defined where there are no weeds
            value = (metrics["pq_crop"] + metrics["pq_leaf"] + metrics["iou_soil"]) / 3
        assert metrics[key] == (value and pytest.approx(value, rel=0.01)), key
    case.assert_tables("images.csv", rel=0.01)


@pytest.mark.parametrize(
    ("version", "name"),
    [("0.1.0", name) for name in NETWORKS]
    + [("0.2.0", name) for name in (*NETWORKS, *LATER_NETWORKS)]
    + [("0.3.0", name) for name in (*NETWORKS, *LATER_NETWORKS, "field")],
)
def test_a_header_builds_the_same_tensors(unpacked, tmp_path, monkeypatch, version, name):
    """Most networks are too large to store, so loading is stopped where it needs the weights."""

    class Built(Exception):
        pass

    def stop(model, *_, **__):
        raise Built(fingerprint(model))

    task, settings, tensors = read_json(unpacked(version) / "networks.json")[name].values()
    header = json.dumps({"format": 1, "task": task, "settings": settings})
    save_file({"none": torch.zeros(1)}, tmp_path / "model.safetensors", {"plantseg": header})
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", stop)
    with pytest.raises(Built, match=tensors):  # only torch takes batches
        plantseg.load_model(tmp_path / "model.safetensors", batch_size=2, **COMPUTE)
