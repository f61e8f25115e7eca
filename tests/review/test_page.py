"""The page in Chromium: each kind of edit, and what the files and tables hold afterwards."""

from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, pixels, rows, save

import plantseg


def test_the_gallery_is_sorted_and_filtered_and_verdicts_take_one_key(batch, visit):
    Path("in/torn.png").write_bytes(b"torn")
    batch("herbarium", metadata="plants.csv")
    tab = visit()
    page = tab.page
    tab.cards("c.png", "b.png", "a.png", "torn.png")
    page.select_option("[name=flag]", "blurred")
    tab.cards("b.png")
    page.select_option("[name=flag]", "")
    page.select_option("[name=column]", "species")
    page.fill("[name=value]", "viola")
    tab.cards("c.png", "a.png")
    page.fill("[name=search]", "A.P")
    tab.cards("a.png")
    page.reload()
    tab.cards("a.png")
    page.goto(page.url.partition("?")[0])

    tab.open("c.png").press("a").shows("b.png")
    assert tab.figure("species").startswith("<img src=x>")
    tab.press("r").shows("a.png").press("ArrowRight").shows("torn.png")
    assert "damaged" in page.inner_text("#failure")
    given = {row["image"]: row["verdict"] for row in rows("out/review.csv")}
    assert given == {"c.png": "accepted", "b.png": "rejected"}
    assert [row["verdict"] for row in by_image().values()] == ["", "rejected", "accepted", ""]
    tab.press("g")
    page.click("#states [value=unreviewed]")
    tab.cards("a.png")
    page.click("#show-steps")
    page.click("#steps-dialog summary")
    assert page.inner_text("#steps li:last-child code").endswith("/model --overwrite")


def test_each_edit_of_a_sheet_reaches_its_mask_and_its_row(batch, visit):
    batch("herbarium", mm_per_pixel=1, metadata="plants.csv")
    before, tab = contents("out", "[abci]*.*"), visit().open("a.png")

    def mask():
        plant, row = pixels("out/a.png") > 0, by_image()["a.png"]
        assert (int(row["plant_pixels"]), row["species"]) == (plant.sum(), "Viola alba")
        assert float(row["area_cm2"]) == pytest.approx(plant.sum() / 100)
        return plant

    tab.overlay(95, 75, True)
    tab.click("x", (89, 75)).overlay(95, 75, False)  # a near miss counts
    assert (mask().sum(), tab.figure("Area")) == (1600, "16 cm²")
    assert by_image()["a.png"]["verdict"] == rows("out/review.csv")[0]["verdict"] == "corrected"
    tab.drag("b", (60, 90), (110, 90))
    assert mask()[90, 60:111].all() and not mask()[80].any()
    tab.drag("e", (5, 30), (55, 30))
    assert not mask()[30].any() and mask()[20].sum() == 40
    tab.drag("f", (70, 10), (79, 10), (79, 19), (70, 19))
    assert mask()[:30, 60:].sum() == 100
    tab.drag("c", (5, 5), (55, 5), (55, 55), (5, 55))
    assert not mask()[:60, :60].any()
    last = mask()

    tab.press(*"zzzz", "Control+z").overlay(95, 75, True)
    assert contents("out", "[abci]*.*") == before  # with the model's confidence, and no verdict
    tab.press(*"yyyyy")
    assert np.array_equal(mask(), last)
    tab.overlay(75, 15, True)
    tab.press("o").overlay(75, 15, False)


def test_two_clicks_and_a_length_set_one_images_scale(batch, visit):
    batch("herbarium", mm_per_pixel=1)
    tab = visit().open("a.png").click("l", (10, 60), (110, 60))
    tab.page.wait_for_selector("#scale-dialog[open]")
    tab.page.keyboard.type("1,000\n")  # which has two readings, so the dialog stays
    tab.page.fill("[name=distance]", "0,2 m")
    tab.page.keyboard.press("Enter")
    tab.page.wait_for_selector("dd:text-is('Set here')")
    assert float(tab.figure("One pixel").removesuffix(" mm")) == pytest.approx(2, rel=0.01)
    batch("herbarium", mm_per_pixel=1, tta=True, overwrite=True)
    areas = [(float(row["area_cm2"]), row["scale_source"]) for row in by_image().values()]
    assert areas[:2] == [(pytest.approx(68, rel=0.01), "review"), (17, "mm-per-pixel")]
    tab.page.reload()
    tab.page.click("text=Clear the scale")
    tab.saved()
    assert by_image()["a.png"]["area_cm2"] == "17"


def plants():
    """Each plant's class, area and leaves, once the files are seen to agree with the tables."""
    for table, kind in (("plants", "plant"), ("leaves", "leaf")):
        own = [row for row in rows(f"out/{table}.csv") if row["image"] == "a.png"]
        areas = np.bincount(pixels(f"out/{kind}_instances/a.png").ravel())
        listed = {int(row[f"{kind}_id"]): int(row["area_px"]) for row in own}
        assert listed == {i: area for i, area in enumerate(areas) if i and area}
        assert {row["species"] for row in own} == {"Viola alba"}
    own = [row for row in rows("out/plants.csv") if row["image"] == "a.png"]
    assert int(by_image()["a.png"]["crops"]) == sum(row["class"] == "crop" for row in own)
    counts = [int(row["leaf_count"]) if row["leaf_count"] else None for row in own]
    return [(row["class"], int(row["area_px"]), n) for row, n in zip(own, counts, strict=True)]


def test_each_edit_of_plants_and_leaves_reaches_the_labels_and_the_tables(batch, visit):
    batch("phenobench", metadata="plants.csv")
    tab = visit().open("a.png")

    tab.click("s", (95, 75))
    assert plants() == [("crop", 1200, 2), ("crop", 600, 1), ("crop", 100, None)]
    tab.click("x", (95, 75))
    assert (plants(), tab.figure("Crops")) == ([("crop", 1200, 2), ("crop", 600, 1)], "2")
    tab.click("m", (20, 20), (80, 20))
    assert plants() == [("crop", 1800, 3)]
    tab.press("z").drag("k", (80, 5), (80, 45))
    assert [leaves for _, _, leaves in plants()] == [2, 1, 1]
    tab.press("z").drag("w", (10, 60), (19, 60), (19, 69), (10, 69))
    tab.drag("f", (40, 60), (59, 60), (59, 69), (40, 69))
    assert plants()[2:] == [("weed", 100, None), ("crop", 200, None)]
    tab.drag("b", (15, 65), (15, 90))
    assert (pixels("out/semantics/a.png")[65:91, 15] == 2).all()
    tab.drag("e", (5, 85), (25, 85))
    assert not pixels("out/plant_instances/a.png")[85].any()

    tab.press("2").drag("f", (40, 60), (49, 60), (49, 69), (40, 69))
    assert plants()[3] == ("crop", 200, 1)
    tab.click("m", (20, 20), (40, 20))
    assert plants()[0] == ("crop", 1200, 1)
    tab.drag("k", (5, 25), (55, 25))
    assert plants()[0] == ("crop", 1200, 2)
    tab.click("x", (80, 20))
    assert len(plants()) == 3
    assert len([row for row in rows("out/plants.csv") if row["image"] != "a.png"]) == 6


def test_edits_undo_and_predict_may_come_in_any_order(batch, visit):
    batch("phenobench", metadata="plants.csv")
    tab, states = visit().open("a.png"), [plants()]
    edits = [
        lambda: tab.drag("k", (80, 5), (80, 45)),
        lambda: tab.click("s", (95, 75)),
        lambda: tab.click("m", (20, 20), (75, 20)),
        lambda: tab.drag("f", (40, 60), (59, 60), (59, 69), (40, 69)),
    ]
    for step in "EEUUPPEPUE":  # each of the three follows each, itself included
        if step == "E":
            edits.pop(0)()
            states.append(plants())
            assert states[-1] != states[-2]
        elif step == "U":
            tab.press("z")
            states.pop()
        else:
            batch("phenobench", overwrite=True)
            tab.saved().page.wait_for_event("request", lambda asked: "/api/folder" in asked.url)
            tab.page.wait_for_selector("#accept:enabled")  # it had no result while it was redone
        assert plants() == states[-1]
        assert by_image()["a.png"]["verdict"] == "corrected" * (len(states) > 1)
    assert (tab.figure("Crops"), by_image()["a.png"]["leaves"]) == (
        "3",
        "",
    )  # unknown for one


def test_two_tabs_add_up_and_a_closed_one_loses_nothing(batch, visit):
    batch("herbarium")
    one, other = visit().open("a.png"), visit().open("a.png")
    one.click("x", (95, 75))
    other.drag("e", (5, 30), (55, 30)).overlay(95, 75, False)
    one.overlay(30, 30, False)

    one.page.keyboard.press("b")
    for y in (10, 30, 50):
        one.page.mouse.click(*one.place(110, y))
    one.page.close()
    other.overlay(110, 50, True)
    mask = pixels("out/a.png")
    assert mask[[10, 30, 50], 110].all() and not mask[75, 95] and not mask[30, 30]


def test_counts_can_be_judged_without_labels(batch, visit):
    batch("phenobench", plantseg.count_leaves)
    tab = visit().open("a.png")
    assert (tab.figure("Leaves"), tab.page.is_visible("#read-only")) == ("3", True)
    tab.press("a")
    assert by_image()["a.png"]["verdict"] == "accepted"


def test_zooming_into_a_large_sheet_fetches_its_own_pixels(batch, visit):
    save("in/a.png", np.full((600, 4200, 3), 200, np.uint8))
    batch("herbarium")
    tab = visit(size=(600, 4200)).open("a.png")
    tab.page.mouse.move(*tab.place(30, 30))
    with tab.page.expect_response("**/overlay/mask/1/0/0?*") as tile:
        tab.page.mouse.wheel(0, -1200)
    assert tile.value.ok


def test_a_scanner_a_double_click_a_reload_and_a_lost_connection(batch, visit):
    batch("phenobench", metadata="plants.csv")
    tab = visit()
    page = tab.page
    tab.cards("a.png", "b.png", "c.png")
    page.keyboard.type("/hirta\n")
    tab.shows("c.png").press("2")
    page.reload()
    tab.shows("c.png")
    assert page.inner_text("#views [aria-pressed=true]").startswith("Leaves")
    assert page.inner_text("#position") == "1 of 1"
    tab.press("x").page.mouse.dblclick(*tab.place(29, 20))  # within reach of the next leaf
    assert (tab.saved().figure("Leaves"), by_image()["c.png"]["leaves"]) == ("2", "2")
    tab.press("b").page.focus("#brush-width")
    tab.press("ArrowLeft")
    assert page.input_value("#brush-width") == "27"
    tab.press("g").page.fill("[name=search]", "")
    tab.cards("a.png", "b.png", "c.png")
    assert page.inner_text("#matches") == "3 images"

    tab.open("a.png").page.dblclick("#reject", delay=150)
    tab.shows("b.png").saved()
    assert [row["verdict"] for row in by_image().values()] == ["rejected", "", "corrected"]
    tab.press("z").shows("a.png")
    page.select_option("#badges select", "dark")
    page.click("[aria-label='Clear Dark']", trial=True)
    page.route("**/api/**", lambda route: route.abort())
    page.keyboard.press("a")
    page.wait_for_selector("#saved:has-text('once the server answers')")
    page.wait_for_selector("#failure:visible")
    page.unroute("**/api/**")
    page.wait_for_selector("#accept:enabled")
    assert (by_image()["a.png"]["verdict"], by_image()["a.png"]["flags"]) == ("accepted", "dark")

    page.set_viewport_size({"width": 700, "height": 640})
    assert tab.cut_off() == []
