"""`--leaves` and `count-leaves` on sheets, with the bundled leaf model."""

import json
from pathlib import Path

import numpy as np
import pytest
from drawn_leaves import LOOSE, leaf_ids, scan
from helpers import by_image, pixels, rows, save

import plantseg
from plantseg.herbarium.organs.processor import LeafProcessor
from plantseg.inference.predictor import Predictor
from plantseg.review.actions import Actions
from plantseg.review.session import Session
from plantseg.store.folder import Store
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import ACCEPTED, Verdicts

IDS = Path("out/leaf_instances/a.png")


@pytest.fixture
def run(cli):
    save("in/a.png", scan())

    def run(*options):
        ran = cli("predict", "in", "--out", "out", "--task", "herbarium", "--json", *options)
        assert ran.code == 0, ran.err
        return by_image()["a.png"]

    return run


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_folder_of_format_3_keeps_its_leaves(run, monkeypatch, is_stale):
    before, books = run("--leaves", "--mm-per-pixel", 0.5), Path("out/.plantseg")
    for path in books.glob("*.jsonl"):
        old = f'"optional":"leaf_instances","optional_is_stale":{json.dumps(is_stale)}'
        text = path.read_text().replace('"optional":["leaf_instances"],"stale_layers":[]', old)
        assert old in text
        path.write_text(text)
    job = json.loads((books / "job.json").read_text())
    (books / "job.json").write_text(json.dumps(job | {"format": 3}))
    assert (
        ImageRecord.load(Store(Path("out")), "a.png").stale_layers == ["leaf_instances"] * is_stale
    )
    monkeypatch.setattr(Predictor, "predict", None)
    assert run() == before


def test_loose_leaves_are_counted_and_measured(run):
    sheet, ids, true = run("--leaves", "--mm-per-pixel", 0.5), pixels(IDS), leaf_ids()
    assert (ids.dtype, ids.shape) == (np.uint16, true.shape)
    assert (sheet["leaves_estimated"], sheet["whole_leaves"]) == ("3", "3")
    assert sheet["leaf_model"] == "herbarium-leaves"
    table = {int(row["leaf_id"]): row for row in rows("out/leaves.csv")}
    for leaf, (x, y, long, _, _) in enumerate(LOOSE, 1):
        row = table[ids[y, x]]
        assert int(row["area_px"]) == np.sum(ids == ids[y, x])
        assert float(row["area_cm2"]) == pytest.approx(np.sum(true == leaf) / 400, rel=0.03)
        assert float(row["length_cm"]) == pytest.approx(long / 10, rel=0.04)
    assert sheet["median_leaf_area_cm2"] == table[ids[110, 100]]["area_cm2"]


def test_loose_leaves_bring_their_own_mask_to_a_finished_folder(run):
    holed, hole = scan(), np.s_[372:388, 180:200]
    holed[hole] = 245
    save("in/a.png", holed)
    run("--cutouts")
    sheet, ids = run("--outlines"), pixels(IDS)
    assert np.array_equal(pixels("out/a.png") > 0, ids > 0)
    assert (int(sheet["plant_pixels"]), sheet["corrected"]) == (np.sum(ids > 0), "false")
    assert (pixels("out/cutouts/a.png")[hole] == 255).all()
    assert sorted(row["holes_px"] for row in rows("out/leaves.csv")) == ["0", "0", "320"]
    assert len(rows("out/outlines.csv")) == 3 * 200
    assert "the base in magenta" in Path("out/report.html").read_text()


def test_a_stalk_that_is_painted_in_review_is_measured_and_nothing_else_changes(run):
    run("--leaves")
    before, session = rows("out/leaves.csv"), Session(Path("out"))
    (entry,) = session.catalogue.entries
    stroke = {"view": "mask", "tool": "brush", "points": [[100, 413], [40, 435]], "width": 4}
    actions = [{"kind": "edit", **stroke}]
    session.act(entry, Actions(result=session.describe(entry)["result"], actions=actions))
    after = {int(row["leaf_id"]): row for row in rows("out/leaves.csv")}
    stalked = after.pop(pixels(IDS)[380, 190])
    assert float(stalked["petiole_length_px"]) == pytest.approx(61, abs=3)
    assert [*after.values()] == [row for row in before if row["leaf_id"] != stalked["leaf_id"]]


def test_the_option_chooses_the_task_and_fields_refuse_it(run, cli):
    assert cli("predict", "in", "--out", "a", "--leaves", "--json").report["task"] == "herbarium"
    ran = cli("predict", "in", "--out", "b", "--leaves", "--task", "phenobench")
    assert (ran.code, "--leaves has no effect" in ran.err) == (2, True)


def test_a_finished_folder_gains_leaves_and_keeps_its_masks_and_verdicts(run, monkeypatch):
    assert "leaves_estimated" not in run()
    assert not IDS.exists()
    store = Store(Path("out"))
    Verdicts(store).set_verdict(ImageRecord.load(store, "a.png"), ACCEPTED)
    monkeypatch.delattr(Predictor, "predict")
    mask, sheet = Path("out/a.png").read_bytes(), run("--leaves")
    assert Path("out/a.png").read_bytes() == mask
    assert (sheet["leaves_estimated"], sheet["verdict"]) == ("3", ACCEPTED)
    assert sheet["confidence"]
    monkeypatch.delattr(LeafProcessor, "extend")
    run("--barcodes")
    assert run("--leaves")["whole_leaves"] == "3"


@pytest.mark.parametrize("between", [["--leaves"], ["--barcodes"], ["--leaves", "--overwrite"]])
def test_corrected_leaves_are_kept_and_measured(run, between):
    run("--leaves")
    drawn = save(IDS, leaf_ids(LOOSE[:2]) * 5).read_bytes()
    run(*between)
    sheet = run("--leaves")
    assert (sheet["leaves_estimated"], sheet["leaf_model"], IDS.read_bytes()) == ("2", "", drawn)
    assert [(row["leaf_id"], row["score"]) for row in rows("out/leaves.csv")] == [
        ("5", ""),
        ("10", ""),
    ]


def test_leaves_follow_a_corrected_mask_and_return_when_deleted(run):
    run("--leaves")
    save("out/a.png", (leaf_ids() == 3) * np.uint8(255))
    assert run("--leaves")["leaves_estimated"] == "1"
    IDS.unlink()
    assert run("--leaves")["leaves_estimated"] == "1"
    assert len(np.unique(pixels(IDS))) == 2
    assert rows("out/leaves.csv")[0]["score"]


def test_the_output_serves_eval_and_coco(run, cli):
    run("--leaves", "--coco")
    assert len(json.loads(Path("out/coco.json").read_text())["annotations"]) == 1 + 3
    save("data/images/a.png", scan())
    save("data/masks/a.png", (leaf_ids() > 0) * np.uint8(255))
    assert "pq_leaf" not in cli("eval", "data", "--predictions", "out", "--json").report["metrics"]
    save("data/leaf_instances/a.png", leaf_ids())
    saved = cli("eval", "data", "--predictions", "out", "--json").report["metrics"]
    assert saved == pytest.approx(cli("eval", "data", "--json").report["metrics"])
    assert (saved["pq_leaf"] > 90, saved["leaf_count_error"]) == (True, 0)


@pytest.mark.parametrize("model", ["herbarium-sheets", "herbarium-leaves"])
def test_count_leaves_counts_the_same_blades(run, cli, model):
    assert cli("count-leaves", "in", "--out", "counts", "--model", model).code == 0
    assert by_image("counts")["a.png"]["leaves_estimated"] == "3"


def test_from_python():
    result = plantseg.load_model("herbarium-sheets", leaves=True, dpi=100)(scan())
    assert result.leaves.ids.max() == len(result.table("leaves").area_cm2) == 3
