"""Output folders of each release go on, both where they were written and after a move.

The bundled weights may have changed since, so only the project's own models predict what is
compared.
"""

import os
import shutil
import zipfile
from itertools import product
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import contents, pixels, rows
from released.projects import COMPUTE, CORRECTED, MOSAIC_CUTS, RELEASES, assert_rows, read_json

import plantseg
from plantseg.review.actions import Actions
from plantseg.review.session import Session
from plantseg.store.migrations import FORMAT

FIELD_TABLES = ("images.csv", "plants.csv", "leaves.csv")
MOSAIC_TABLES = (*FIELD_TABLES, "plots.csv")
SIZES = ("plant_height_px", "plant_width_px", "hull_area_px")
BUNDLED = [("0.1.0", "sheets"), *product(RELEASES[1:], ["sheets", "fields"])]

pytestmark = pytest.mark.parametrize("moved", [False, True], ids=["in place", "moved"])


@pytest.mark.parametrize("version", RELEASES)
def test_sheets_are_reused_with_their_corrections(open_case, version, moved):
    case = open_case(version, "sheets", moved)
    masks = {name: (case.out / name).read_bytes() for name in (*CORRECTED, "b.png")}
    written = (case.out / "b.png").stat().st_mtime_ns
    report = case.resume()
    assert report["counts"]["reused"] >= 1  # a corrected mask may be measured again
    assert (case.out / "b.png").stat().st_mtime_ns == written
    assert report["details"]["corrected"] == ["a.jpg", "box/c.jpg"]
    assert {name: (case.out / name).read_bytes() for name in masks} == masks
    case.assert_tables("images.csv")
    case.assert_labels("*.png")
    assert case.resume()["details"]["corrected"] == ["a.jpg", "box/c.jpg"]


@pytest.mark.parametrize("version", RELEASES)
def test_corrections_survive_a_copy_that_loses_the_files_times(open_case, version, moved):
    case = open_case(version, "sheets", moved)
    masks = {name: (case.out / name).read_bytes() for name in CORRECTED}
    for path in Path().rglob("*"):
        os.utime(path)
    assert case.resume()["details"]["corrected"] == ["a.jpg", "box/c.jpg"]
    assert {name: (case.out / name).read_bytes() for name in masks} == masks
    case.assert_tables("images.csv", rel=0.01)


@pytest.mark.parametrize("version", RELEASES)
def test_a_changed_image_is_redone(open_case, version, moved):
    case = open_case(version, "fields", moved)
    shutil.copyfile("inputs/fields/b.jpg", "inputs/fields/a.jpg")
    assert case.resume()["counts"]["reused"] == 1
    changed, kept = rows(case.out / "images.csv")
    assert_rows([changed | {"image": "b.jpg"}], [kept], rel=0.01)


@pytest.mark.parametrize("version", RELEASES)
def test_a_batch_of_which_one_shard_ran_is_finished(open_case, version, moved):
    case = open_case(version, "sheets-shard", moved)
    counts = case.resume()["counts"]
    assert (counts["ok"], counts["reused"]) == (3, 1)
    case.assert_tables("images.csv", rel=0.01)
    case.assert_labels("*.png")


@pytest.mark.parametrize("version", RELEASES)
def test_fields_are_reused_with_their_exports(open_case, version, moved):
    case = open_case(version, "fields", moved)
    labels = contents(case.out, "*.png")
    assert case.resume()["counts"]["reused"] == 2
    assert contents(case.out, "*.png") == labels
    case.assert_tables(*FIELD_TABLES)
    coco, expected = read_json(case.out / "coco.json"), read_json(case.expected / "coco.json")
    for annotation in coco["annotations"]:
        del annotation["score"], annotation["instance_id"]  # no release wrote these
    assert coco["annotations"] == expected["annotations"] != []
    with zipfile.ZipFile(case.out / "submission.zip") as archive:
        assert {name: archive.read(name) for name in labels} == labels


@pytest.mark.parametrize("version", RELEASES)
def test_leaf_counts_are_reused(open_case, version, moved):
    case = open_case(version, "counts", moved)
    assert case.resume()["counts"]["reused"] == 2
    case.assert_tables("images.csv", "plants.csv")


@pytest.mark.parametrize(("version", "kind"), BUNDLED)
def test_a_bundled_models_folder_is_kept_and_takes_a_new_image(open_case, version, kind, moved):
    case = open_case(version, f"{kind}-bundled", moved)
    labels, before = contents(case.out, "*.png"), rows(case.out / "images.csv")
    shutil.copy(f"inputs/{kind}/a.jpg", f"inputs/{kind}/new.jpg")
    counts = case.resume()["counts"]
    assert (counts["ok"], counts["reused"]) == (len(before) + 1, len(before))
    assert contents(case.out, "*.png").items() > labels.items()
    after = rows(case.out / "images.csv")[:-1]
    if kind == "sheets" and version != "0.3.0":  # specks counted towards a plant's size
        old, new = ([[float(row.pop(x)) for x in SIZES] for row in own] for own in (before, after))
        assert np.less_equal(new, old).all()
        assert np.less(new, old).any()
    assert_rows(after, before)


def test_accepting_an_old_row_does_not_keep_its_wrong_sizes(open_case, moved):
    case = open_case("0.2.0", "sheets-bundled", moved)
    before = rows(case.out / "images.csv")
    session = Session(case.out, Path("inputs/sheets"))
    for entry in session.catalogue.entries:
        accept = {"kind": "verdict", "verdict": "accepted"}
        session.act(entry, Actions(result=session.describe(entry)["result"], actions=[accept]))
    case.resume(overwrite=True)
    after = rows(case.out / "images.csv")
    assert [row["plant_pixels"] for row in after] == [row["plant_pixels"] for row in before]
    old, new = ([float(row["hull_area_px"]) for row in own] for own in (before, after))
    assert np.less(new, old).any()  # specks counted towards a plant's size


def read_map(path):
    if path.suffix == ".tif":
        with rasterio.open(path) as raster:
            return pd.DataFrame(raster.read(1)).assign(grid=str(raster.transform))
    return geopandas.read_file(path).to_wkt().drop(columns="leaf_count", errors="ignore")


def assert_reused(case, pattern):
    files = contents(case.out, pattern)
    # The maps for a GIS may be written again, in bytes that depend on the version of GDAL.
    maps = {name: read_map(case.out / name) for name in files if name.startswith("maps/")}
    assert case.resume()["counts"]["reused"] == 1
    labels = {name: content for name, content in files.items() if name not in maps}
    assert contents(case.out, pattern).items() >= labels.items()
    for name, table in maps.items():
        pd.testing.assert_frame_equal(read_map(case.out / name)[table.columns], table, rtol=1e-9)


@pytest.mark.parametrize("version", RELEASES[1:])
def test_a_finished_mosaic_is_reused(open_case, version, moved):
    case = open_case(version, "mosaic", moved)
    assert_reused(case, "mosaic.*")
    case.assert_tables(*MOSAIC_TABLES)
    covered = [row for row in rows(case.out / "plots.csv") if float(row["plant_cover"] or 0)]
    assert covered
    assert all(row["exg"] for row in covered)  # which 0.2.0 did not measure


@pytest.mark.parametrize("version", RELEASES[1:])
def test_a_stopped_mosaic_ends_with_the_same_tables(open_case, version, moved):
    case = open_case(version, "mosaic-stopped", moved)
    case.resume()
    case.assert_tables(*MOSAIC_TABLES, rel=0.01)
    for layer in ("semantics", "plant_instances", "leaf_instances"):
        case.assert_labels(f"{layer}/mosaic.tif")


def test_a_stopped_mosaic_goes_on_from_its_saved_tiles(open_case, moved):
    """The saved tiles are emptied, so plants in the first row would show that it was redone."""
    case = open_case("0.2.0", "mosaic-stopped", moved)
    for path in case.out.rglob("*.npz"):
        with np.load(path) as tile:
            bare = {name: 0 * x if x.ndim == 2 else x[:0] for name, x in tile.items()}
        np.savez_compressed(path, **bare)
    case.resume()
    found, whole = (pixels(folder / "semantics/mosaic.tif") for folder in (case.out, case.expected))
    saved, missing = slice(MOSAIC_CUTS[1]), slice(MOSAIC_CUTS[2], None)
    assert (whole[saved].any(), found[saved].any(), found[missing].any()) == (True, False, True)


@pytest.mark.parametrize("version", RELEASES[1:])
def test_a_bundled_models_stopped_mosaic_is_finished(open_case, version, moved):
    case = open_case(version, "mosaic-bundled-stopped", moved)
    assert case.resume()["counts"]["ok"] == 1
    assert [row["status"] for row in rows(case.out / "plots.csv")] == ["ok", "ok", "not_imaged"]
    assert rows(case.out / "plants.csv")


def test_a_stopped_mosaic_predicts_only_its_missing_tiles(open_case, moved):
    case = open_case("0.3.0", "mosaic-stopped", moved)
    saved = {path: path.stat().st_mtime_ns for path in case.out.rglob("*.npz")}
    case.resume()
    assert {path: path.stat().st_mtime_ns for path in saved} == saved != {}


@pytest.mark.parametrize(
    ("name", "tables"), [("beds", FIELD_TABLES), ("scans", ("images.csv", "leaves.csv"))]
)
def test_a_reviewed_folder_keeps_its_corrections_verdicts_and_scales(
    open_case, name, tables, moved
):
    case = open_case("0.3.0", name, moved)
    labels, verdicts = contents(case.out, "*.png"), rows(case.out / "review.csv")
    report = case.resume()
    assert report["counts"]["reused"] == report["counts"]["ok"]
    assert report["details"]["corrected"] == ["a.jpg"]
    assert contents(case.out, "*.png") == labels
    assert rows(case.out / "review.csv") == verdicts
    case.assert_tables(*tables)


def test_a_trial_is_reused(open_case, moved):
    case = open_case("0.3.0", "trial", moved)
    rasters = contents(case.out, "*.tif").keys()
    assert_reused(case, "*.tif")
    assert contents(case.out, "*.tif").keys() == rasters
    case.assert_tables(*MOSAIC_TABLES, "treatments.csv", "spray.csv")


@pytest.mark.parametrize("name", ["beds", "scans", "trial"])
def test_a_plain_rerun_has_the_options_of_the_releases_last_run(open_case, name, moved):
    case = open_case("0.3.0", name, moved)
    plantseg.predict(case.call["arguments"]["inputs"], case.out, **COMPUTE)
    tables = {path.name for path in case.expected.glob("*.csv") if rows(path)}
    case.assert_tables(*tables)


def test_a_persons_work_outlives_new_tags_after_the_upgrade(open_case, moved):
    case = open_case("0.3.0", "beds", moved)
    case.resume()
    for path in Path("inputs/beds").iterdir():
        content = path.read_bytes()
        path.write_bytes(content[:2] + b"\xff\xfe\x00\x07mine!" + content[2:])  # a comment
    assert case.resume()["counts"]["reused"] >= 3
    assert_rows(rows(case.out / "images.csv")[:3], rows(case.expected / "images.csv")[:3])


@pytest.mark.parametrize("version", RELEASES)
def test_a_folder_is_upgraded_once_and_only_by_a_run_that_goes_on(open_case, version, moved):
    case = open_case(version, "sheets", moved)
    before = contents(case.out)
    with pytest.raises(plantseg.UsageError, match="another job"):
        case.resume(tta=True)
    assert contents(case.out) == before
    case.resume()
    assert read_json(case.out / ".plantseg/job.json")["format"] == FORMAT
    journals = b"".join(contents(case.out, "*.jsonl").values())
    assert journals.count(b'"unit":["image"') == journals.count(b'"reading":') > 0


def test_new_classes_predict_an_old_folder_again_but_for_what_was_reviewed(open_case, moved):
    case = open_case("0.3.0", "beds", moved)
    assert case.resume(weeds=False)["counts"]["reused"] == 2
    corrected, accepted, *others = rows(case.out / "images.csv")
    assert_rows([corrected, accepted], rows(case.expected / "images.csv")[:2])
    assert [row["weed_cover"] for row in others] == ["0", "0"]
