import html
import re
from pathlib import Path

import numpy as np
from helpers import pixels, rows, save

from plantseg.evaluation.error_picture import COLOURS, draw_errors
from plantseg.evaluation.errors import find_errors
from plantseg.herbarium.labels import SheetMask
from plantseg.tasks import get_task


def captions(folder):
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    return [html.unescape(text) for text in re.findall(r"<figcaption>(.*?)<br>", page)]


def test_the_least_confident_come_first_and_only_so_many(cli, sheets, sheet_model):
    image = pixels(next((sheets / "train/images").iterdir()))
    for index in range(40):
        save(f"in/<b>{index}.png", np.roll(image, 3 * index, 0))
    Path("in/<script>.png").touch()
    for _ in range(2):
        cli("predict", "in", "--out", "out", "--model", sheet_model)
        ranked = sorted(
            (r for r in rows("out/images.csv") if r["confidence"]),
            key=lambda r: float(r["confidence"]),
        )
        assert captions("out") == [row["image"] for row in ranked[:24]]
        Path("in", ranked[0]["image"]).unlink()
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert not re.search(r'<b>|<script|(src|href)="(?!data:)', page)
    assert "&lt;script&gt;.png" in page


def test_eval_shows_the_worst_scored_first(cli, sheets, sheet_model):
    cli("eval", sheets, "--split", "train", "--model", sheet_model, "--out", "out")
    ranked = sorted(rows("out/images.csv"), key=lambda row: float(row["miou"]))
    assert captions("out") == [row["image"] for row in ranked]


def test_eval_gives_each_score_its_scale(cli, fields):
    cli("eval", fields, "--predictions", fields / "val", "--out", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    scales = dict(re.findall(r"<dt>(\w+)</dt><dd>[^<]* <small>(.*?)</small>", page))
    some = [scales[name] for name in ("pq", "crop_recall", "abs_dic", "count_error")]
    assert some == ["of 100", "of 1", "leaves", "%"]
    assert "<th>tta</th>" not in page


def test_misses_and_false_alarms_have_their_own_colours():
    task = get_task("herbarium")
    found, true = (SheetMask(np.array([x], np.uint8) * 255) for x in ([0, 1, 0, 1], [0, 0, 1, 1]))
    errors = find_errors(task.evaluator, *map(task.evaluator.maps, (found, true)))
    third = draw_errors(task, np.zeros((1, 4, 3), np.uint8), found, true, errors)[0, -4:]
    grey = (110, 110, 110)
    assert np.allclose(third, [grey, COLOURS["false"], COLOURS["missed"], grey], atol=12)


def test_prep_and_train_have_pages_too(sheets, sheet_model):
    assert len(captions(sheets)) == 10
    assert captions(sheet_model) == ["curves.png", "val_predictions.jpg", "train_batch.jpg"]
