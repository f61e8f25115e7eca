import errno
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, interrupted, pixels, save

import plantseg
from plantseg.store.folder import Store


def test_masks_table_and_report(predict, sheet_model):
    ran = predict()
    assert ran.code == 0
    assert ran.out == Path("out/report.json").read_text()
    assert ran.report["counts"] == {"ok": 2, "failed": 0, "reused": 0}
    assert ran.report["model"]["name"] == str(sheet_model)
    assert {"schema", "command", "task", "version", "device", "settings", "seconds"} <= set(
        ran.report
    )
    assert set(contents("out", "*.png")) == {"a.png", "b.png"}
    mask, row = pixels("out/a.png"), by_image()["a.jpg"]
    assert mask.shape == (int(row["height"]), int(row["width"])) == (128, 87)
    assert set(np.unique(mask)) == {0, 255}
    assert int(row["plant_pixels"]) == np.count_nonzero(mask)
    assert float(row["plant_fraction"]) == pytest.approx(np.mean(mask > 0))
    assert (row["mask"], row["area_cm2"], row["scale_source"]) == ("a.png", "", "")
    assert np.array_equal(plantseg.load_model(sheet_model)("in/a.jpg").plant, mask)


@pytest.mark.parametrize("size", [(1, 1), (275, 800), (3, 999), (67, 33)])
def test_any_size_comes_back_the_same(predict, size):
    save("in/c.png", np.full(size, 90, np.uint8))
    assert predict().code == 0
    assert pixels("out/c.png").shape == size


def test_names_are_kept_apart_and_stay_text(predict):
    names = ["x/1.jpg", "y/1.jpg", "1.jpg", "1.tif", "=1+1.jpg", "[b]é 제비.v2.JPG"]
    for name in names:
        save(f"in/{name}", pixels("in/a.jpg"))
    for litter in (".DS_Store", "._1.jpg", "Thumbs.db", "notes.txt"):
        Path("in", litter).write_text("x")
    assert predict().report["counts"] == {"ok": 8, "failed": 0, "reused": 0}
    masks = {image: row["mask"] for image, row in by_image().items()}
    assert (masks["1.jpg"], masks["1.tif"], masks["x/1.jpg"]) == (
        "1.jpg.png",
        "1.tif.png",
        "x/1.png",
    )
    assert masks["./=1+1.jpg"] == "./=1+1.png"
    assert all(Path("out", mask).is_file() for mask in masks.values())


def test_bad_files_get_failed_rows_and_the_rest_goes_on(predict):
    Path("in/\x1b[31mcut.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:1500])
    Path("in/phone.heic").write_bytes(b"x")
    ran = predict()
    assert (ran.code, ran.report["counts"]) == (1, {"ok": 2, "failed": 2, "reused": 0})
    assert "HEIC" in by_image()["phone.heic"]["error"]
    assert "cut.jpg" in ran.err
    assert "\x1b" not in ran.err
    assert set(contents("out", "*.png")) == {"a.png", "b.png"}


def test_transparent_pixels_are_neither_plant_nor_sheet(predict):
    alpha = np.full((128, 87), 255, np.uint8)
    alpha[:64] = 0
    save("in/c.png", np.dstack([pixels("in/a.jpg"), alpha]))
    predict()
    mask = pixels("out/c.png")
    assert mask[64:].any()
    assert not mask[:64].any()
    assert float(by_image()["c.png"]["plant_fraction"]) == pytest.approx(np.mean(mask[64:] > 0))


def test_cutouts_are_the_plant_on_white(predict):
    predict()
    assert predict("--cutouts").code == 0
    plant, cutout = pixels("out/a.png") > 0, pixels("out/cutouts/a.png")
    assert np.array_equal(cutout, np.where(plant[..., None], pixels("in/a.jpg"), 255))


def test_a_scale_adds_units_and_redoes_nothing(predict):
    save("in/tagged.jpg", pixels("in/a.jpg"), dpi=(254, 254))
    predict()
    for options, image, source in [
        (("--dpi", 254), "a.jpg", "dpi"),
        (("--mm-per-pixel", 0.1), "a.jpg", "mm-per-pixel"),
        (("--dpi", "file"), "tagged.jpg", "file"),
    ]:
        assert predict(*options).report["counts"]["reused"] == 3
        row = by_image()[image]
        assert float(row["area_cm2"]) == pytest.approx(int(row["plant_pixels"]) / 10_000)
        assert row["scale_source"] == source
    assert by_image()["a.jpg"]["area_cm2"] == ""


def test_a_rerun_redoes_only_what_changed_or_is_missing(predict):
    predict()
    first = contents("out", "*.png")
    assert predict("--precision", "bf16", "--batch-size", 2).report["counts"]["reused"] == 2
    Path("out/a.png").unlink()
    assert predict().report["counts"]["reused"] == 1
    assert contents("out", "*.png") == first
    shutil.copy("in/a.jpg", "in/b.jpg")
    assert predict().report["counts"]["reused"] == 1
    assert Path("out/b.png").read_bytes() == first["a.png"]


def test_no_mask_outlives_its_picture(predict):
    predict()
    Path("in/a.jpg").write_bytes(b"")
    assert predict().code == 1
    assert not Path("out/a.png").exists()


def test_a_corrected_mask_is_kept_listed_and_measured(predict):
    predict()
    drawn = np.zeros((128, 87), np.uint8)
    drawn[:10, :10] = 255
    content = save("out/a.png", drawn).read_bytes()
    for _ in range(2):
        os.utime("in/a.jpg")
        ran = predict()
        assert (ran.code, ran.report["details"]["corrected"]) == (0, ["a.jpg"])
        assert Path("out/a.png").read_bytes() == content
        assert by_image()["a.jpg"]["plant_pixels"] == "100"
    assert predict("--overwrite").report["details"]["corrected"] == ["a.jpg"]
    assert Path("out/a.png").read_bytes() == content
    Path("out/a.png").unlink()
    assert predict().report["details"]["corrected"] == []


@pytest.mark.parametrize("name", ["a.png", "images.csv", "report.json"])
def test_someone_elses_file_is_not_replaced(predict, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    ran = predict()
    assert ran.code == 2
    assert name in ran.err
    assert contents("out") == {name: b"mine"}
    assert predict("--overwrite").code == 0


def test_nor_one_that_came_after_the_first_run(predict):
    predict()
    shutil.copy("in/a.jpg", "in/c.jpg")
    Path("out/c.png").write_text("mine")
    assert predict().code == 2
    assert Path("out/c.png").read_text() == "mine"


def test_another_job_is_refused(predict, cli, sheet_model):
    predict()
    before = contents("out")
    assert predict("--tta").code == 2
    assert cli("predict", "in/a.jpg", "--out", "out", "--model", sheet_model).code == 2
    assert cli("count-leaves", "in", "--out", "out", "--model", sheet_model).code == 2
    assert contents("out") == before
    assert predict("--tta", "--overwrite").code == 0


def test_a_folder_in_use_is_refused(predict):
    with Store(Path("out")).open({"command": "predict"}, [], overwrite=False):
        assert "another plantseg" in predict("--overwrite").err
    assert predict("--overwrite").code == 0


def test_inputs_are_never_replaced_and_outputs_are_never_inputs(predict, cli, sheet_model):
    save("in/c.png", pixels("in/a.jpg"))
    before = contents("in")
    for inputs in ("in", "in/c.png"):
        assert (
            cli("predict", inputs, "--out", "in", "--overwrite", "--model", sheet_model).code == 2
        )
    assert contents("in") == before
    for out in ("in/masks", "in/masks", "in/again"):
        assert plantseg.predict("in", out, model=sheet_model).counts.ok == 3


def test_batches_give_the_same_masks(predict, sheet_model):
    for i in range(9):
        save(f"in/{i}.png", np.roll(pixels("in/a.jpg"), 9 * i, 0))
    predict()
    plantseg.predict("in", "batched", model=sheet_model, batch_size=4)
    for name in contents("out", "*.png"):
        assert np.mean(pixels(f"out/{name}") != pixels(f"batched/{name}")) < 0.001


@pytest.mark.parametrize("failing", ["write_bytes", "replace"])
def test_a_full_disk_loses_nothing(predict, monkeypatch, failing):
    """With `replace`, the journal is ahead of the files, as after a kill between the two."""
    predict()
    expected = Path("out/a.png").read_bytes()
    shutil.copy("in/a.jpg", "in/b.jpg")
    real = getattr(Path, failing)

    def full(path, argument):
        if path.parent.name == "out":
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return real(path, argument)

    with monkeypatch.context() as patch:
        patch.setattr(Path, failing, full)
        ran = predict()
    assert ran.code == 1
    assert "No space left" in ran.err
    with Path("out/.plantseg/journal-0-of-1.jsonl").open("a") as journal:
        journal.write('{"image":"b.j')
    assert predict().report["details"]["corrected"] == []
    assert Path("out/b.png").read_bytes() == expected
    assert predict().report["counts"]["reused"] == 2


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_batch_is_finished_by_the_same_command(predict, sheet_model, stop, code):
    for i in range(200):
        shutil.copy("in/a.jpg", f"in/{i:03}.jpg")
    command = ["predict", "in", "--out", "out", "--model", sheet_model]
    assert interrupted(command, Path("out/003.png").exists, stop) == code
    if stop == signal.SIGINT:
        report = json.loads(Path("out/report.json").read_text())
        assert report["counts"]["ok"] == len(by_image()) == len(contents("out", "*.png"))
    assert 0 < predict().report["counts"]["reused"] < 202
    plantseg.predict("in", "whole", model=sheet_model)
    assert contents("out", "*.png") == contents("whole", "*.png")
    assert by_image() == by_image("whole")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--device", "cuda:99"), "cpu"),
        (("--precision", "int8"), "bf16"),
        (("--dpi", "many"), "--dpi"),
        (("--model", "nowhere"), "herbarium-sheets"),
        (("--model", "in/a.jpg"), "not a model"),
        (("--task", "phenobench"), "herbarium model"),
        (("--submission", "x.zip"), "--submission"),
        (("missing/",), "does not exist"),
    ],
)
def test_wrong_usage_is_one_line_and_writes_nothing(predict, options, message):
    ran = predict(*options)
    assert (ran.code, ran.report["exit_code"], len(ran.err.splitlines())) == (2, 2, 1)
    assert message in ran.report["error"]
    assert ran.report["error"] in ran.err
    assert not Path("out").exists()


def test_count_leaves_writes_only_tables(predict, cli, sheet_model):
    ran = cli("count-leaves", "in", "--model", sheet_model, "--quiet")
    assert (ran.code, ran.out) == (0, "")
    assert all(line.startswith("warning: Some images are flagged") for line in ran.err.splitlines())
    for row in by_image("runs/count-leaves/in").values():
        assert row["leaves_estimated"].isdigit() != row["flags"].endswith("_leaves")
    assert not contents("runs", "*.png")


def test_a_correction_follows_its_mask_to_a_new_name(predict):
    predict()
    content = save("out/a.png", np.zeros((128, 87), np.uint8)).read_bytes()
    save("in/a.tif", pixels("in/a.jpg"))
    assert predict().report["details"]["corrected"] == ["a.jpg"]
    assert set(contents("out", "*.png")) == {"a.jpg.png", "a.tif.png", "b.png"}
    assert Path("out/a.jpg.png").read_bytes() == content


def test_a_shard_respects_the_reports_that_the_merge_would_replace(predict):
    Path("out").mkdir()
    Path("out/images.csv").write_text("mine")
    assert predict("--shard", "0/2").code == 2


def test_a_glob_that_takes_in_the_output_folder_resumes(predict, sheet_model):
    for reused in (0, 2):
        assert (
            plantseg.predict(list(Path("in").iterdir()), "in/out", model=sheet_model).counts.reused
            == reused
        )
