"""The report of a large trial leads to any one plot."""

import re
from pathlib import Path

import numpy as np
import pytest
import shapely
from mosaic_files import write_mosaic, write_plots
from stand_in import answer_from_paint, paint

from plantseg.trials.heat_map import TrialMap

RANGES, COLUMNS, SIDE = 20, 32, 20
PLACES = list(np.ndindex(RANGES, COLUMNS))
NAMES = [str(1001 + index) for index in range(len(PLACES))]
VARIETIES = [f"V{index % 160}x" for index in range(len(PLACES))]
VARIETIES[5] = "</script><b>é"


@pytest.fixture
def report(cli, monkeypatch):
    """Only 1600 has a plant, and 1640, which lies half beyond the mosaic and is greener."""
    answer_from_paint(monkeypatch)
    labels = np.zeros((RANGES * SIDE, COLUMNS * SIDE - SIDE // 2, 3), np.uint8)
    labels[364:376, 464:476], labels[382:398, 621:629] = (1, 1, 1), (1, 2, 2)
    write_mosaic(paint(labels))
    write_plots(
        [SIDE * np.array([x, y, x + 1, y + 1]) for y, x in PLACES],
        plot=NAMES,
        range=[y + 1 for y, _ in PLACES],
        column=[x + 1 for _, x in PLACES],
        variety=VARIETIES,
    )
    assert cli("predict", "m.tif", "--out", "out", "--plots", "plots.gpkg", "--no-weeds").code == 0
    return Path("out/report.html")


def test_any_plot_is_named_and_can_be_searched_sorted_and_pointed_at(report, browser):
    page, errors = browser.new_page(viewport={"width": 1300, "height": 1400}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_content(report.read_text(encoding="utf-8"))
    page.click("label:text-is('plant_cover')")
    panel = page.locator(".flights figure:visible")
    assert re.search(r"Highest, with 0\.360: 1600\n.*and 614 more", panel.inner_text())
    assert {"1001", "1640", "range", "column"} <= set(panel.locator("text").all_text_contents())

    def listed():
        return page.locator("#plot-table td:first-child").all_text_contents()

    page.click("#plot-more")
    assert listed() == NAMES[:200]
    page.fill("#plot-search", "v7x")
    assert listed() == NAMES[7::160]
    page.fill("#plot-search", "<b>E\u0301")
    assert (listed(), page.inner_text("#plot-count")) == ([NAMES[5]], "1 of 640 plots")

    page.fill("#plot-search", "1600")
    box = panel.locator(".mark").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    tip = set(page.inner_text("#plot-tip").splitlines())
    assert {"plot: 1600", "range: 19", "column: 24", "plant_cover: 0.36"} <= tip

    page.fill("#plot-search", "")
    page.click("#plot-table button:text-is('plant_cover')")
    assert (listed()[:2], errors) == (["1640", "1600"], [])


def test_axes_are_the_columns_that_line_up_or_else_metres():
    places = list(np.ndindex(2, 3))
    boxes = [shapely.box(10 * x, 10 * y, 10 * x + 10, 10 * y + 10) for y, x in places]
    rings = list(enumerate(map(shapely.get_coordinates, boxes), 1))
    columns = {"Range": list("111222"), "Row": list("ABCABC")}
    across, down = TrialMap(rings, list("abcdef"), columns).axes
    assert across == ("Row", [(190, "A"), (570, "B"), (949, "C")])
    assert down == ("Range", [(190, "2"), (570, "1")])
    across, down = TrialMap(rings, list("abcdef"), {"Row": list("ABCCAB")}).axes
    assert (across.title, down.title, across.ticks[2]) == ("metres", "metres", (380, "10"))
