"""`prep` loses nobody's work, and trusts only the files that are as it wrote them."""

import errno
import itertools
import os
import shutil
import signal
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import label_files as files
import numpy as np
import pytest
from helpers import contents, pixels, rows, save

import plantseg
from plantseg.datasets import prepare
from plantseg.datasets.dataset import open_dataset
from plantseg.store.discovery import find_inputs
from plantseg.tasks import get_task

SET = ("prep", "--synthetic", 5, "--size", 128, "--task", "herbarium", "--out", "data")
TASK = get_task("herbarium")


def visible(folder="data"):
    return {name: content for name, content in contents(folder).items() if name[0] != "."}


def set_aside():
    return set(contents("data/.plantseg/set-aside").values())


def correct(path):
    mask = pixels(path).copy()
    mask[2:12, 2:12] = 255 - mask[2:12, 2:12]
    return save(path, mask)


@pytest.mark.parametrize("method", ["write_bytes", "rename"])
def test_a_full_disk_leaves_the_old_dataset(cli, monkeypatch, method):
    cli(*SET)
    before, real = visible(), getattr(Path, method)
    for failing in itertools.count(1, 5):
        calls = itertools.count()

        def full(path, *arguments, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(path, *arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Path, method, full)
            ran = cli(*SET, "--seed", 1, "--overwrite")
        if not ran.code:
            break
        assert (visible() == before, ran.err.rstrip().endswith(": data")) == (True, True)
    assert failing > 3


def test_a_stopped_prep_says_that_it_wrote_nothing(cli, monkeypatch):
    cli(*SET)
    before, stage = visible(), prepare._stage

    def stop_then_stage(*arguments):
        signal.raise_signal(signal.SIGTERM)
        return stage(*arguments)

    monkeypatch.setattr(prepare, "_stage", stop_then_stage)
    ran = cli(*SET, "--seed", 1, "--overwrite")
    assert (ran.code, visible() == before) == (143, True)
    assert "no dataset was written to data" in ran.err
    assert "See data" not in ran.err


def test_a_kill_at_any_step_of_the_swap_leaves_one_whole_dataset(cli, monkeypatch):
    cli(*SET)
    Path("data/train/notes.txt").write_text("mine")
    edited = correct(next(Path("data/val/masks").iterdir())).read_bytes()
    old, real, steps = visible(), os.rename, []

    def copy_first(source, target):
        """A copy of the folder is what a kill would leave."""
        if not str(target).endswith("partial"):
            steps.append(shutil.copytree("data", f"killed/{len(steps)}"))
        real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", copy_first)
        assert cli(*SET, "--seed", 1, "--overwrite").code == 0
    new, found = visible(), Counter()
    for folder in steps:
        dataset = open_dataset(Path(folder), TASK)
        assert visible(folder) in (old, new)
        assert edited in contents(folder).values()
        assert sum(not s.checked for s in dataset.mark_verified(dataset.samples)) == (
            visible(folder) == old
        )
        found[visible(folder) == old] += 1
    assert min(found[True], found[False]) > 1


def test_peoples_files_stay_and_their_labels_are_set_aside(cli):
    cli(*SET)
    own = {
        "test/notes.txt": b"mine",
        "train/masks/why.md": b"so",
        "train/site.png": files.photo("a"),
    }
    files.write(own | {"train/images/added.png": files.photo("b")}, Path("data"))
    edited = correct(next(Path("data/val/masks").iterdir())).read_bytes()
    noted = Path("data/images.csv").read_bytes() + b"a note\n"
    Path("data/images.csv").write_bytes(noted)
    ran = cli(*SET, "--seed", 1, "--overwrite")
    assert (ran.code, "set aside" in ran.err) == (0, True)
    assert own.items() <= visible().items()
    assert set_aside() == {edited, noted, files.photo("b")}
    assert len(open_dataset(Path("data"), TASK).samples) == 5


def test_a_folder_that_is_no_dataset_keeps_its_files(cli):
    files.write({"test/notes.txt": "mine"}, Path("data"))
    assert (cli(*SET).code, cli(*SET, "--overwrite").code) == (2, 0)
    assert Path("data/test/notes.txt").read_text() == "mine"


def test_an_untouched_dataset_is_deleted_even_after_a_copy(cli):
    cli(*SET[:-1], "first")
    shutil.copytree("first", "data", copy_function=shutil.copy)
    assert cli(*SET, "--seed", 1, "--overwrite").code == 0
    assert not contents("data/.plantseg", "*.png")


@pytest.mark.parametrize("data", ["data", "data/val"])
def test_a_label_that_changed_is_checked_again(cli, data):
    cli(*SET)
    shutil.copytree("data/val/masks", "found")
    dataset = open_dataset(Path(data), TASK)
    assert all(sample.checked for sample in dataset.mark_verified(dataset.samples))
    mask = next(Path("data/val/masks").iterdir())
    save(mask, ~pixels(mask))
    assert "black on white" in cli("eval", data, "--predictions", "found").err
    assert "black on white" in cli("train", "--data", "data", "--set", "width=8").err


def test_a_dataset_inside_an_input_folder_is_no_input(cli):
    cli(*SET[:-1], "in/data")
    files.write({"a.png": files.photo("a"), "data/train/b.png": files.photo("b")}, Path("in"))
    assert find_inputs([Path("in")], Path("out")).images == ["a.png", "data/train/b.png"]


def test_three_images_go_mostly_to_train(cli):
    ran = cli("prep", "--synthetic", 3, *SET[3:], "--json")
    assert ran.report["details"]["splits"] == {"train": 2, "val": 1, "test": 0}


@pytest.mark.parametrize(
    "option",
    ["--class-map=a=plant", "--images=.", "--invert-masks", "--no-invert-masks", "--bare=*"],
)
def test_import_options_have_no_effect_on_generated_images(cli, option):
    ran = cli(*SET, option)
    assert (ran.code, option.partition("=")[0] in ran.err) == (2, True)
    assert not Path("data").exists()


def zipped(content):
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in content.items():
            archive.writestr(name, files.as_bytes(member))
    return "prep", "export.zip", "--task", "phenobench", "--out", "data"


def test_an_archive_that_would_fill_the_disk_stays_packed(cli, monkeypatch):
    ran = cli(*zipped({"x/notes.bin": bytes(20_000_000)}))
    assert (ran.code, "from 0.0 to 20 MB" in ran.err) == (2, True)
    usage = shutil.disk_usage(".")._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    ran = cli(*zipped(files.coco()))
    assert (ran.code, "TMPDIR" in ran.err) == (2, True)


def test_reports_name_a_file_by_its_place_in_the_archive(cli):
    content = {f"x\\{name}": member for name, member in files.labelme().items()}
    ran = cli(*zipped(content | {"x\\b.png": b""}))
    assert "export.zip/x/b.png" in rows("data/images.csv")[1]["error"]
    for text in (ran.err.encode(), *visible().values()):
        assert tempfile.gettempdir().encode() not in text


@pytest.fixture
def predicted(cli, sheets):
    shutil.copytree(sheets / "val/images", "project/in")
    plantseg.predict("project/in", "project/out", task="herbarium", coco=True, force=True)
    Path("project").rename("moved")
    return sorted(Path("moved/out").glob("*.png"))


@pytest.mark.parametrize("source", ["moved/out", "moved/out/coco.json"])
def test_predictions_become_labels_with_their_corrections(cli, predicted, source):
    corrected = pixels(correct(predicted[0]))
    options = "--out", "data", "--split", "100/0", "--no-invert-masks"
    assert cli("prep", source, *options).code == 0
    assert np.array_equal(pixels(f"data/train/masks/{predicted[0].name}"), corrected)
    assert len(contents("data/train/images")) == 1


def test_a_mask_does_not_label_the_image_that_replaced_its_own(cli, predicted):
    correct(predicted[0]), correct(predicted[1])
    shutil.copyfile(*sorted(Path("moved/in").iterdir()))
    ran = cli("prep", "moved/out", "--out", "data")
    assert (ran.code, "another image" in ran.err) == (1, True)


def test_an_edited_export_is_a_conflict(cli, predicted):
    with Path("moved/out/coco.json").open("a") as file:
        file.write(" ")
    ran = cli("prep", "moved/out", "--out", "data")
    assert (ran.code, "coco.json has been edited" in ran.err) == (2, True)
    assert cli("prep", "moved/out/coco.json", "--task", "herbarium", "--out", "data").code == 0
