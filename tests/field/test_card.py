"""The bundled field model still scores what its card says, on the sets that need no building."""

from functools import cache

import pytest

import plantseg
from plantseg.field.task import TASK
from plantseg.inference.models import WEIGHTS
from recipes.data.field import DATASETS, sources
from recipes.data.writing import write_dataset

IMPORTERS = {
    "beet-tan": sources.unseen_group("beet-tan"),
    "maize-dark": sources.unseen_group("maize-dark"),
    "bean": sources.beans,
    "soy": sources.soy,
    "phenobench": sources.phenobench,
    "stand-count": sources.stand_count,
    "komatsuna": sources.komatsuna,
}
METRICS = ("iou_vegetation", "iou_crop", "iou_weed", "count_error", "sbd")  # the card's columns
LEAF_METRICS = ("sbd", "pq_leaf", "abs_dic", "count_error")
MARGIN = 1.5  # points; another processor rounds otherwise, and a doubtful plant may change class


@cache
def card(metrics=METRICS):
    """By source, the first figure in each cell of the card's tables of scores."""
    lines = (WEIGHTS / "field-rosettes.md").read_text(encoding="utf-8").splitlines()
    rows = [line.split("|")[1:-1] for line in lines if line.startswith("| `")]
    return {
        name.split("`")[1]: {
            metric: float(cell.split()[0])
            for metric, cell in zip(metrics, cells, strict=True)
            if cell.strip()
        }
        for name, *cells in rows
        if len(cells) == len(metrics)
    }


@pytest.mark.parametrize("name", IMPORTERS)
def test_it_scores_what_its_card_says(real_data, tmp_path, name):
    photos = (photo for photo in IMPORTERS[name](real_data / "data") if photo.split == "test")
    write_dataset(tmp_path / "data", TASK, (photo.example() for photo in photos))
    report = plantseg.evaluate(tmp_path / "data", split="test", out=tmp_path / "out")
    stated = card()[name]
    assert stated
    assert {key: report.metrics[key] for key in stated} == pytest.approx(stated, abs=MARGIN)
    if name == "komatsuna":
        assert report.counts.ok == 180
        assert report.metrics["sbd"] >= 83
        assert report.metrics["abs_dic"] <= 0.4
        assert report.metrics["iou_crop"] >= 90


@pytest.mark.parametrize("name", ["beet-tan-leaves", "maize-dark-leaves"])
def test_its_leaves_in_the_field_score_what_its_card_says(real_data, tmp_path, name):
    write_dataset(tmp_path / "data", TASK, DATASETS[name](real_data / "data", tmp_path, None))
    report = plantseg.evaluate(tmp_path / "data", split="test", out=tmp_path / "out")
    stated = card(LEAF_METRICS)[name]
    assert {key: report.metrics[key] for key in stated} == pytest.approx(stated, abs=MARGIN)
