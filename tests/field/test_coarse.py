"""What `predict` measures at each resolution, and what it leaves empty."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from helpers import by_image, listed_in_report, pixels, rows, save
from mosaic_files import at_mm, band, coarse_field, write_mosaic, write_plots

import plantseg
from plantseg.field.measure.cover import set_cover
from plantseg.field.measure.quality import resolution_flags
from plantseg.field.mosaic.plot_colours import colour_indices
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.io.images.read import Resolution

FINE, COARSE, FORCED, TOO_COARSE = Resolution
BY_PLANT = ("crops", "weeds", "leaves", "crop_cover", "weed_cover")
AT_16_MM = at_mm(16)
HALVES = [(0, 0, 480, 960), (480, 0, 960, 960)]  # in millimetres
# Reflectances in blue, green, red, the red edge and infrared.
SOIL, LEAF = np.array([0.06, 0.085, 0.11, 0.13, 0.16]), np.array([0.03, 0.09, 0.04, 0.25, 0.5])


def summary(folder="out"):
    return rows(f"{folder}/images.csv")[0]


def figures(name, table="out/plots.csv"):
    return [float(row[name]) for row in rows(table)]


@pytest.mark.parametrize(
    ("resampling", "expected"),
    [
        (Resampling(2, Scale(), finest=0.5), [FINE, COARSE, COARSE, TOO_COARSE]),
        (Resampling(2, Scale(), True, 0.5), [FINE, COARSE, COARSE, FORCED]),
        (Resampling(2, Scale(), finest=0.5, trained_at=4), [FINE, FINE, COARSE, TOO_COARSE]),
        (Resampling(1, Scale()), [FINE, TOO_COARSE, TOO_COARSE, TOO_COARSE]),
        (Resampling(10, Scale()), [FINE] * 4),
        (Resampling(None, Scale()), [FINE] * 4),
    ],
)
def test_the_resolution_is_judged_against_the_models(resampling, expected):
    assert [resampling.resolution((1, mm)) for mm in (3, 4, 8, 9)] == expected
    assert resampling.resolution(None) is FINE


@pytest.mark.parametrize("command", ["predict", "count-leaves"])
def test_a_coarse_photograph_gets_its_cover_alone_with_no_option(cli, command):
    image, truth = coarse_field(16)
    save("in/field.png", image)
    save("in/smooth.png", np.full((600, 400, 3), (190, 175, 150), np.uint8))
    ran = cli(command, "in", "--out", "out", "--mm-per-pixel", 16, "--json")
    assert (ran.code, ran.report["task"], ran.report["device"]) == (0, "phenobench", "cpu")
    assert "field-cover" in ran.err
    assert "field-rosettes" not in ran.err
    assert "· field-cover" in Path("out/report.html").read_text(encoding="utf-8")
    field, smooth = by_image().values()
    assert float(field["plant_cover"]) == pytest.approx(truth.mean(), rel=0.15)
    assert (float(smooth["plant_cover"]) < 0.003, smooth["flags"]) == (True, "cover_only")
    assert ([field[name] for name in BY_PLANT], rows("out/plants.csv")) == ([""] * 5, [])


def test_cover_alone_loads_no_network(cli):
    write_mosaic(coarse_field(16)[0], transform=AT_16_MM)
    code = (
        "import plantseg, sys; plantseg.predict('m.tif', 'out');"
        "sys.exit(bool({'torch', 'onnxruntime'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert (float(summary()["plant_cover"]) > 0, summary()["model"]) == (True, "field-cover")


def test_between_the_two_limits_plants_are_counted_and_leaves_are_not(cli):
    image, truth = coarse_field(4)
    save("a.png", image)
    write_mosaic(image, transform=at_mm(4))
    write_plots(HALVES)
    assert cli("predict", "a.png", "--out", "photo", "--mm-per-pixel", 4).code == 0
    assert cli("predict", "m.tif", "--out", "out", "--plots", "plots.gpkg").code == 0
    for folder in ("photo", "out"):
        row, plants = summary(folder), rows(f"{folder}/plants.csv")
        assert (int(row["crops"]) > 15, row["leaves"], row["flags"]) == (True, "", "small_leaves")
        assert ({p["leaf_count"] for p in plants}, rows(f"{folder}/leaves.csv")) == ({""}, [])
        crop, weed, plant = (float(row[f"{name}_cover"]) for name in ("crop", "weed", "plant"))
        assert (crop + weed, plant) == (pytest.approx(plant), pytest.approx(truth.mean(), rel=0.1))
    assert summary("photo")["plant_cover"] == summary()["plant_cover"]
    assert np.mean(figures("plant_cover")) == pytest.approx(plant)
    assert sum(figures("stand_count")) == int(row["crops"])


def test_plants_that_the_network_mostly_misses_are_not_counted():
    assert resolution_flags(COARSE, labelled=0.02, cover=0.1) == ["small_leaves", "small_plants"]
    assert resolution_flags(COARSE, labelled=0.07, cover=0.1) == ["small_leaves"]
    assert resolution_flags(COARSE, labelled=0, cover=0.002) == ["small_leaves"]


@pytest.mark.parametrize(("crop", "weed", "expected"), [(0.3, 0.1, (0.15, 0.05)), (0, 0, (0, 0.2))])
def test_cover_is_divided_as_the_labels_divide_it(crop, weed, expected):
    set_cover(row := {"crop_cover": crop, "weed_cover": weed, "plant_cover": crop + weed}, 0.2)
    assert tuple(row.values()) == pytest.approx((*expected, 0.2))


def test_cover_with_no_weed_leaves_no_rounding_error():
    for labelled, cover in np.random.default_rng(0).random((100, 2)):
        set_cover(row := {"crop_cover": labelled, "weed_cover": 0, "plant_cover": labelled}, cover)
        assert row["weed_cover"] == 0


def test_only_plots_beyond_the_limit_are_flagged_for_allow_coarse(cli):
    write_plots(HALVES, variety=["a", "a"])
    for mm in (4, 10):
        write_mosaic(coarse_field(mm)[0][:96, :96], transform=at_mm(mm))
        cli("predict", "m.tif", "--out", "out", "--plots", "plots.gpkg", "--allow-coarse")
        for row in (summary(), rows("out/plots.csv")[0]):
            assert ("too_coarse" in row["flags"]) == (mm == 10)
        assert ("too_coarse" in rows("out/treatments.csv")[0]["flags"]) == (mm == 10)


@pytest.mark.parametrize("mm", [4, 16])
def test_a_scale_gives_the_same_figures_wherever_it_comes_from(cli, mm):
    save("in/a.tif", coarse_field(mm)[0], dpi=(25.4 / mm,) * 2)
    Path("scales.csv").write_text(f"image,mm\na.tif,{mm}\n")
    ways = {
        "given": ["--mm-per-pixel", mm],
        "column": ["--mm-per-pixel", "column:mm", "--metadata", "scales.csv"],
        "tag": ["--dpi", "file", "--task", "phenobench"],
    }
    found = []
    for out, options in ways.items():
        assert cli("predict", "in", "--out", out, *options).code == 0
        labels = pixels(f"{out}/plant_instances/a.png").tobytes()
        found.append([labels, *map(summary(out).get, (*BY_PLANT, "plant_cover", "flags"))])
    assert found[0] == found[1] == found[2]


def test_allow_coarse_looks_for_plants_in_the_same_folder_and_keeps_the_cover(cli):
    save("a.png", coarse_field(10)[0])
    arguments = "predict", "a.png", "--out", "out", "--mm-per-pixel", 10
    cli(*arguments)
    alone = summary()
    forced = cli(*arguments, "--allow-coarse")
    assert (forced.code, "may be far off" in forced.err) == (0, True)
    assert (summary()["plant_cover"], len(rows("out/plants.csv")) > 10) == (
        alone["plant_cover"],
        True,
    )
    assert summary()["model"] == "field-rosettes"
    assert "too_coarse" in summary()["flags"]
    assert cli(*arguments, "--allow-coarse", "--json").report["counts"]["reused"] == 1
    assert (cli(*arguments, "--no-allow-coarse").code, summary()) == (0, alone)


def test_a_correction_changes_only_the_pixels_that_were_corrected(cli):
    image = coarse_field(16)[0]
    save("a.png", image)
    write_mosaic(image, transform=AT_16_MM)
    shares = plantseg.load_model("field-rosettes", mm_per_pixel=16)(image).cover_fraction.copy()
    labels = (shares >= 0.5).astype(np.uint16)
    shares[:20][labels[:20] == 0], labels[:20] = 1, 1
    runs = ("a.png", "--out", "photo", "--mm-per-pixel", 16), ("m.tif", "--out", "out")
    for run in runs:
        cli("predict", *run)
    save("photo/semantics/a.png", labels)
    with rasterio.open("out/semantics/m.tif", "r+") as file:
        file.write(labels, 1)
    for run in runs:
        assert cli("predict", *run).code == 0
        row = summary(run[2])
        assert float(row["plant_cover"]) == pytest.approx(shares.mean())
        assert (row["corrected"], row["crops"], row["crop_cover"]) == ("true", "", "")


def test_a_coarse_mosaics_plots_get_cover_and_colour_whatever_its_blocks(cli, monkeypatch):
    image, truth = (np.tile(x, (5, 5, 1)[: x.ndim]) for x in coarse_field(16))
    write_mosaic(image, transform=AT_16_MM)
    write_plots([(0, 0, 2400, 4800), (2400, 0, 4800, 1600)])
    cli("predict", "m.tif", "--out", "whole", "--plots", "plots.gpkg")
    monkeypatch.setattr("plantseg.batch.mosaic.stages.BLOCK", 256)
    assert cli("count-leaves", "m.tif", "--out", "out", "--plots", "plots.gpkg").code == 0
    expected = [truth[:, :150].mean(), truth[:100, 150:].mean()]
    assert figures("plant_cover") == pytest.approx(expected, rel=0.15)
    for name in ("plant_cover", "exg", "vari"):
        assert figures(name) == pytest.approx(figures(name, "whole/plots.csv"), rel=1e-4)
    red, green, _ = image[:, :150][band("whole/semantics/m.tif")[:, :150] > 0].mean(0)
    assert figures("ngrdi")[0] == pytest.approx((green - red) / (green + red))
    plot = rows("out/plots.csv")[0]
    assert {plot[name] for name in ("stand_count", "crop_cover", "weed_cover", "ndvi")} == {""}
    assert not list(Path("whole/maps").glob("*.plants.gpkg"))


def test_a_plots_edge_along_a_row_is_flagged_by_its_colour(cli, monkeypatch):
    image = np.full((300, 400, 3), (140, 115, 90), np.uint8)
    image[np.arange(300) % 40 // 12 == 1], image[:, 340:] = (50, 110, 40), (50, 110, 40)
    write_mosaic(image, transform=AT_16_MM)
    between, along, square = (10, 38, 330, 78), (10, 218, 330, 278), (100, 38, 180, 118)
    closed, beyond = (350, 20, 390, 200), (10, 278, 330, 900)
    write_plots(16 * np.array([between, along, square, closed, beyond]))
    monkeypatch.setattr("plantseg.batch.mosaic.stages.BLOCK", 256)
    run = cli("predict", "m.tif", "--out", "out", "--plots", "plots.gpkg", "--no-align")
    assert "1 edge_cuts_row" in run.err
    assert listed_in_report("Flagged plots") == {"edge_cuts_row": ["2"]}
    assert [row["flags"] for row in rows("out/plots.csv")] == ["", "edge_cuts_row", "", "", ""]


def test_the_indices_have_their_usual_formulas():
    expected = {"exg": 0.5, "gli": 1 / 3, "ngrdi": 0.25, "vari": 1 / 3, "ndvi": 0.8}
    assert colour_indices(60, 100, 40, 540) == pytest.approx(expected)
    assert colour_indices(0, 0, 9)["vari"] is None


def multispectral(order, names=None, gains=1):
    """Stripes of leaf on three tenths of the ground."""
    is_leaf = np.tile(np.arange(60) % 20 < 6, (60, 1))
    light = np.random.default_rng(0).uniform(0.9, 1.1, (60, 60, 1))
    values = np.where(is_leaf[..., None], LEAF, SOIL) * light * gains
    with rasterio.open(
        write_mosaic(values[..., order].astype("f4"), transform=AT_16_MM), "r+"
    ) as file:
        file.descriptions = names or file.descriptions
    write_plots(HALVES)


@pytest.mark.parametrize(
    ("order", "names", "options"),
    [
        ([0, 1, 2, 3, 4], ("Blue", "Green", "Red", "Red edge", "NIR"), []),
        ([4, 2, 1, 0], None, ["--bands", "2,3,4,1"]),
        ([0, 1, 2, 3, 4], None, ["--bands", "3,2,1,5"]),
        ([0, 1, 2, 3, 4], ("", "", "", "", "NIR"), ["--bands", "3,2,1"]),
    ],
)
def test_an_infrared_band_gives_the_plants_ndvi(cli, order, names, options):
    multispectral(order, names)
    assert cli("predict", "m.tif", "--out", "out", "--plots", "plots.gpkg", *options).code == 0
    assert figures("ndvi") == pytest.approx([(0.5 - 0.04) / (0.5 + 0.04)] * 2, abs=0.01)
    assert float(summary()["plant_cover"]) == pytest.approx(0.3, abs=0.03)


def test_bands_without_names_are_never_guessed(cli):
    multispectral([0, 1, 2, 3, 4])
    ran = cli("predict", "m.tif", "--out", "refused")
    assert ran.code == 1
    assert "--bands 3,2,1,5" in ran.err
    cli("predict", "m.tif", "--out", "out", "--plots", "plots.gpkg", "--bands", "3,2,1")
    assert [(bool(row["exg"]), row["ndvi"]) for row in rows("out/plots.csv")] == [(True, "")] * 2


def test_soil_that_bands_out_of_balance_make_green_is_no_cover(cli):
    multispectral([0, 1, 2, 3, 4], gains=np.array([1, 1.7, 1, 1, 1]))
    assert cli("predict", "m.tif", "--out", "out", "--bands", "3,2,1,5").code == 0
    assert float(summary()["plant_cover"]) == pytest.approx(0.3, abs=0.03)


def test_real_rasters_have_a_likely_cover(cli, real_data):
    paths = sorted((real_data / "data/field/ortho").glob("*.tif"))
    assert len(paths) == 4
    for path in paths:
        bands = ["--bands", "3,2,1,5"] if "multispectral" in path.name else []
        assert cli("predict", path, "--out", path.stem, "--task", "phenobench", *bands).code == 0
        assert 0.1 < float(summary(path.stem)["plant_cover"]) < 0.35
