"""What `predict` exports gets the same scores from pycocotools, and is read by the devkit."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import rows, save
from phenobench.evaluation.evaluate_leaf_bounding_boxes import evaluate_leaf_detection
from phenobench.evaluation.evaluate_plant_bounding_boxes import evaluate_plant_detection
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import plantseg
from plantseg.datasets.formats.coco import open_coco
from plantseg.field.labels.files import LABELS
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.metrics import compare, score
from plantseg.field.result import UNKNOWN, PanopticResult
from plantseg.herbarium import metrics as sheet_metrics
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.instances.regions import Region

CLASSES = ("crop", "weed", "leaf")


def by_pycocotools(truth, found):
    truth = COCO(str(truth))
    scorer = COCOeval(truth, truth.loadRes(json.loads(Path(found).read_text())["annotations"]))
    scorer.params.catIds = truth.getCatIds(CLASSES)
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    each = scorer.eval["precision"][..., 0, -1].mean((0, 1))
    scores = {f"ap_{name}": value for name, value in zip(CLASSES, each, strict=True) if value >= 0}
    scores |= {"ap": scorer.stats[0], "ap50": scorer.stats[1]}
    return {name: pytest.approx(100 * value, abs=1e-9) for name, value in scores.items()}


def aps(metrics):
    return {k: value for k, value in metrics.items() if k.startswith("ap") and value is not None}


def random_strip(rng, unknown=0):
    """Instances of a few pixels, so that many IoUs and scores are tied. It has over 100 leaves."""
    plants, leaves = (np.cumsum(rng.random((1, 600)) < share, 1) for share in (0.15, 0.4))
    classes = rng.choice([0, 1, 2, 3, *[UNKNOWN] * unknown], 600)[plants]
    plants = plants * (rng.random(600) > 0.2 * unknown)[plants]
    known = (classes > 0) & (classes != UNKNOWN)
    scores = [dict(enumerate(rng.integers(1, 9, 600) / 8)) for _ in range(2)]
    return PanopticResult(classes, plants * known, leaves * known, None, None, *scores)


def with_crowds(labels):
    """COCO's way of saying that instances are unknown: a region of each class, here marked as 0."""
    unknown, classes = (
        labels.semantics == UNKNOWN,
        np.where(labels.semantics == 3, 1, labels.semantics),
    )
    masks = [unknown | ((classes == value) & (labels.plants == 0)) for value in (1, 2)]
    for name, mask in zip(CLASSES, [*masks, unknown], strict=True):
        yield Region(name, np.s_[:, :], mask, score=0)
    yield from (region for region in LABELS.to_regions(labels) if region.id)


@pytest.mark.parametrize("seed", range(3))
def test_ties_crowds_and_the_limit_are_as_in_pycocotools(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pairs = [(random_strip(rng), random_strip(rng, unknown=seed)) for _ in range(3)]
    for side, regions in enumerate((LABELS.to_regions, with_crowds)):
        with open_coco(tmp_path / f"{side}.json", LABELS.classes, scored=True) as add:
            for pair in pairs:
                add("a.png", (1, 600), regions(pair[side]))
    truth = json.loads((tmp_path / "1.json").read_text())
    for annotation in truth["annotations"]:
        annotation["iscrowd"] = int(annotation["score"] == 0)
    (tmp_path / "1.json").write_text(json.dumps(truth))
    expected = by_pycocotools(tmp_path / "1.json", tmp_path / "0.json")
    assert aps(score([compare(*pair) for pair in pairs])) == expected

    def as_sheet(field):
        leaves = Leaves(field.leaves, None, field.semantics == UNKNOWN, field.leaf_scores)
        return SheetMask.of(field.leaves > 0, leaves=leaves)

    overlaps = [sheet_metrics.compare(*map(as_sheet, pair)) for pair in pairs]
    assert sheet_metrics.mean_scores(overlaps)["ap"] == expected["ap_leaf"]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Two generated fields in `data/`, and the bundled model's exports of them in `found/`."""
    folder = tmp_path_factory.mktemp("scored")
    options = {"synthetic": 2, "size": 256, "split": "0/100/0", "coco": True}
    plantseg.prep(task="phenobench", out=folder / "data", **options)
    options = {"coco": True, "force": True, "mm_per_pixel": 1}
    plantseg.predict(folder / "data/val/images", folder / "found", task="phenobench", **options)
    return folder


def test_eval_gives_the_ap_of_the_exported_files(scored, tmp_path):
    report = plantseg.evaluate(scored / "data", predictions=scored / "found", out=tmp_path)
    expected = by_pycocotools(scored / "data/val/coco.json", scored / "found/coco.json")
    assert aps(report.metrics) == expected
    assert 10 < report.metrics["ap"] < report.metrics["ap50"]


def test_python_and_the_tables_have_the_files_scores_and_boxes(scored):
    image = min((scored / "data/val/images").iterdir())
    result = plantseg.load_model("field-rosettes", force=True, mm_per_pixel=1)(image)
    written = json.loads((scored / "found/coco.json").read_text())["annotations"]
    written = [{k: v for k, v in x.items() if k != "id"} for x in written if x["image_id"] == 1]
    assert result.coco() == written
    assert all(isinstance(x["segmentation"], list) for x in result.coco(polygons=True))

    leaves = result.boxes().query("`class` == 'leaf'")
    listed = [row for row in rows(scored / "found/leaves.csv") if row["image"] == image.name]
    assert leaves["score"].tolist() == pytest.approx([float(row["score"]) for row in listed])
    for leaf in leaves.itertuples():
        y, x = np.nonzero(result.leaves == leaf.id)
        assert (leaf.x0, leaf.y0, leaf.x1, leaf.y1) == (x.min(), y.min(), x.max() + 1, y.max() + 1)


def test_predictions_without_scores_are_all_equally_sure(scored, cli):
    shutil.copytree(scored / "data/val", "copy")
    ran = cli("eval", scored / "data", "--predictions", "copy", "--json")
    assert (ran.report["metrics"]["ap"], "holds no scores" in ran.err) == (100, True)


def test_the_devkit_finds_a_submissions_boxes_exact(cli):
    """It takes only images of 1024 pixels a side. Their labels here are the model's own."""
    image = np.full((1024, 1024, 3), (110, 90, 70), np.uint8)
    image[301:557, 101:357] = generate_field(np.random.default_rng(0), 256)[0]
    save("images/a.png", image)
    predict = ["predict", "images", "--task", "phenobench", "--force", "--out", "found"]
    assert cli(*predict, "--submission", "entry.zip").code == 0
    with zipfile.ZipFile("entry.zip") as archive:
        archive.extractall("data/val")
    for level in ("plant", "leaf"):
        save(f"data/val/{level}_visibility/a.png", np.full((1024, 1024), 255, np.uint8))
    arguments = {"phenobench_dir": Path("data"), "prediction_dir": Path("data/val"), "split": "val"}
    assert evaluate_plant_detection(arguments)["mAP"] == 100
    assert evaluate_leaf_detection(arguments)["mAP"] == 100
