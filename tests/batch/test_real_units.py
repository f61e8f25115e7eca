"""Where each image's scale comes from, and the join on barcodes."""

from pathlib import Path

import pytest
from drawn_sheets import ruled_sheet, with_barcode
from helpers import by_image, correct, pixels, rows, save

from plantseg.inference.predictor import Predictor

DPI = 30 * 2.54  # of the drawn sheets
FIELD = Path(__file__).parents[2] / "examples/fields/generated_seedlings.jpg"


@pytest.fixture
def run(cli, sheet_model):
    """Predicts `in/`, where ruled.jpg has a ruler and bare.jpg has none, and returns the rows."""
    save("in/ruled.jpg", ruled_sheet(), quality=90)
    save("in/bare.jpg", ruled_sheet("patches"), quality=90)

    def run(*more):
        run.ran = cli("predict", "in", "--out", "out", "--model", sheet_model, "--json", *more)
        assert run.ran.code == 0, run.ran.err
        return by_image()

    return run


def source_and_flags(row):
    return row["scale_source"], row["flags"]


def test_a_folder_gains_the_ruler_without_new_masks_and_can_leave_it_out(run):
    assert "px_per_cm" not in run("--no-ruler")["ruled.jpg"]
    written = Path("out/ruled.png").stat().st_mtime_ns
    assert "px_per_cm" not in run()["ruled.jpg"]
    found = run("--ruler")
    assert run.ran.report["counts"]["reused"] == 2
    assert Path("out/ruled.png").stat().st_mtime_ns == written
    assert float(found["ruled.jpg"]["px_per_cm"]) == pytest.approx(30, rel=0.005)
    assert [found["bare.jpg"][name] for name in ("px_per_cm", "scale_source", "area_cm2")] == [
        ""
    ] * 3
    assert "pixels each" in Path("out/report.html").read_text()

    correct("out/ruled.png", side=60)
    ruled = run()["ruled.jpg"]
    assert source_and_flags(ruled) == ("ruler", "")
    assert float(ruled["area_cm2"]) == pytest.approx(4, rel=0.01)
    assert float(ruled["plant_height_cm"]) == pytest.approx(2, rel=0.005)
    assert run("--no-ruler")["ruled.jpg"]["area_cm2"] == ""
    assert "pixels each" not in Path("out/report.html").read_text()


def test_a_sheet_with_no_scale_is_flagged_unless_none_is_wanted(run):
    assert [row["flags"] for row in run().values()] == ["no_scale", ""]
    assert run.ran.report["metrics"]["flagged"] == 0.5
    assert "--no-ruler" in run.ran.err
    assert [row["flags"] for row in run("--no-ruler").values()] == ["", ""]


def test_the_users_scale_outranks_the_ruler_and_is_flagged_where_they_differ(run):
    assert source_and_flags(run("--dpi", DPI * 1.02)["ruled.jpg"]) == ("dpi", "")
    correct("out/ruled.png", side=60)
    found = run("--mm-per-pixel", 0.35)
    assert source_and_flags(found["ruled.jpg"]) == ("mm-per-pixel", "scale_mismatch")
    assert source_and_flags(found["bare.jpg"]) == ("mm-per-pixel", "")
    assert float(found["ruled.jpg"]["plant_height_cm"]) == pytest.approx(2.1)
    assert run.ran.report["metrics"]["flagged"] == 0.5


@pytest.mark.parametrize(
    ("tag", "ruled", "bare"),
    [
        (76, ("file", ""), ("file", "")),
        (72, ("file", "scale_mismatch"), ("file", "")),
        (18, ("ruler", "wrong_dpi_tag"), ("", "wrong_dpi_tag;no_scale")),
        (300, ("ruler", "wrong_dpi_tag"), ("file", "doubtful_dpi_tag")),
    ],
)
def test_a_tag_that_cannot_be_right_is_not_used(run, tag, ruled, bare):
    for path in Path("in").iterdir():
        save(path, pixels(path), dpi=(tag, tag), quality=90)
    found = run("--dpi", "file")
    assert (source_and_flags(found["ruled.jpg"]), source_and_flags(found["bare.jpg"])) == (
        ruled,
        bare,
    )
    assert bool(found["bare.jpg"]["area_cm2"]) == bool(bare[0])


def test_scales_come_from_a_column_and_an_empty_cell_leaves_the_ruler(run):
    Path("list.csv").write_text("image;Scan DPI;mm\nruled.jpg;;NA\nbare.jpg;254;0,2\n")
    run()
    correct("out/bare.png", side=100)
    for option, column, height in (("--dpi", "scan dpi", 1), ("--mm-per-pixel", "mm", 2)):
        found = run("--metadata", "list.csv", option, f"column:{column}")
        assert [row["scale_source"] for row in found.values()] == ["metadata", "ruler"]
        assert float(found["bare.jpg"]["plant_height_cm"]) == pytest.approx(height)


@pytest.mark.parametrize(
    ("more", "named"),
    [
        (("--dpi", "column:dpi"), "--metadata"),
        (("--dpi", "column:none", "--metadata", "list.csv"), "none"),
        (("--dpi", "column:dpi", "--metadata", "list.csv"), "'1,200'"),
        (("--mm-per-pixel", "column:mm", "--metadata", "list.csv"), "'-1'"),
        (("--dpi", "column:dotted", "--metadata", "list.csv"), "'1.200'"),
        (("--dpi", "2.540"), "plain number"),
        (("--mm-per-pixel", "fine"), "--mm-per-pixel"),
        (("--task", "phenobench", "--barcodes"), "--barcodes"),
        (("--task", "phenobench", "--no-ruler"), "--no-ruler"),
        (("--task", "phenobench", "--ruler"), "--ruler"),
        (("--task", "phenobench", "--weed-cell", "1"), "--weed-cell"),
        (("--dpi", "file"), "--dpi file has no effect"),
    ],
)
def test_wrong_usage_writes_nothing(cli, more, named):
    save("in/a.jpg", ruled_sheet(px_per_cm=10))
    Path("list.csv").write_text('image,dpi,mm,dotted\na.jpg,"1,200",-1,1.200\n')
    ran = cli("predict", "in", "--out", "out", *more)
    assert (ran.code, named in ran.err, Path("out").exists()) == (2, True, False), ran.err


def test_a_field_image_is_redone_only_when_its_own_scale_changes(cli, monkeypatch):
    seen, predict = [], Predictor.predict
    monkeypatch.setattr(
        Predictor, "predict", lambda self, x: seen.append(len(x.pixels)) or predict(self, x)
    )
    for name in "ab":
        save(f"in/{name}.png", pixels(FIELD)[:384, :384])

    def run(a, b):
        Path("list.csv").write_text(f"image,mm\na.png,{a}\nb.png,{b}\n")
        options = ("--task", "phenobench", "--metadata", "list.csv", "--mm-per-pixel", "column:mm")
        return cli("predict", "in", "--out", "out", "--json", *options).report["counts"]

    assert run(1, 1)["ok"] == 2
    assert run(1, 1)["reused"] == 2
    assert run(1, 3)["reused"] == 1
    assert seen[0] == seen[1] < seen[2] and len(seen) == 3  # only the coarser was enlarged
    plants = {row["image"]: row for row in rows("out/plants.csv")}
    per_pixel = [float(row["area_cm2"]) / int(row["area_px"]) for row in plants.values()]
    assert per_pixel == pytest.approx([0.01, 0.09])
    assert run(1, 50)["reused"] == 1
    fine, coarse = rows("out/images.csv")
    assert fine["crops"] and coarse["plant_cover"] and not coarse["crops"]


def test_metadata_joins_on_barcodes_and_a_name_that_disagrees_is_flagged(run):
    codes = {"scan 1.png": "K000111111", "K000999999.png": "K000222222", "odd.png": "=1+2345"}
    for name, code in codes.items():
        save(f"in/{name}", with_barcode(ruled_sheet("patches"), code, "Code128"))
    Path("list.csv").write_text(
        "catalogNumber,species,dpi\nK 000111111,Viola alba,254\nk000222222,Viola hirta,\n"
    )
    run()
    found = run("--barcodes", "--metadata", "list.csv", "--dpi", "column:dpi")
    assert run.ran.report["counts"]["reused"] == 5
    seen = [
        [found[name][c] for c in ("barcode", "species", "scale_source", "flags")] for name in codes
    ]
    assert seen == [
        ["K000111111", "Viola alba", "metadata", ""],
        ["K000222222", "Viola hirta", "", "no_scale;barcode_mismatch"],
        ["'=1+2345", "", "", "no_scale"],
    ]
    assert "no row for 3 images" in run.ran.err
    assert run("--no-barcodes", "--no-metadata")["K000999999.png"]["flags"] == "no_scale"
