"""Datasets, run folders and studies of each release go on. Their place was never a part of them."""

import json
import os
from itertools import product
from pathlib import Path

import pytest
import torch
from helpers import contents, correct, rows
from released.projects import COMPUTE, RELEASES, assert_rows, read_json
from safetensors.torch import load_file

import plantseg
from plantseg.datasets.dataset import open_dataset
from plantseg.field.settings import PanopticSettings
from plantseg.nn.device import choose_compute
from plantseg.store.discovery import walk_images
from plantseg.tasks import get_task
from plantseg.training.data import TrainingData
from plantseg.training.model_init import ModelInit
from plantseg.training.run import TrainingRun

STUDY_TABLES = ("runs.csv", "splits.csv")


@pytest.mark.parametrize("version", RELEASES)
def test_a_finished_run_keeps_its_model_and_history(open_case, version):
    case = open_case(version, "run-sheets")
    before = load_file(case.out / "model.safetensors")
    before = {name: tensor.clone() for name, tensor in before.items()}
    case.resume()
    torch.testing.assert_close(load_file(case.out / "model.safetensors"), before, rtol=0, atol=0)
    case.assert_tables("history.csv")


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *product(RELEASES, ["run-sheets-stopped", "run-fields-stopped"]),
        ("0.3.0", "run-anchored-stopped"),
    ],
)
def test_a_stopped_run_ends_like_one_that_was_never_stopped(open_case, version, name):
    case = open_case(version, name)
    before = rows(case.out / "history.csv")
    case.resume()
    (*earlier, last), whole = rows(case.out / "history.csv"), rows(case.expected / "history.csv")
    assert_rows(earlier, before)
    assert [row["seconds"] for row in earlier] == [row["seconds"] for row in before]
    if (version, name) == ("0.1.0", "run-fields-stopped"):  # 0.2.0 changed the semantic term
        del whole[-1]["semantic_loss"], whole[-1]["train_loss"]
    if whole[-1].get("pq_dagger") == "":  # those releases left it undefined without weeds
        del whole[-1]["pq_dagger"]
    assert_rows([last], whole[-1:], rel=0.01)


@pytest.mark.parametrize("version", RELEASES[1:])
def test_a_stopped_run_needs_only_its_folder(open_case, version):
    case = open_case(version, "run-sheets-stopped")
    plantseg.train(out=case.out, resume=True, **COMPUTE)
    case.assert_tables("history.csv", rel=0.01)


@pytest.mark.parametrize("version", RELEASES)
def test_a_run_refuses_other_settings(open_case, version):
    case = open_case(version, "run-sheets-stopped")
    with pytest.raises(plantseg.UsageError, match="learning_rate"):
        case.resume(settings=case.call["arguments"]["settings"] | {"learning_rate": 0.5})


@pytest.mark.parametrize("version", RELEASES[:2])  # these recorded no dataset's files
def test_a_dataset_is_replaced_only_with_overwrite(open_case, version):
    open_case(version, "eval-sheets")
    before, options = contents("data/sheets/train"), {"synthetic": 5, "size": 128, "seed": 1}
    with pytest.raises(plantseg.UsageError, match="overwrite"):
        plantseg.prep(task="herbarium", out="data/sheets", **options)
    assert contents("data/sheets/train") == before
    plantseg.prep(task="herbarium", out="data/sheets", overwrite=True, **options)
    assert len(list(Path("data/sheets").glob("*/images/*"))) == 5
    assert set(before.values()) <= set(contents("data/sheets/.plantseg/set-aside").values())


def test_a_recorded_dataset_is_no_input_and_its_changed_labels_are_checked(open_case):
    open_case("0.3.0", "eval-sheets")
    assert not list(walk_images(Path("data")))
    dataset = open_dataset(Path("data/sheets"), get_task("herbarium"))
    correct((first := dataset.samples[0]).labels["masks"])
    assert [s.name for s in dataset.mark_verified(dataset.samples) if not s.checked] == [first.name]


@pytest.mark.parametrize("version", RELEASES[:2])
def test_a_dataset_is_no_input_and_its_changed_labels_are_checked(open_case, version):
    open_case(version, "eval-sheets")
    assert not list(walk_images(Path("data")))
    dataset = open_dataset(Path("data/sheets"), get_task("herbarium"))
    Path("data/sheets/.plantseg/prepared").touch()
    os.utime(dataset.samples[0].labels["masks"], (2**32, 2**32))
    assert [s.name for s in dataset.mark_verified(dataset.samples) if not s.checked] == [
        dataset.samples[0].name
    ]


@pytest.mark.parametrize("version", RELEASES[1:])
def test_a_finished_study_is_reused(open_case, version):
    case = open_case(version, "study")
    models = contents(case.out, "*.safetensors")
    assert case.resume()["counts"]["reused"] == 4
    assert contents(case.out, "*.safetensors") == models
    case.assert_tables(*STUDY_TABLES, "summary.csv")


@pytest.mark.parametrize("version", RELEASES[1:])
def test_a_stopped_study_finishes_its_second_repeat(open_case, version):
    case = open_case(version, "study-stopped")
    assert read_json(case.out / "report.json")["stopped_by"] == "SIGTERM"
    counts = case.resume()["counts"]
    assert (counts["ok"], counts["reused"]) == (4, 2)
    case.assert_tables(*STUDY_TABLES, "models/plain/2/history.csv", rel=0.01)


@pytest.mark.parametrize("version", RELEASES)
def test_a_finished_run_needs_no_state(open_case, version):
    case = open_case(version, "run-sheets")
    (case.out / "state.pt").unlink(missing_ok=True)
    before = contents(case.out, "*.safetensors")
    assert [case.resume()["stopped_by"] for _ in range(2)] == [None, None]
    assert contents(case.out, "*.safetensors") == before


@pytest.mark.parametrize(
    ("init", "then", "meaning"),
    [
        ("imagenet", {"backbone": "r50"}, {"freeze_backbone": True}),
        ("field-rosettes", {"backbone": "compact"}, {"arch": "compact", "mm_per_pixel": None}),
    ],
)
def test_a_run_keeps_the_defaults_and_bundled_network_of_its_day(
    fields, tmp_path, init, then, meaning
):
    chosen, dataset = {"init": init}, open_dataset(fields, get_task("phenobench"))

    def run():
        return TrainingRun(
            ModelInit("phenobench", chosen),
            TrainingData.of(dataset),
            tmp_path,
            choose_compute(),
            False,
        )

    job = run().job
    assert not meaning.items() <= job.items()
    job |= PanopticSettings.resolve(chosen | then).model_dump(mode="json") | then
    old = {k: v for k, v in job.items() if k not in ("arch", "freeze_backbone", "starting_model")}
    (tmp_path / ".plantseg").mkdir()
    (tmp_path / "state.pt").touch()
    (tmp_path / ".plantseg/job.json").write_text(json.dumps({"format": 1, "job": old}))
    for _ in range(2):
        resumed = run()
        with resumed.folder.store.open(resumed.job, [], False, update=resumed.update):
            assert meaning.items() <= resumed.job.items()
