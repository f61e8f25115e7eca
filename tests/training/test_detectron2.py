import json
import sys

import pytest
from helpers import contents, rows, sets

import plantseg


def test_without_it_the_error_says_how(cli, fields, monkeypatch):
    monkeypatch.setitem(sys.modules, "detectron2.engine", None)
    monkeypatch.delitem(sys.modules, "plantseg.training.detectron2", raising=False)
    ran = cli("train", "--data", fields, "--trainer", "detectron2")
    assert ran.code == 2
    assert "environment.yml" in ran.err


def test_its_loop_leaves_the_same_run(cli, fields, tmp_path):
    pytest.importorskip("detectron2", reason="needs the environment of environment.yml")
    settings = {"epochs": 2, "epoch_size": 2, "batch_size": 1, "loss.points": 256}
    for trainer in ("plantseg", "detectron2"):
        options = ["--init", "none", "--out", trainer, "--trainer", trainer, *sets(settings)]
        assert cli("train", "--data", fields, *options).code == 0
    ours, theirs = tmp_path / "plantseg", tmp_path / "detectron2"
    assert set(contents(theirs)) == {*contents(ours), "metrics.json"}
    losses = [
        [float(row["train_loss"]) for row in rows(run / "history.csv")] for run in (ours, theirs)
    ]
    assert len(losses[1]) == 2
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    events = [json.loads(line) for line in (theirs / "metrics.json").read_text().splitlines()]
    assert {"total_loss", "leaf_boundary", "iou_soil"} <= {key for event in events for key in event}
    assert plantseg.evaluate(fields, model=theirs).counts.ok == 2
