"""A person's work on the outputs survives whatever happens to the folder or the images."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, correct, pixels, save

import plantseg
from plantseg.store import identity


def set_aside():
    return list(contents("out/.plantseg/set-aside").values())


def swap(one, other):
    Path(one).rename("spare")
    Path(other).rename(one)
    Path("spare").rename(other)


def test_another_job_with_overwrite_keeps_a_correction_in_use(predict):
    predict()
    content = correct("out/a.png")
    assert "keeps any corrections" in predict("--tta").err
    ran = predict("--tta", "--overwrite")
    assert (ran.report["details"]["corrected"], ran.report["counts"]["reused"]) == (["a.jpg"], 1)
    assert Path("out/a.png").read_bytes() == content


def test_a_job_without_masks_sets_a_correction_aside_and_a_later_one_takes_it_back(
    predict, cli, sheet_model
):
    predict()
    content = correct("out/a.png")
    ran = cli("count-leaves", "in", "--out", "out", "--model", sheet_model, "--overwrite")
    assert (ran.code, set_aside()) == (0, [content])
    assert "set-aside" in ran.err
    assert predict("--overwrite").report["details"]["corrected"] == ["a.jpg"]
    assert Path("out/a.png").read_bytes() == content


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_project_goes_on_after_a_move_or_a_copy(predict, monkeypatch, tmp_path_factory, carry):
    predict()
    correct("out/a.png")
    there = tmp_path_factory.mktemp("elsewhere")
    for name in ("in", "out"):
        carry(name, there / name)
    monkeypatch.chdir(there)
    os.utime("in/b.jpg")
    assert predict().report["counts"]["reused"] == 2
    assert by_image()["a.jpg"]["plant_pixels"] == "100"


def test_the_inputs_or_the_outputs_may_move_alone(predict, sheet_model):
    predict()
    Path("deep").mkdir()
    Path("out").rename("deep/masks")
    assert plantseg.predict("in", "deep/masks", model=sheet_model).counts.reused == 2
    Path("in").rename("scans")
    assert plantseg.predict("scans", "deep/masks", model=sheet_model).counts.reused == 2


def test_other_images_are_another_job_even_if_the_first_are_gone(predict, sheet_model):
    predict()
    save("other/a.jpg", pixels("in/b.jpg")[::-1])
    shutil.rmtree("in")
    with pytest.raises(plantseg.UsageError, match="another job"):
        plantseg.predict("other", "out", model=sheet_model)


def test_a_correction_is_set_aside_with_its_image_and_returns_with_it(predict):
    predict()
    content, original = correct("out/a.png"), Path("in/a.jpg").read_bytes()
    shutil.copy("in/b.jpg", "in/a.jpg")
    ran = predict()
    assert (ran.code, by_image()["a.jpg"]["corrected"], set_aside()) == (0, "false", [content])
    assert "set-aside" in ran.err
    assert Path("out/a.png").read_bytes() == Path("out/b.png").read_bytes()
    Path("in/a.jpg").write_bytes(original)
    assert predict().report["details"]["corrected"] == ["a.jpg"]


@pytest.mark.parametrize("shards", [[], ["0/2", "1/2"], ["1/2", "0/2"]])
def test_a_correction_follows_a_renamed_image(predict, shards):
    predict()
    content = correct("out/a.png")
    Path("in/box").mkdir()
    Path("in/a.jpg").rename("in/box/NY1.jpg")
    for shard in shards:
        assert predict("--shard", shard).code == 0
    assert predict().report["details"]["corrected"] == ["box/NY1.jpg"]
    assert contents("out", "*.png").keys() == {"box/NY1.png", "b.png"}
    assert Path("out/box/NY1.png").read_bytes() == content


@pytest.mark.parametrize("corrected", [False, True])
def test_images_of_one_size_and_time_may_swap_names(predict, corrected):
    for name in "ab":
        os.utime(save(f"in/{name}.tif", pixels(f"in/{name}.jpg")), (1e9, 1e9))
        Path(f"in/{name}.jpg").unlink()
    predict()
    if corrected:
        correct("out/a.png", 10), correct("out/b.png", 20)
    before = contents("out", "*.png")
    swap("in/a.tif", "in/b.tif")
    assert predict().code == 0
    assert contents("out", "*.png") == {"a.png": before["b.png"], "b.png": before["a.png"]}


def test_a_new_image_does_not_inherit_the_correction_of_one_that_is_gone(predict):
    predict()
    content = correct("out/a.png")
    save("in/a.png", pixels("in/b.jpg"))
    Path("in/a.jpg").unlink()
    assert (predict().report["details"]["corrected"], set_aside()) == ([], [content])


def test_a_changed_cell_stays_until_its_table_changes_and_is_then_set_aside(predict):
    predict()
    changed = Path("out/images.csv").read_bytes().replace(b",ok,", b",torn leaf,")
    Path("out/images.csv").write_bytes(changed)
    for _ in range(2):
        assert predict().code == 0
        assert Path("out/images.csv").read_bytes() == changed
    shutil.copy("in/a.jpg", "in/c.jpg")
    ran = predict()
    assert (len(by_image()), set_aside()) == (3, [changed])
    assert "set-aside" in ran.err


def test_a_column_of_notes_follows_its_images_through_every_later_table(predict):
    shutil.copy("in/a.jpg", "in/twin.jpg")
    predict()
    header, a, b, twin = Path("out/images.csv").read_text().replace(",", ";").splitlines()
    noted = f"{header};note\r\n{a};déchirée\r\n{b};\r\n{twin};\r\n"
    Path("out/images.csv").write_text(noted, "utf-8-sig")
    swap("in/a.jpg", "in/b.jpg")
    for options in ([], ["--tta", "--overwrite"]):
        assert predict(*options).code == 0
        assert [row["note"] for row in by_image().values()] == ["", "déchirée", ""]


def test_overwrite_sets_aside_what_plantseg_did_not_write(predict):
    content = save("out/a.png", np.zeros((4, 4), np.uint8)).read_bytes()
    assert (predict("--overwrite").code, set_aside()) == (0, [content])


def test_one_more_output_changes_no_mask(predict):
    predict("--cutouts")
    predict("--tta", "--overwrite", "--no-cutouts")
    masks, rows = contents("out", "*.png"), by_image()
    assert masks.keys() == {"a.png", "b.png"}  # the earlier job's cutouts would be stale
    assert predict("--tta", "--cutouts").report["counts"]["reused"] == 2
    assert masks.items() < contents("out", "*.png").items()
    assert by_image()["a.jpg"]["confidence"] == rows["a.jpg"]["confidence"]


@pytest.mark.parametrize("off", [[], ["--no-leaves"]])
def test_corrected_leaves_outlive_an_overwrite_that_does_not_ask_for_them(predict, off):
    predict("--leaves")
    content = correct("out/leaf_instances/a.png")
    assert predict("--tta", "--overwrite", *off).code == 0
    assert predict("--tta", "--leaves").report["details"]["corrected"] == ["a.jpg"]
    assert Path("out/leaf_instances/a.png").read_bytes() == content


@pytest.mark.parametrize("shards", [[], ["0/2", "1/2"]])
@pytest.mark.parametrize("is_seen", [False, True])
def test_a_correction_passes_to_a_copy_when_its_image_is_deleted(predict, shards, is_seen):
    save("in/box/b.png", pixels("in/b.jpg"))
    shutil.copy("in/a.jpg", "in/box")
    predict()
    content = correct("out/a.png")
    if is_seen:
        predict()
    Path("in/a.jpg").unlink()
    for shard in shards:
        predict("--shard", shard)
    assert predict().report["details"]["corrected"] == ["box/a.jpg"]
    assert Path("out/box/a.png").read_bytes() == content
    assert by_image()["box/a.jpg"]["plant_pixels"] == "100"


@pytest.mark.parametrize("is_seen", [False, True])
@pytest.mark.parametrize(("task", "layer"), [("herbarium", "out"), ("phenobench", "out/semantics")])
def test_a_correction_may_be_copied_with_its_image(predict, cli, task, layer, is_seen):
    command = "predict", "in", "--out", "out", "--task", task, "--force", "--json"
    cli(*command)
    correct(f"{layer}/a.png")
    if is_seen:
        cli(*command)
    for copy in ("c", "d"):
        shutil.copy("in/a.jpg", f"in/{copy}.jpg")
        shutil.copy(f"{layer}/a.png", f"{layer}/{copy}.png")
        assert cli(*command).code == 0
    assert cli(*command).report["details"]["corrected"] == ["a.jpg", "c.jpg", "d.jpg"]
    figure = "plant_pixels" if task == "herbarium" else "crop_cover"
    assert by_image()["d.jpg"][figure] == by_image()["a.jpg"][figure]
    assert set_aside() == []


def test_another_mask_at_a_copys_name_is_not_taken_for_a_correction(predict):
    predict()
    shutil.copy("in/a.jpg", "in/c.jpg")
    correct(shutil.copy("out/a.png", "out/c.png"))
    assert predict().code == 2


def test_an_inverted_mask_fails_until_it_is_mended_or_forced(predict):
    predict()
    inverted = 255 - pixels("out/a.png")
    save("out/a.png", inverted)
    for options in ([], [], ["--overwrite"]):
        assert predict(*options).code == 1
        assert "looks black on white" in by_image()["a.jpg"]["error"]
    assert predict("--force").code == 0
    assert int(by_image()["a.jpg"]["plant_pixels"]) == np.count_nonzero(inverted)


def test_an_export_goes_when_its_labels_change(predict):
    predict("--coco")
    predict("--no-coco")
    assert Path("out/coco.json").exists()
    correct("out/a.png")
    assert "coco.json" in predict().err
    assert not Path("out/coco.json").exists()


def test_one_corrected_layer_keeps_the_others_and_a_missing_one_is_predicted(fields, cli):
    shutil.copytree(fields / "val/images", "in")
    command = ("predict", "in", "--out", "out", "--task", "phenobench", "--json")
    cli(*command)
    semantics = min(Path("out/semantics").iterdir())
    correct(semantics)
    before = contents("out", "*.png")
    Path("out/leaf_instances", semantics.name).unlink()
    assert len(cli(*command, "--overwrite").report["details"]["corrected"]) == 1
    assert contents("out", "*.png") == before


def test_new_bundled_weights_keep_the_old_rows_and_each_row_names_its_model(
    predict, cli, sheet_model, monkeypatch
):
    cli("predict", "in", "--out", "out", "--task", "herbarium", "--force")
    Path("new").mkdir()
    shutil.copy(sheet_model / "model.safetensors", "new/herbarium-sheets.safetensors")
    monkeypatch.setattr("plantseg.inference.models.WEIGHTS", Path("new"))
    shutil.copy("in/a.jpg", "in/c.jpg")
    assert cli("predict", "in", "--out", "out", "--force", "--json").report["counts"]["reused"] == 2
    a, b, c = (row["model_hash"] for row in by_image().values())
    assert a == b != c


@pytest.mark.parametrize("corrected", [False, True])
def test_images_may_swap_names_together_with_their_masks(predict, corrected):
    predict()
    if corrected:
        correct("out/a.png")
    swap("in/a.jpg", "in/b.jpg")
    swap("out/a.png", "out/b.png")
    before = contents("out", "*.png")
    ran = predict()
    assert (ran.report["counts"]["reused"], contents("out", "*.png")) == (2, before)
    assert ran.report["details"]["corrected"] == ["b.jpg"] * corrected
    assert int(by_image()["a.jpg"]["plant_pixels"]) == np.count_nonzero(pixels("out/a.png"))


def test_an_image_may_be_renamed_together_with_its_correction(predict):
    predict()
    correct("out/a.png")
    Path("in/a.jpg").rename("in/n.jpg")
    Path("out/a.png").rename("out/n.png")
    assert (predict().report["details"]["corrected"], set_aside()) == (["n.jpg"], [])


def test_a_row_never_disagrees_with_its_mask_when_the_image_changes_format(predict):
    predict()
    content = correct("out/a.png")
    save("in/a.tif", pixels("in/a.jpg"))
    Path("in/a.jpg").unlink()
    assert (predict().code, set_aside()) == (0, [content])
    assert int(by_image()["a.tif"]["plant_pixels"]) == np.count_nonzero(pixels("out/a.png"))


def test_a_correction_may_be_a_link(predict):
    predict()
    content = correct("out/a.png")
    Path("hand").mkdir()
    Path("out/a.png").rename("hand/a.png")
    Path("out/a.png").symlink_to("../hand/a.png")
    Path("hand").rename("away")
    assert predict().code == 1
    Path("away").rename("hand")
    Path("in/a.jpg").rename("in/n.jpg")
    assert (predict().code, Path("out/n.png").read_bytes()) == (0, content)


def test_following_corrections_reads_each_image_a_few_times(predict, monkeypatch):
    for index in range(12):
        save(f"in/old/{index}.bmp", np.roll(pixels("in/a.jpg"), index, 0))
    predict()
    for index in range(12):
        correct(f"out/old/{index}.png")
    Path("in/old").rename("in/new")
    read, real = [], identity.file_digest
    monkeypatch.setattr(identity, "file_digest", lambda path: read.append(path) or real(path))
    assert len(predict().report["details"]["corrected"]) == 12
    assert len(read) <= 3 * 12
