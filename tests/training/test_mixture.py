import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch
from helpers import rows, sets
from safetensors.torch import load_file

import plantseg
from plantseg.datasets.dataset import open_dataset
from plantseg.io.model_file import read_model_header
from plantseg.task.labels import Sample
from plantseg.training.dataset import ExampleDataset
from plantseg.training.mixture import DataSource, Mixture, Part
from plantseg.training.model_init import ModelInit
from plantseg.training.schedule import rate_factor


def part(name, images, weight=None):
    samples = [Sample(f"{name}{number}", Path(), {}) for number in range(images)]
    return Part(DataSource(path=name, weight=weight), samples)


@pytest.fixture
def two(tmp_path, sheets):
    shutil.copytree(sheets, tmp_path / "a")
    plantseg.prep(task="herbarium", synthetic=5, size=128, seed=3, out=tmp_path / "b")


def test_draws_follow_the_weights_and_reach_every_image():
    mixture = Mixture([part("a", 90, weight=1), part("b", 10, weight=3)])
    drawn = Counter(mixture.draw(0, number)[1].name for number in range(400))
    assert sum(count for name, count in drawn.items() if name[0] == "b") == 300
    assert len(drawn) == 100


def test_without_weights_a_lap_has_each_image_once():
    mixture = Mixture([part("a", 7), part("b", 3)])
    assert len({mixture.draw(5, number)[1].name for number in range(10, 20)}) == 10


def test_two_datasets_are_each_validated_and_scored(cli, two, tiny):
    ran = cli("train", "--data", "a", "--data", "b", "--out", "run", *sets(tiny), "--json")
    assert [(x["path"], x["train"]) for x in ran.report["data"]] == [("a", 6), ("b", 3)]
    saved = str(ran.report["details"]["saved_epoch"])
    validated = [row for row in rows("run/sources.csv") if row["epoch"] == saved]
    mean = sum(float(row["dice"]) for row in validated) / 2
    assert ran.report["metrics"]["dice"] == pytest.approx(mean)

    scored = cli("eval", "a", "b", "--model", "run", "--out", "scores", "--json").report
    table = rows("scores/sources.csv")
    assert [(row["source"], row["images"]) for row in table] == [("a", "2"), ("b", "1")]
    assert scored["metrics"]["dice"] == pytest.approx(mean, abs=1e-3)
    assert len(rows("scores/a/images.csv")) == 2
    gate = ("--fail-under", "dice=0.999")
    assert cli("eval", "a", "b", "--model", "run", "--out", "scores", *gate).code == 3


def test_a_model_file_holds_its_mixture_and_a_moved_run_keeps_it(cli, two, tiny):
    Path("c.yaml").write_text("data: [{path: a, weight: 1}, {path: ./b, weight: 4}]")
    assert cli("train", "--config", "c.yaml", "--out", "run", *sets(tiny)).code == 0
    training = read_model_header(Path("run/model.safetensors")).training
    assert training["data"][1] == {"path": "b", "weight": 4, "images": 3}
    assert cli("train", "--config", "run/config.yaml", "--out", "again").code == 0
    assert rows("again/sources.csv") == rows("run/sources.csv")
    Path("b").rename("c")
    assert "no longer in ./b" in cli("train", "--out", "run", "--resume").err
    assert cli("train", "--out", "run", "--resume", "--data", "a", "--data", "c").code == 0


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("[{path: a, weight: 1}, b]", "every dataset a weight"),
        ("[a, ./a]", "given twice"),
        ("[{path: a, zoom: [2, 1]}]", "least enlargement"),
        ("[{path: a, wieght: 1}]", "weight"),
    ],
)
def test_a_wrong_mixture_is_refused(cli, two, data, cause):
    Path("c.yaml").write_text(f"data: {data}")
    ran = cli("train", "--config", "c.yaml", "--out", "run")
    assert ran.code == 2
    assert cause in ran.err


def test_each_image_is_seen_at_its_own_scale(tmp_path):
    chosen = {"arch": "field", "init": "none", "augment.patch": 640}
    start, areas = ModelInit("phenobench", chosen), []
    source = DataSource(path="", zoom=(1, 1))
    for mm in (1, 4):  # the network takes 0.5 to 2 mm a pixel as it is
        out = tmp_path / str(mm)
        plantseg.prep(task="phenobench", synthetic=1, size=128, mm_per_pixel=mm, out=out)
        (sample,) = open_dataset(out / "train", start.task).samples
        assert sample.mm_per_pixel == mm
        dataset = ExampleDataset(start.build(load_weights=False), Mixture([Part(source, [sample])]))
        areas.append(dataset.view(0)[1].plant_pixels.sum())
    assert areas[1] / areas[0] == pytest.approx(4, rel=0.1)


def test_the_average_is_what_is_saved_and_it_survives_a_stop(tmp_path, sheets, tiny):
    settings = tiny | {"ema": 0.9, "best": "last", "patience": None}
    plantseg.train(data=sheets, out=tmp_path / "whole", settings=settings)
    saved = load_file(tmp_path / "whole/model.safetensors")
    state = torch.load(tmp_path / "whole/state.pt")
    name = next(name for name in saved if name.endswith("weight"))
    assert torch.equal(saved[name], state["average"][f"module.{name}"])
    assert not torch.equal(saved[name], state["model"][name])

    def fail(row, model):
        raise OSError

    with pytest.raises(OSError):
        plantseg.train(data=sheets, out=tmp_path / "run", settings=settings, callback=fail)
    plantseg.train(out=tmp_path / "run", resume=True)
    torch.testing.assert_close(load_file(tmp_path / "run/model.safetensors"), saved)


def test_wsd_is_flat_and_then_falls_in_a_line():
    chosen = {"schedule": "wsd", "warmup": 0.1, "cooldown": 0.4, "final_learning_rate": 0}
    settings = ModelInit("herbarium", chosen).settings
    factors = [rate_factor(settings, progress) for progress in (0.05, 0.1, 0.6, 0.8, 1)]
    assert factors == pytest.approx([0.51, 1, 1, 0.5, 0])


def test_a_frozen_part_keeps_its_weights(cli, fields, compact):
    settings = sets(compact | {"freeze": "[backbone.layer1]"})
    assert cli("train", "--data", fields, "--out", "run", *settings).code == 0
    torch.manual_seed(0)
    before = ModelInit("phenobench", compact).build(load_weights=False).state_dict()
    after = load_file("run/model.safetensors")
    for layer, kept in (("layer1", True), ("layer2", False)):
        name = f"network.backbone.{layer}.0.conv1.weight"
        assert torch.equal(before[name], after[name]) == kept
    ran = cli("train", "--data", fields, *sets(compact | {"freeze": "[head]"}))
    assert "it has backbone" in ran.err
