"""A mosaic in Chromium, and its tables after the page, a GIS and `predict` in any order."""

import time
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from helpers import by_image, rows
from mosaic_files import AT_1_MM
from shapely.affinity import rotate
from small_trial import LAYERS, MISSED, SIZE, layers, plots, predict, stand_counts

from plantseg.review.session import STALE
from plantseg.store.folder import Store


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("plantseg.review.session.PAUSE", 0.2)
    monkeypatch.setattr("plantseg.review.server.POLL_SECONDS", 0.1)


def shows(tab, name, text):
    tab.page.wait_for_selector(f"#plot-figures dt:text-is('{name}') + dd:text-is('{text}')")


def settled():
    """Wait until the server has nothing left to write."""
    for _ in range(600):
        if not Store(Path("out")).get(STALE).data["images"]:
            return
        time.sleep(0.1)
    pytest.fail("the tables were never written")


def in_a_gis(window, *values):
    """Paint through GDAL, and save in a layout of its own, with pyramids."""
    for layer, value in zip(LAYERS, values, strict=False):
        path = Path(f"out/{layer}/m.tif")
        with rasterio.open(path) as file:
            labels, place = file.read(1), {"crs": file.crs, "transform": file.transform}
        labels[window] = value
        shape = {"height": SIZE[0], "width": SIZE[1], "count": 1, "dtype": "int32"}
        with rasterio.open("saved.tif", "w", "GTiff", compress="lzw", **place, **shape) as file:
            file.write(labels, 1)
            file.build_overviews([2])
        Path("saved.tif").replace(path)


def test_the_tables_follow_the_labels_through_edits_undo_a_gis_and_predict(trial, visit):
    tab, original = visit(size=SIZE).open("m.tif"), layers()
    tab.click("x", (500, 50))
    shows(tab, "Stand count", "2")
    tab.overlay(540, 50, False)
    predict()
    assert stand_counts() == [3, 2]

    tab.press("z")
    shows(tab, "Stand count", "3")
    settled()
    assert stand_counts() == [3, 3] and all(map(np.array_equal, layers(), original))
    assert by_image()["m.tif"]["corrected"].lower() == "false"

    tab.click("f", MISSED)
    shows(tab, "Stand count", "4")
    in_a_gis(np.s_[150:180, 600:630], 1, 900, 900)
    shows(tab, "Stand count", "5")
    tab.overlay(615, 165, True)
    tab.drag("k", (615, 140), (615, 190))
    shows(tab, "Stand count", "6")
    predict(overwrite=True)
    assert stand_counts() == [3, 6]
    assert layers()[1].max() == 901

    tab.press("z", "z")
    shows(tab, "Stand count", "4")
    settled()
    assert stand_counts() == [3, 4]
    with rasterio.open("out/plant_instances/m.tif") as file:
        assert (file.transform, file.overviews(1)) == (AT_1_MM, [])
    assert predict().counts.reused == 1 and stand_counts() == [3, 4]


def test_flagged_plots_are_stepped_through_dragged_and_rejected(trial, visit):
    tab = visit(size=SIZE).open("m.tif")
    page = tab.page
    page.wait_for_selector("#plot-list option:text-is('2 of 2 flagged')", state="attached")
    tab.overlay(690, 200, True)
    tab.drag("p", (500, 150), (480, 150), (450, 150))
    shows(tab, "Stand count", "4")
    tab.overlay(690, 200, False)
    tab.drag("h", (20, 20), (220, 260))
    page.keyboard.press(".")
    page.wait_for_selector("#plot-figures h2:text-is('Plot west')")
    assert "edge cuts through crops" in page.inner_text("#plot-figures")
    tab.press("n")
    page.wait_for_selector("#plot-list option:text-is('1 of 2 flagged')", state="attached")
    settled()
    assert (plots()["west"]["status"], plots()["west"]["stand_count"]) == ("rejected", "")
    assert stand_counts({"east": (290, 0, 640, 300)}) == [4]
    outline = geopandas.read_file("out/maps/m.plots.gpkg").geometry[1]
    assert (outline.bounds[0] - AT_1_MM.c) / AT_1_MM.a == pytest.approx(290, abs=0.2)
    assert rows("out/review.csv")[0]["areas_checked"].startswith("201x241+20+20@")

    tab.press("0").click("v", (500, 250))
    page.wait_for_selector("#plot-figures h2:text-is('Plot east')")
    page.select_option("#plot-flags select", "closed_canopy")
    page.click("#plot-flags [aria-label='Clear Closed canopy']")
    page.wait_for_selector("#plot-flags :text('Closed canopy') button", state="detached")
    shows(tab, "Stand count", "4")

    tab.press(*"zzzzz")
    shows(tab, "Stand count", "3")
    settled()
    assert stand_counts() == [3, 3] and not rows("out/review.csv")
    page.reload()
    page.wait_for_selector("#plot-figures h2:text-is('Plot east')")
    page.set_viewport_size({"width": 700, "height": 640})
    assert tab.cut_off() == []


def test_a_name_lies_within_its_own_plot_at_any_angle(trial, visit):
    """The plots are long and narrow, and some reach beyond the screen."""
    aslant = [rotate(shapely.box(0, y, 900, y + 22), 50, (300, 150)) for y in range(0, 300, 22)]
    plots = [{"name": str(i), "rings": [x.exterior.coords[:]]} for i, x in enumerate(aslant)]
    corners = visit().page.evaluate(
        """async (plots) => {
            const { drawPlots } = await import("./static/plots.js");
            const [context, found] = [new OffscreenCanvas(600, 300).getContext("2d"), []];
            context.fillText = (text, x, y) => {
                const half = context.measureText(text).width / 2;
                const ends = [{ x: x - half, y }, { x: x + half, y: y - 8 }];
                const placed = ends.map((end) => context.getTransform().transformPoint(end));
                found.push([text, placed.map(({ x, y }) => [x, y])]);
            };
            const camera = { screen: [600, 300], toScreen: (point) => point };
            const counted = { flags: [], figures: { stand_count: 9 } };
            drawPlots(context, camera, plots.map((plot) => ({ ...plot, ...counted })));
            return found;
        }""",
        plots,
    )
    assert [text for text, _ in corners] == [f"{i}: 9 crops" for i in range(len(aslant))]
    for plot, (_, ends) in zip(aslant, corners, strict=True):
        assert (plot & shapely.box(0, 0, 600, 300)).contains(shapely.multipoints(ends))
