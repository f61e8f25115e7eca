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

import plantseg
from plantseg.batch.image_job import ImageJob
from plantseg.batch.mosaic.stages import MosaicStages
from plantseg.batch.photograph import Photograph
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.result import CROP, WEED
from plantseg.review.comparison import compare, parts_to_compare
from plantseg.review.next_steps import FROM_CLICKS, Round
from plantseg.review.training import TRAINED
from plantseg.review.windows import Windows
from plantseg.review.worker import Worker
from plantseg.runtime.files import file_hash
from plantseg.runtime.stopping import Stopped
from plantseg.store.folder import Store

PREDICT = "predict", "in", "--out", "out", "--task", "phenobench"
WEIGHTS = Path(plantseg.__file__).parent / "weights"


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


def assert_tables_follow_labels():
    plants = rows("out/plants.csv")
    for name, row in by_image().items():
        ids, classes = (pixels(f"out/{x}/{name}") for x in ("plant_instances", "semantics"))
        own = {int(x["plant_id"]): x for x in plants if x["image"] == name}
        assert set(own) == set(np.unique(ids)) - {0}
        for number, plant in own.items():
            value = CROP if plant["class"] == "crop" else WEED
            assert classes[ids == number].tolist() == [value] * int(plant["area_px"])
        assert row["crops"] in ("", str(sum(x["class"] == "crop" for x in own.values())))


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
    assert_tables_follow_labels()
    assert "offered" not in rows("out/examples.csv")[0]
    taught = contents("out", "*.csv")
    assert cli(*PREDICT).code == 0
    assert (contents("out", "*.csv"), len(passes)) == (taught, made)

    tab.click("x", (COLUMNS[3], WEEDS))
    decided(tab, "6 examples.")
    tab.page.click("#next-change")
    tab.shows("b.png").press(*"z" * 8).shows("a.png")
    decided(tab, "No examples yet.")
    assert contents("out", "[ilp]*.csv") == default


def test_undoing_a_click_leaves_alone_the_labels_that_predict_may_be_writing(
    cli, passes, connect, monkeypatch
):
    cli(*PREDICT)
    client = connect()
    monkeypatch.setattr("plantseg.review.teaching.Teaching.follow", lambda self: None)
    click = {"kind": "example", "name": "weed", "points": [(COLUMNS[0], WEEDS)]}
    client.http.post("/token/api/marks/0", json={"actions": [click]})
    assert len(rows("out/examples.csv")) == 1
    monkeypatch.setattr(client.session.edits, "updated", lambda *_: pytest.fail("it read them"))
    assert client.act("a.png", {"kind": "undo"}).json["redo"] == 1
    assert rows("out/examples.csv") == []


def test_the_least_sure_plant_is_offered_first_and_a_marked_one_never(cli, passes, connect, visit):
    cli(*PREDICT)

    def doubt(row):
        return -abs(float(row["crop_probability"]) - 0.5)

    plants, tab = rows("out/plants.csv"), visit().open("a.png")
    number, x, y = connect().get("teaching").json["doubtful"][0]
    here = (row for row in plants if (float(row["x"]), float(row["y"])) == (x, y))
    assert max(map(doubt, here)) == pytest.approx(max(map(doubt, plants)))
    tab.press("q").page.wait_for_selector("#tools [value=crop][aria-pressed=true]")
    tab.shows(connect().session.catalogue.get(number).image).press("w")
    tab.page.click("#stage")  # the plant is in the middle
    decided(tab, "1 example.")
    (example,) = rows("out/examples.csv")
    assert (int(example["x"]), int(example["y"])) == pytest.approx((x, y), abs=2)
    assert example["offered"] == "true"
    assert [number, x, y] not in connect().get("teaching").json["doubtful"]


def test_clicks_on_a_mosaic_teach_it_and_the_next_flight(cli, passes, visit):
    write_mosaic(bed(), "in/may.tif")
    cli("predict", "in/may.tif", "--out", "out")
    tab, made = visit(size=(240, 240)).open("may.tif").press("t"), len(passes)
    tab.overlay(COLUMNS[0], SPECKS, True)
    tab.click("s", *((x, SPECKS) for x in COLUMNS)).click("w", *((x, WEEDS) for x in COLUMNS[:2]))
    decided(tab, "6 examples. 4 plants changed")
    tab.press("t").overlay(COLUMNS[0], SPECKS, False)
    assert (counts("weeds"), len(passes)) == ([4], made)
    assert not band("out/semantics/may.tif")[SPECKS].any()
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


def test_a_weed_cannot_be_marked_where_every_plant_is_a_crop(cli, passes, connect):
    cli(*PREDICT, "--no-weeds")
    client, weed = connect(), ("a.png", "example", (COLUMNS[0], WEEDS))
    assert "--weeds" in mark(client, *weed, name="weed")["notices"][0]
    cli(*PREDICT, "--weeds")
    assert mark(client, *weed, name="weed")["examples"]


def test_a_round_spares_the_models_of_earlier_rounds_and_of_other_folders(cli, passes, connect):
    def next_model(out):
        client = connect(out)
        client.judge("a.png", "accepted")
        words = shlex.split(client.commands()[-1])
        return words[words.index("--model") + 1]

    Path("runs/may-out-round-2/model").mkdir(parents=True)
    shutil.copy(
        WEIGHTS / "field-rosettes.safetensors", "runs/may-out-round-2/model/model.safetensors"
    )
    cli("predict", "in", "--out", "may/out", "--model", "runs/may-out-round-2/model")
    cli("predict", "in", "--out", "june/out", "--task", "phenobench")
    assert next_model("may/out") == "runs/may-out-round-3/model"
    assert next_model("june/out") == "runs/june-out-round-1/model"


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
    tab.drag("d", (10, 10), (99, 99), (246, 246)).click("c", (x, y))
    tab.page.click("#show-steps")
    tab.page.wait_for_selector("#steps-advice:has-text('clicked 1 crop in 1 window')")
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
    assert "runs/out-round-1/model" in page.inner_text("#train-applied")
    assert_tables_follow_labels()


def test_training_can_be_stopped_and_its_errors_are_shown(batch, visit):
    """These commands run in processes of their own."""
    batch("herbarium")
    before, tab = contents("out", "*.png"), visit()
    page = tab.page
    page.click("#show-steps")
    page.wait_for_selector("#steps-advice:has-text('nothing to learn from yet')")
    assert not page.is_visible("text=Train now")
    tab.press("Escape").open("a.png").press("a")
    page.click("#show-steps")
    page.click("#steps-dialog summary")
    assert page.inner_text("#steps code >> nth=0").startswith("plantseg prep out")
    page.dblclick("text=Train now")
    page.wait_for_selector("#train-steps [aria-current]")
    for order in ("start", "take"):  # as from another tab
        script = f"fetch('api/training/{order}', {{method: 'POST'}}).then(x => x.text())"
        assert "under way already" in page.evaluate(script)
    page.click("[data-order=stop]")
    page.wait_for_selector("[data-order=start]:visible")
    assert not page.text_content("#train-problem")
    shutil.rmtree("runs", ignore_errors=True)
    Path("runs").touch()
    page.click("text=Train now")
    page.wait_for_selector("#train-problem:has-text('--out must be a folder')")
    assert contents("out", "*.png") == before


def test_a_model_that_has_gone_can_only_be_discarded(cli, passes, visit):
    cli(*PREDICT)
    before, store = contents("out", "*.png"), Store(Path("out"))
    with store.write(TRAINED) as draft:
        draft.data = {"model": "runs/new", "place": "../runs/new", "parts": [], "scores": []}
    page = visit().page
    page.click("#show-steps:has-text('See the new model')")
    page.click("text=Use the new model")
    page.wait_for_selector("#train-problem:has-text('has changed since')")
    page.click("[data-order=discard]")
    page.wait_for_selector("#show-steps:has-text('Train a better model')")
    assert contents("out", "*.png") == before


def test_a_model_that_is_taken_stopped_and_discarded_leaves_no_result(
    cli, passes, connect, monkeypatch
):
    cli(*PREDICT)
    before, new = by_image(), Path("runs/new/model.safetensors")
    new.parent.mkdir(parents=True)
    shutil.copy(WEIGHTS / "field-rosettes.safetensors", new)  # the stand-in has another hash
    with Store(Path("out")).write(TRAINED) as draft:
        draft.data = {"model": "runs/new", "place": "../runs/new", "hash": file_hash(new)}

    def stopped(_, words):
        cli(*words)
        raise Stopped

    training = connect().learning.training
    with monkeypatch.context() as patch:
        patch.setattr(Worker, "_output", stopped)
        training.take(), training.worker.wait()
    assert not training.worker.error
    assert by_image()["a.png"]["model_hash"] == file_hash(new)[:12]
    training = connect().learning.training  # the next day
    training.discard(), training.worker.wait()
    assert (by_image(), training.status()["trained"]) == (before, None)


def test_a_verdict_given_while_the_batch_is_decided_makes_no_correction(
    cli, passes, connect, monkeypatch
):
    cli(*PREDICT)
    client, run = connect(), ImageJob.run

    def judge_first(job, image):
        client.judge(image, "accepted")
        return run(job, image)

    with monkeypatch.context() as patch:
        patch.setattr(ImageJob, "run", judge_first)
        cli(*PREDICT, "--no-weeds")
    assert cli(*PREDICT).code == 0
    assert {row["corrected"] for row in rows("out/images.csv")} == {"false"}
    assert_tables_follow_labels()


def test_looking_at_an_image_while_it_is_decided_makes_no_correction(
    cli, passes, connect, monkeypatch
):
    cli(*PREDICT)
    client, run = connect(), ImageJob.run

    def then_look(job, image):
        path, outcome = client.path(image), run(job, image)
        assert client.get(path).status_code == 200
        return outcome

    with monkeypatch.context() as patch:
        patch.setattr(ImageJob, "run", then_look)
        # As if each record came just after the server had read the journal.
        patch.setattr(client.session.folder.store, "refresh", lambda: None)
        cli(*PREDICT, "--no-weeds")
    cli(*PREDICT, "--weeds")
    assert (counts("crops"), counts("weeds")) == ([4, 4], [8, 8])


@pytest.mark.parametrize("does", ["accept", "edit"])
def test_what_is_reviewed_while_it_is_being_decided_stays(cli, passes, connect, monkeypatch, does):
    cli(*PREDICT)
    client, finish, waiting = connect(), Photograph.finish, ["a.png"]

    def review_first(stages, *others):
        if stages.plan and stages.image in waiting:
            image = waiting.pop()
            if does == "accept":
                client.judge(image, "accepted")
            else:
                client.edit(image, "plants", "delete", (COLUMNS[0], WEEDS))
        finish(stages, *others)

    monkeypatch.setattr(Photograph, "finish", review_first)
    assert cli(*PREDICT, "--no-weeds").code == 0
    assert counts("weeds") == [8 if does == "accept" else 7, 0]
    assert by_image()["a.png"]["verdict"] == ("accepted" if does == "accept" else "corrected")
    assert_tables_follow_labels()


def test_a_mosaic_that_is_edited_while_it_is_being_decided_keeps_the_edit(
    cli, passes, connect, monkeypatch
):
    write_mosaic(bed(), "in/m.tif")
    cli("predict", "in/m.tif", "--out", "out")
    client, waiting = connect(), [(COLUMNS[0], WEEDS)]

    def edit_first(*_):
        if waiting:
            client.edit("m.tif", "plants", "delete", waiting.pop())

    monkeypatch.setattr(MosaicStages, "finish", edit_first)
    assert cli("predict", "in/m.tif", "--out", "out", "--no-weeds").code == 0
    assert (counts("weeds"), band("out/semantics/m.tif")[WEEDS, COLUMNS[0]]) == ([7], 0)


def test_a_model_is_known_though_every_image_was_reviewed_before_it(cli, passes, connect):
    cli(*PREDICT)
    client, taken = connect(), Path("runs/out-round-1/model")
    client.judge("a.png", "accepted"), client.judge("b.png", "accepted")
    taken.mkdir(parents=True)
    shutil.copy(WEIGHTS / "field-rosettes.safetensors", taken / "model.safetensors")
    assert cli(*shlex.split(client.commands()[-1])[1:]).code == 0
    assert f"--init {taken} --out runs/out-round-2/model" in client.commands()[-2]
    mark(client, "a.png", "example", (COLUMNS[0], WEEDS), name="weed")


@pytest.mark.parametrize("examples", ["from a file", "undone"])
def test_a_new_model_is_compared_whatever_examples_the_folder_has(cli, passes, connect, examples):
    Path("mine.csv").write_text(f"image,class,x,y\nb.png,weed,{COLUMNS[0]},{CROPS}\n")
    cli(*PREDICT, *["--examples", "mine.csv"] * (examples != "undone"))
    client = connect()
    if examples == "undone":
        mark(client, "a.png", "example", (COLUMNS[0], WEEDS), name="weed")
        mark(client, "a.png", "remove", (COLUMNS[0], WEEDS))
    assert [part["image"] for part in compared(client)]


def test_a_window_on_an_image_that_is_trained_on_does_not_pass_for_kept_back(cli, passes, connect):
    cli(*PREDICT)
    client = connect()
    for image, left in (("a.png", 0), ("a.png", 70), ("b.png", 0)):
        mark(client, image, "window", (left, 0), (left + 70, 70))
    mark(client, "b.png", "count", (30, CROPS))
    assert [part["held_out"] for part in compared(client)] == [True]
    client.judge("b.png", "accepted")
    assert [part["held_out"] for part in compared(client)] == [False]


def compared(client):
    """With the present model in the place of a new one."""
    parts = parts_to_compare(client.session, Windows(client.session).counted())
    return compare(client.session, Worker(), parts, Round([], Path("field-rosettes"), None))


def test_a_click_takes_in_no_other_images_once_one_of_the_named_is_deleted(cli, passes, connect):
    save("in/c.png", bed()[::-1])
    cli("predict", "in/a.png", "in/c.png", "--out", "out", "--task", "phenobench")
    Path("in/c.png").unlink()
    mark(connect(), "a.png", "example", (COLUMNS[0], WEEDS), name="weed")
    assert list(by_image()) == ["a.png"]


def test_an_undo_waits_for_the_clicks_that_came_before_it(cli, passes, visit):
    cli(*PREDICT)
    tab = visit(size=(240, 240)).open("a.png").press("t", "w")
    held = []
    tab.page.route("**/marks/*", lambda x: held.append(x) if x.request.post_data else x.fallback())
    tab.page.mouse.click(*tab.place(COLUMNS[0], WEEDS))
    tab.page.keyboard.press("z")
    tab.page.wait_for_timeout(300)
    held.pop().continue_()
    tab.saved()
    assert rows("out/examples.csv") == []
