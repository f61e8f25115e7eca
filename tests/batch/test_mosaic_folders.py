"""What a GIS, a rename or a second flight does to a folder that holds a mosaic."""

import shutil
from pathlib import Path

import pytest
import rasterio
import rasterio.shutil
from helpers import by_image, contents, rows
from mosaic_files import band, write_mosaic, write_plots
from stand_in import answer_from_paint, field_labels, paint, without_specks

SEMANTICS = "out/semantics/may.tif"


@pytest.fixture
def passes(monkeypatch):
    return answer_from_paint(monkeypatch)


@pytest.fixture
def predict(cli, passes):
    """Has predicted `in/may.tif`, with plots and spray zones, and does so again."""
    Path("in").mkdir()
    write_mosaic(paint(without_specks(field_labels()[:300, :600])), "in/may.tif")
    write_plots([(0, 0, 600, 300)])

    def run(*more, inputs=("in",)):
        ran = cli("predict", *inputs, "--out", "out", "--json", *more)
        assert ran.code == 0, ran.err
        return ran

    run("--plots", "plots.gpkg", "--spray-threshold", 0, inputs=["in/may.tif"])
    passes.clear()
    return run


def build_overviews(path):
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2])


def save_in_another_layout(path):
    rasterio.shutil.copy(path, "copy.tif", compress="lzw", tiled=False)
    Path("copy.tif").replace(path)


def correct(path):
    labels = band(path)
    labels[:10, :10] = 2
    with rasterio.open(path, "r+") as file:
        file.write(labels, 1)


def maps():
    return set(contents("out/maps"))


@pytest.mark.parametrize("change", [build_overviews, save_in_another_layout])
def test_a_label_raster_is_corrected_only_by_other_pixels(predict, change):
    before = contents("out", "*.csv")
    change(SEMANTICS)
    change("out/plant_instances/may.tif")
    assert predict().report["details"]["corrected"] == []
    assert contents("out", "*.csv") == before
    correct(SEMANTICS)
    assert predict().report["details"]["corrected"] == ["may.tif"]


def test_overviews_in_a_mosaic_leave_its_correction_in_use(predict, passes):
    correct(SEMANTICS)
    build_overviews("in/may.tif")
    assert predict().report["details"]["corrected"] == ["may.tif"]
    assert passes == []


def test_a_second_flight_is_the_same_job(predict):
    write_mosaic(paint(without_specks(field_labels()[300:600, :600])), "in/june.tif")
    report = predict(inputs=["in/may.tif", "in/june.tif"]).report
    assert report["counts"] == {"ok": 2, "failed": 0, "reused": 1}
    assert {row["image"] for row in rows("out/plots.csv")} == {"may.tif", "june.tif"}


@pytest.mark.parametrize("with_labels", [False, True])
def test_a_renamed_mosaic_takes_all_its_maps_along(predict, passes, with_labels):
    before = maps()
    for path in [Path("in/may.tif"), *(Path("out").glob("*/may.tif") if with_labels else ())]:
        path.rename(path.with_name("june.tif"))
    predict()
    assert maps() == {name.replace("may", "june") for name in before}
    assert len(list(Path("out/.plantseg/mosaics").iterdir())) == 1
    if not with_labels:
        predict("--no-weeds")  # which needs its tiles
    assert passes == []


def test_a_copied_mosaic_may_bring_its_correction(predict):
    correct(SEMANTICS)
    predict()
    for path in [Path("in/may.tif"), *Path("out").glob("*/may.tif")]:
        shutil.copy(path, path.with_name("june.tif"))
    assert predict().report["details"]["corrected"] == ["june.tif", "may.tif"]
    june, may = by_image().values()
    assert june | {"image": "may.tif"} == may


def test_a_removed_mosaics_maps_all_go_and_come_back_with_it(predict, passes):
    write_mosaic(paint(without_specks(field_labels()[300:600, :600])), "in/june.tif")
    predict()
    before = maps()
    passes.clear()
    Path("in/may.tif").rename("may.tif")
    assert "may.tif is no longer an input" in predict().err
    assert maps() == {name for name in before if name.startswith("june")}
    assert "no longer" not in predict().err
    Path("may.tif").rename("in/may.tif")
    predict()
    assert maps() == before
    assert passes == []
