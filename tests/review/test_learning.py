"""Teaching by clicks, and training from the page."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, pixels, rows, save, sets
from mosaic_files import band, write_mosaic
from seed_bed import COLUMNS, CROPS, SPECKS, WEEDS, bed
from stand_in import answer_from_paint

from plantseg.field.labels.synthetic import generate_field
from plantseg.review.next_steps import FROM_CLICKS
from plantseg.review.worker import Worker

PREDICT = "predict", "in", "--out", "out", "--task", "phenobench"


@pytest.fixture
def in_process(cli, monkeypatch):
    """The page's commands run here, where they start at once and see the stand-in."""
    monkeypatch.setattr(Worker, "_output", lambda _, words: cli(*words).out)


@pytest.fixture
def passes(cli, in_process, monkeypatch):
    save("in/a.png", bed())
    save("in/b.png", bed()[:, ::-1])
    return answer_from_paint(monkeypatch)


def mark(client, image, kind, *points, name="", **others):
    action = {"kind": kind, "name": name, "points": points, "width": 8}
    path = client.path(image).replace("images", "marks")
    answer = client.http.post(f"/token/api/{path}", json={"actions": [action], **others})
    client.learning.teaching.worker.wait()
    assert not client.learning.teaching.worker.error
    return answer.json


def counts(column, folder="out"):
    return [int(row[column]) for row in rows(f"{folder}/images.csv")]


def decided(tab, text):
    tab.page.wait_for_selector(f"#taught[aria-busy=false]:has-text('{text}')")


def test_clicks_decide_every_image_again_without_the_network(cli, passes, visit):
    cli(*PREDICT)
    default, made = contents("out", "[ilp]*.csv"), len(passes)
    tab = visit(size=(240, 240)).open("a.png").press("t")
    tab.click("w", *((x, WEEDS) for x in COLUMNS[:2]))
    # The first is just beside its speck.
    tab.click("s", (COLUMNS[0] + 5, SPECKS), *((x, SPECKS) for x in COLUMNS[1:]))
    decided(tab, "6 examples. 8 plants changed, in 2 images.")
    assert (counts("crops"), counts("weeds")) == ([4, 4], [4, 4])
    assert not pixels("out/semantics/b.png")[SPECKS].any()
    tab.click("f", (COLUMNS[3], WEEDS))
    decided(tab, "7 examples.")
    tab.page.wait_for_selector("#figures dt:text-is('Crops') + dd:text-is('5')")
    assert sum(counts("crops")) + sum(counts("weeds")) == len(rows("out/plants.csv"))
    taught = contents("out", "*.csv")
    assert cli(*PREDICT).code == 0
    assert (contents("out", "*.csv"), len(passes)) == (taught, made)

    tab.click("x", (COLUMNS[3], WEEDS))
    decided(tab, "6 examples.")
    tab.page.click("#next-change")
    tab.shows("b.png").press(*"z" * 8).shows("a.png")
    decided(tab, "No examples yet.")
    assert contents("out", "[ilp]*.csv") == default
    tab.press("0", "q")
    tab.until("() => parseInt(document.getElementById('zoom').textContent) >= 150", None)


def test_the_least_sure_plant_is_offered_first_and_a_marked_one_never(cli, passes, connect):
    cli(*PREDICT)
    client = connect()

    def doubt(row):
        return -abs(float(row["crop_probability"]) - 0.5)

    least = max(rows("out/plants.csv"), key=doubt)
    number, x, y = client.get("teaching").json["doubtful"][0]
    here = (row for row in rows("out/plants.csv") if (float(row["x"]), float(row["y"])) == (x, y))
    assert max(map(doubt, here)) == pytest.approx(doubt(least))
    image = client.session.catalogue.get(number).image
    mark(client, image, "example", (int(x), int(y)), name="weed")
    assert [number, x, y] not in client.get("teaching").json["doubtful"]


def test_clicks_on_a_mosaic_teach_it_and_the_next_flight(cli, passes, connect):
    write_mosaic(bed(), "in/may.tif")
    cli("predict", "in/may.tif", "--out", "out")
    client, made = connect(), len(passes)
    for x in COLUMNS:
        mark(client, "may.tif", "example", (x, SPECKS), name="soil")
    for x in COLUMNS[:2]:
        mark(client, "may.tif", "example", (x, WEEDS), name="weed")
    assert (counts("weeds"), len(passes)) == ([4], made)
    assert not band("out/semantics/may.tif")[SPECKS].any()
    assert client.get("teaching").json["changed"] == 4
    Path("june").mkdir()
    write_mosaic(bed()[::-1], "june/may.tif")  # the same name, with crops where the clicks are
    for out, given in (("by-folder", "out"), ("by-file", "out/examples.csv")):
        assert cli("predict", "june/may.tif", "--out", out, "--examples", given).code == 0
        assert (counts("crops", out), counts("weeds", out)) == ([4], [4])


def test_clicks_join_earlier_examples_and_outlive_their_images(cli, passes, connect):
    Path("mine.csv").write_text(f"image,class,x,y\nb.png,Fat hen,{COLUMNS[0]},{WEEDS}\n")
    cli(*PREDICT, "--examples", "mine.csv")
    client = connect()
    for _ in range(2):  # its answer was lost
        mark(client, "a.png", "example", (COLUMNS[0], CROPS), name="weed", id="1")
    assert [row["class"] for row in rows("out/examples.csv")] == ["Fat hen", "weed"]
    assert counts("crops") == [3, 4]
    assert "Fat hen" in {row["kind"] for row in rows("out/plants.csv")}
    shutil.move("in/a.png", "a.png")
    ran = cli(*PREDICT)
    assert (ran.code, "have moved or changed" in ran.err) == (0, True)


def test_a_stray_click_blocks_nothing(cli, passes, connect):
    cli(*PREDICT)
    client = connect()
    mark(client, "a.png", "example", (60, 70), name="crop")
    assert "lie on no plant" in cli(*PREDICT, "--overwrite", "--tta").err
    assert counts("crops") == [4, 4]
    assert mark(client, "a.png", "example", (240, 5), name="crop")["notices"]
    assert "no class" in mark(client, "a.png", "example", (5, 5), name="tree")["error"]


def test_windows_of_a_mosaic_make_a_dataset_however_often_the_commands_run(cli, passes, connect):
    write_mosaic(bed(), "in/m.tif")
    cli("predict", "in/m.tif", "--out", "out")
    client = connect()
    client.judge("m.tif", "accepted")
    assert "whole mosaic" in client.get("training").json["reason"]
    assert "Make a window first" in mark(client, "m.tif", "count", (30, 30))["notices"][0]
    for left in (0, 70, 140):
        mark(client, "m.tif", "window", (left + 70, 70), (left, -9))
    assert "overlaps" in mark(client, "m.tif", "window", (60, 60), (200, 200))["notices"][0]
    for x in (*COLUMNS[:3], 50, 50):  # a second click takes a crop back
        marks = mark(client, "m.tif", "count", (x, CROPS))
    assert [name for name, *_ in marks["windows"]] == ["window", "window", "held-out window"]
    mark(client, "m.tif", "remove", (10, 60))
    prep = shlex.split(client.commands()[0])[1:]
    assert cli(*prep).code == cli(*prep).code == 0
    (row,) = rows(f"{prep[3]}/images.csv")
    assert (row["split"], float(row["mm_per_pixel"])) == ("train", pytest.approx(1, abs=0.01))
    assert np.array_equal(pixels(f"{prep[3]}/train/images/{row['image']}"), bed()[:70, 70:140])
    (crop,) = rows(next(Path(prep[3]).glob("train/plant_boxes/*")))
    assert (crop["class"], crop["x"], crop["y"]) == ("crop", "20.50", "30.50")


def test_a_round_of_training_changes_the_results_only_once_it_is_taken(
    cli, in_process, visit, monkeypatch
):
    few = {"epoch_size": 4, "batch_size": 2, "augment.patch": 128, "learning_rate": 0.003}
    monkeypatch.setattr("plantseg.review.next_steps.FROM_CLICKS", [*FROM_CLICKS, *sets(few)])
    image, truth = generate_field(np.random.default_rng(0), 256)
    save("in/a.png", image)
    cli(*PREDICT, "--mm-per-pixel", 1)
    before, old = contents("out/plant_instances"), by_image()["a.png"]["model_hash"]
    y, x = np.argwhere(truth.plants[20:236, 20:236])[0] + 20
    tab = visit(size=(256, 256)).open("a.png").press("t")
    tab.click("d", (10, 10), (246, 246)).click("c", (x, y))
    tab.page.click("#show-steps")
    assert "clicked 1 crop in 1 window" in tab.page.inner_text("#steps-advice")
    tab.page.click("text=Train now")
    tab.page.wait_for_selector("#train-steps [aria-current]")
    tab.page.close()

    page = visit().page
    page.set_default_timeout(300_000)
    page.click("#show-steps:has-text('See the new model')")
    assert "that it was trained on" in page.inner_text("#comparison table")
    pictures = page.locator("#comparison img").evaluate_all("all => all.map(x => x.src)")
    assert len({page.request.get(address).body() for address in pictures}) == 2
    assert contents("out/plant_instances") == before
    page.click("text=Use the new model")
    page.wait_for_selector("[data-order=start]:visible")
    assert "round-2" in page.text_content("#steps")
    trained = json.loads(Path("runs/out-round-1/model/report.json").read_text())["model"]["hash"]
    assert old != by_image()["a.png"]["model_hash"] == trained[:12]
    assert contents("out/plant_instances") != before


def test_training_can_be_stopped_and_its_errors_are_shown(batch, connect):
    """These commands run in processes of their own."""
    batch("herbarium")
    client = connect()
    client.judge("a.png", "accepted")
    before, worker = contents("out", "*.png"), client.learning.training.worker

    def order(name):
        return client.http.post(f"/token/api/training/{name}")

    assert order("start").json["busy"]
    assert order("start").status_code == order("take").status_code == 400
    order("stop"), worker.wait()
    status = client.get("training").json
    assert (status["busy"], status["error"], status["trained"]) == (False, "", None)
    shutil.rmtree("runs", ignore_errors=True)
    Path("runs").touch()
    order("start"), worker.wait()
    assert "--out must be a folder" in client.get("training").json["error"]
    assert contents("out", "*.png") == before
