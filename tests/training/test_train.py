import errno
import itertools
import json
import multiprocessing
import os
import shutil
import signal
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import contents, interrupted, rows, save, sets
from safetensors.torch import load_file

import plantseg
from plantseg.datasets.dataset import open_dataset
from plantseg.field.settings import PanopticSettings
from plantseg.herbarium.nn.model import HerbariumModel
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.io.documents import read_yaml
from plantseg.runtime.world import World
from plantseg.tasks import get_task
from plantseg.training.dataset import ExampleDataset
from plantseg.training.loader import BatchLoader
from plantseg.training.mixture import Mixture
from plantseg.training.model_init import ModelInit
from plantseg.training.schedule import rate_factor
from plantseg.training.step import TrainStep
from plantseg.training.validation import Scores, validate

CONFIGS = Path(__file__).parents[2] / "configs"
RUN = Path("runs/herbarium-multikernel")


@pytest.fixture
def command(sheets, tiny):
    return ["train", "--task", "herbarium", "--data", sheets, "--json", *sets(tiny)]


@pytest.fixture
def train(cli, command):
    return lambda *more: cli(*command, *more)


def same_weights(one, other):
    a, b = (load_file(Path(run, "model.safetensors")) for run in (one, other))
    return all(torch.allclose(a[name], b[name], atol=1e-6) for name in a)


def test_a_run_learns_and_keeps_its_best_epoch(sheet_model):
    history = rows(sheet_model / "history.csv")
    assert {"epoch", "train_loss", "cross_entropy_loss", "dice_loss", "miou"} <= set(history[0])
    assert float(history[-1]["train_loss"]) < 0.8 * float(history[0]["train_loss"])
    best = min(history, key=lambda row: float(row["val_loss"]))
    report = json.loads((sheet_model / "report.json").read_text())
    assert report["details"]["saved_epoch"] == int(best["epoch"])
    assert (sheet_model / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_seed_decides_the_model(train):
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        train("--out", out, "--seed", seed)
    assert same_weights("a", "b")
    assert not same_weights("a", "c")


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_stopped_run_resumes_to_the_same_model(train, sheets, tiny, stop, code):
    longer = sets(tiny | {"epochs": 4, "epoch_size": 24})
    command = ["train", "--task", "herbarium", "--data", sheets, *longer]
    assert interrupted(command, (RUN / "state.pt").exists, stop) == code
    assert "Resuming" in train(*longer, "--resume").err
    train(*longer, "--out", "whole")
    assert same_weights(RUN, "whole")
    assert [row["train_loss"] for row in rows(RUN / "history.csv")] == [
        row["train_loss"] for row in rows("whole/history.csv")
    ]


def test_an_existing_run_is_protected(train, sheets):
    assert train("--resume").code == 0  # nothing to resume, so it starts
    before = contents(RUN)
    assert train().code == 2
    assert "learning_rate" in train("--resume", "--set", "learning_rate=0.5").err
    shutil.copytree(sheets, "changed")
    save(next(Path("changed/train/masks").iterdir()), np.zeros((128, 87), np.uint8))
    assert "not the same data" in train("--resume", "--data", "changed").err
    assert train("--overwrite", "--init", RUN).code == 2
    assert contents(RUN) == before
    assert train("--resume").report["details"]["epochs"] == 2
    assert train("--overwrite", "--set", "epochs=1").report["details"]["epochs"] == 1


def test_max_minutes_takes_a_step_and_says_so(train):
    report = train("--max-minutes", 1e-9, "--set", "epochs=1000").report
    assert (report["details"]["steps"], report["settings"]["max_minutes"]) == (1, 1e-9)
    assert report["model"]["hash"]


@pytest.mark.parametrize("epoch_size", [300, 12])
def test_max_minutes_covers_the_setup_and_the_last_validation(train, monkeypatch, epoch_size):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def taking(seconds, work):
        def slowly(*arguments, **options):
            clock.now += seconds(*arguments)
            return work(*arguments, **options)

        return slowly

    for module in ("run", "trainer"):
        monkeypatch.setattr(f"plantseg.training.{module}.time", clock)
    monkeypatch.setattr(ModelInit, "build", taking(lambda *_: 8, ModelInit.build))
    monkeypatch.setattr(TrainStep, "__call__", taking(lambda *_: 7, TrainStep.__call__))
    slow_scores = taking(lambda _, images, *__: 3 * len(images), validate)
    monkeypatch.setattr("plantseg.training.trainer.validate", slow_scores)
    report = train("--max-minutes", 1, "--set", f"epoch_size={epoch_size}").report
    assert 60 - 7 - 6 < report["seconds"] <= 60


def test_swapped_images_of_one_size_are_other_data(cli, tiny):
    for number in range(2):
        save(f"data/train/images/{number}.tif", np.full((64, 64, 3), 100 + number, np.uint8))
        save(f"data/train/masks/{number}.png", np.eye(64, dtype=np.uint8))
    command = ["train", "--data", "data", "--out", "run", "--resume", *sets(tiny)]
    assert cli(*command).code == 0
    images = sorted(Path("data/train/images").iterdir())
    for path, content in zip(images, [path.read_bytes() for path in images[::-1]], strict=True):
        path.write_bytes(content)
    assert "not the same data" in cli(*command).err


def test_early_stopping(train, monkeypatch):
    losses = iter([3.0, 2.0, 2.5, 2.1, 1.0])
    monkeypatch.setattr(
        "plantseg.training.trainer.validate", lambda *_: Scores({"val_loss": next(losses)}, {})
    )
    details = train("--set", "epochs=9", "--set", "patience=2").report["details"]
    assert (details["epochs"], details["saved_epoch"]) == (4, 2)


@pytest.mark.parametrize(("bad_steps", "code"), [({3}, 0), (range(3, 999), 1)])
def test_a_loss_that_is_not_finite_never_reaches_the_model(train, monkeypatch, bad_steps, code):
    logits, steps = HerbariumModel.logits, iter(range(1, 999))

    def poisoned(model, frames):
        return logits(
            model, frames * torch.nan if model.training and next(steps) in bad_steps else frames
        )

    monkeypatch.setattr(HerbariumModel, "logits", poisoned)
    ran = train("--set", f"epochs={20 if code else 2}", "--set", "best=last")
    assert ran.code == code
    assert "last good model" in ran.err if code else ran.report["details"]["skipped_steps"] == 1
    assert ran.err.count("(saved)") == (1 if code else 2)
    assert all(tensor.isfinite().all() for tensor in load_file(RUN / "model.safetensors").values())


def test_init_brings_architecture_and_weights(cli, sheets, sheet_model):
    frozen = ["--set", "epochs=1", "--set", "learning_rate=1e-12", "--set", "final_learning_rate=0"]
    ran = cli("train", "--data", sheets, "--init", sheet_model, "--json", *frozen)
    assert (ran.report["settings"]["width"], ran.report["settings"]["size"]) == (8, [64, 64])
    parent, child = (load_file(run / "model.safetensors") for run in (sheet_model, RUN))
    assert torch.allclose(parent["network.head.weight"], child["network.head.weight"])
    assert str(sheet_model.parent).encode() not in (RUN / "model.safetensors").read_bytes()
    assert cli("train", "--data", sheets, "--init", sheet_model, "--arch", "unet").code == 2


def test_weights_that_cannot_be_fetched_are_an_error(cli, fields, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    ran = cli("train", "--data", fields)
    assert ran.code == 1
    assert "model_final_94dc52.pkl" in ran.err
    assert f"put it in {tmp_path}" in ran.err
    assert "imagenet, none" in ran.err
    assert not Path("runs").exists()


def test_a_missing_backbone_is_named_with_its_folder(cli, sheets, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr("timm.models._builder.load_pretrained", offline)
    ran = cli("train", "--data", sheets, "--arch", "light")
    assert ran.code == 1
    assert "copy models--timm--mobilenetv3_large_100.ra_in1k into" in ran.err


def test_flags_outrank_the_file_and_the_file_the_defaults(train):
    Path("a.yaml").write_text("epochs: 7\nlearning_rate: 1e-4\naugment:\n  rotation: 5\n")
    settings = train("--config", "a.yaml", "--set", "augment.chance=1").report["settings"]
    assert (settings["epochs"], settings["learning_rate"], settings["patience"]) == (2, 1e-4, 25)
    assert (settings["augment"]["rotation"], settings["augment"]["chance"]) == (5, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--set", "learnin_rate=1"), "'learning_rate'"),
        (("--set", "augment.rotate=1"), "'augment.rotation'"),
        (("--set", "epochs=0"), "epochs"),
        (("--set", "best=iou"), "miou"),
        (("--init", "imagenet"), "no backbone"),
        (("--precision", "fp16", "--device", "cpu"), "cannot train in fp16"),
        (("--set", "best=last", "--set", "patience=3"), "patience has no effect"),
        (("--set", "schedule=steps", "--set", "final_learning_rate=0"), "with schedule=steps"),
        (("--set", "augment.zoom=[1,2]"), "augment.zoom has no effect"),
        (("--set", "patch=64", "--set", "augment.crop_area=[1,1]"), "crop_area has no effect"),
        (("--set", "augment={chance: 0, rotation: 9}"), "augment.rotation has no effect"),
        (("--track", "tensorbored"), "tensorboard"),
        (("--data", "nowhere"), "plantseg prep"),
        (("--config", "nowhere.yaml"), "nowhere.yaml"),
    ],
)
def test_wrong_usage_writes_nothing(train, options, message):
    ran = train(*options)
    assert ran.code == 2
    assert message in ran.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ("sheets", {"arch": "unnet"}, "unetplusplus"),
        ("sheets", {"backbone": "resnet19"}, "resnet19"),
        ("sheets", {"arch": "unet", "width": 64}, "width has no effect"),
        ("fields", {"backbone": "compact", "checkpoint_activations": True}, "on the compact"),
        ("fields", {"backbone": "compact", "loss.boundary_growth": 1}, "loss.boundary=false"),
        ("fields", {"augment.zoom": [1, 2]}, "without augment.patch"),
        ("fields", {"patience": 2}, "with best=last"),
    ],
)
def test_other_networks_wrong_settings(cli, request, data, settings, message):
    ran = cli("train", "--data", request.getfixturevalue(data), *sets(settings))
    assert (ran.code, message in ran.err, Path("runs").exists()) == (2, True, False)


def test_choosing_an_epoch_needs_a_val_split(cli, sheets, tiny):
    shutil.copytree(sheets / "train", "mine/train")
    train = partial(cli, "train", *sets(tiny))
    for setting in ("patience=2", "best=miou"):
        assert "without a val/ split" in train("--data", "mine", "--set", setting).err
    assert train("--data", "mine", "--set", "best=last", "--set", "patience=null").code == 0


def test_a_finished_model_survives_resume_and_overwrite(train):
    train()
    model = (RUN / "model.safetensors").read_bytes()
    (RUN / "state.pt").unlink()
    before = contents(RUN)
    assert train("--resume").report["details"]["epochs"] == 2
    assert contents(RUN) == before
    assert "set aside" in train("--overwrite", "--seed", 1).err
    assert list(contents(RUN / ".plantseg", "*.safetensors").values()) == [model]

    # With neither state nor report, nothing says that the model is finished.
    second = (RUN / "model.safetensors").read_bytes()
    for name in ("state.pt", "report.json"):
        (RUN / name).unlink()
    assert "set aside" in train("--resume", "--seed", 1).err
    assert set(contents(RUN / ".plantseg", "*.safetensors").values()) == {model, second}


def test_a_missing_best_model_is_not_replaced_by_a_worse(train, monkeypatch):
    losses = iter([1.0, 2.0])
    monkeypatch.setattr(
        "plantseg.training.trainer.validate", lambda *_: Scores({"val_loss": next(losses)}, {})
    )
    train()
    (RUN / "model.safetensors").unlink()
    assert "put it back" in train("--resume").err


def test_notes_in_the_history_are_kept_and_reports_name_no_outer_folder(train, sheets, tmp_path):
    shutil.copytree(sheets, "mine")
    train("--data", "mine", "--out", "base")
    train("--data", "mine", "--init", "base")
    assert not [n for n, content in contents(RUN).items() if bytes(tmp_path) in content]
    noted = (RUN / "history.csv").read_bytes() + b"my note\n"
    (RUN / "history.csv").write_bytes(noted)
    for option in ("--resume", "--overwrite"):
        assert train("--data", "mine", "--init", "base", option).code == 0
        assert noted in contents(RUN).values()


@pytest.mark.parametrize("name", ["history.csv", "curves.png"])
def test_a_locked_table_or_plot_does_not_end_training(train, monkeypatch, name):
    real = Path.replace

    def locked(path, target):
        if target.name == name:
            raise PermissionError(errno.EPERM, "Operation not permitted", str(path))
        return real(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        ran = train()
    assert (ran.code, ran.err.count(f"cannot replace {RUN / name}")) == (0, 1)
    assert (train("--resume").code, (RUN / name).exists()) == (0, True)


@pytest.mark.parametrize(
    "variables",
    [
        {"PMI_RANK": "0", "PMI_SIZE": "2"},
        {"OMPI_COMM_WORLD_SIZE": "2"},
        {"RANK": "1", "WORLD_SIZE": "2", "LOCAL_RANK": "1"},
    ],
    ids=str,
)
def test_a_clusters_variables_leave_one_process_alone(cli, train, sheets, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert train("--set", "epochs=1").report["details"]["processes"] == 1
    predict = cli("predict", sheets / "val/images", "--model", RUN, "--out", "o", "--json")
    assert predict.report["counts"]["ok"] == 2


def test_a_file_that_goes_bad_is_a_plain_error(train, sheets):
    shutil.copytree(sheets, "mine")
    image = next(Path("mine/train/images").iterdir())
    image.write_bytes(bytes(image.stat().st_size))  # of another size, it would be checked first
    ran = train("--data", "mine")
    assert (ran.code, "mine/train/images" in ran.err, "Traceback" in ran.err) == (1, True, False)


def test_workers_outlast_signals_and_give_the_draws_of_one_thread(sheets, tiny):
    start = ModelInit("herbarium", tiny | {"epochs": 6})
    mixture = Mixture.of(open_dataset(sheets, start.task).samples)
    dataset = ExampleDataset(start.build(load_weights=False), mixture)
    loader = BatchLoader(dataset, start.settings, World(rank=1, size=2))
    for step, batch in enumerate(loader.batches(first_step=2), 2):
        np.testing.assert_equal(batch, [dataset[3 * step + 1]])
        for worker in multiprocessing.active_children() if step > 3 else ():
            os.kill(worker.pid, signal.SIGINT if step % 2 else signal.SIGTERM)
    assert (step, multiprocessing.active_children()) == (23, [])


def test_a_bad_file_in_an_unprepared_folder_is_found_first(train, sheets):
    shutil.copytree(sheets, "mine", ignore=shutil.ignore_patterns(".plantseg"))
    save(next(Path("mine/val/masks").iterdir()), np.zeros((9, 9), np.uint8))
    assert "9×9" in train("--data", "mine").err
    assert not Path("runs").exists()


def test_the_papers_schedules():
    cosine, steps = HerbariumSettings(), PanopticSettings()
    rates = [cosine.learning_rate * rate_factor(cosine, at) for at in (0, 0.5, 1)]
    assert rates == pytest.approx([1e-3, 5.005e-4, 1e-6])
    assert [rate_factor(steps, at) for at in (0.89, 0.9, 0.95)] == pytest.approx([1, 0.1, 0.01])


@pytest.mark.parametrize(
    ("data", "network"),
    [
        ("sheets", {"width": 8, "size": [64, 64]}),
        ("sheets", {"arch": "light", "size": [64, 64], "patch": 64}),
        ("fields", {"backbone": "compact", "augment.patch": 64}),
        ("fields", {"backbone": "resnet18", "augment.patch": 64, "queries": 16, "loss.points": 64}),
    ],
    ids=str,
)
def test_bf16_trains_and_validates(request, tmp_path, data, network):
    settings = network | {"init": "none", "epochs": 1, "epoch_size": 2}
    report = plantseg.train(
        data=request.getfixturevalue(data), out=tmp_path, settings=settings, precision="bf16"
    )
    assert (report.precision, report.details["skipped_steps"]) == ("bf16", 0)


@pytest.mark.parametrize(
    "recipe",
    [*CONFIGS.glob("*.yaml"), *CONFIGS.glob("*/*-stage.yaml")],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_recipes_are_valid(recipe):
    chosen = read_yaml(recipe)
    task = get_task(chosen.pop("task"))
    if "init" in chosen:  # the stage before, which has the bundled model's architecture
        chosen["init"] = task.bundled.name
    assert not ModelInit(task.name, chosen).ignored(has_val=True)


@pytest.mark.parametrize("name", ["state.pt", "model.safetensors"])
def test_a_full_disk_damages_no_model_and_resumes(train, monkeypatch, name):
    real, count = Path.replace, itertools.count(1)

    def full_at_the_second(path, target):
        if target.name == name and next(count) == 2:
            raise OSError(errno.ENOSPC, "No space left on device", str(target))
        return real(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full_at_the_second)
        assert "No space left" in train("--set", "best=last").err
    assert plantseg.load_model(RUN).backend.model.settings.width == 8
    assert train("--set", "best=last", "--resume").code == 0
    train("--set", "best=last", "--out", "whole")
    assert same_weights(RUN, "whole")
