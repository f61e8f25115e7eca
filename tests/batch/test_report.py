"""What a batch's report.html says of flags, verdicts, ids and settings."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import judge, listed_in_report, rows, save
from stand_in import answer_from_paint, paint

from plantseg.batch.flags import reasons
from plantseg.tasks import all_tasks

PREDICT = ("predict", "in", "--out", "out", "--task", "phenobench", "--force", "--no-weeds")


@pytest.fixture
def sow(cli, monkeypatch):
    answer_from_paint(monkeypatch)

    def sow(name, crops, width=200):
        labels = np.zeros((100, width, 3), np.uint8)
        for crop in range(1, crops + 1):
            labels[20:40, 40 * crop : 40 * crop + 20] = 1, crop, crop
        save(f"in/{name}", paint(labels))

    return sow


def page():
    return Path("out/report.html").read_text(encoding="utf-8")


def test_every_flagged_image_is_listed_though_few_are_pictured(cli, sow, monkeypatch):
    monkeypatch.setattr("plantseg.reports.gallery.GALLERY_SIZE", 2)
    monkeypatch.setattr("plantseg.batch.photograph.screen", lambda *_: [])
    monkeypatch.setattr("plantseg.batch.rows.names_another_code", lambda name, _: "<" in name)
    names = [f"<i>{index}.png" for index in range(5)]
    for index, name in enumerate([*names, "sound.png"]):
        sow(name, 1, 200 + index)
    cli(*PREDICT)
    assert listed_in_report("Flagged images") == {"barcode_mismatch": names}
    # Such a flag is in the table and in no record.
    captions = re.findall("<figcaption>&lt;i&gt;.*?</figcaption>", page())
    assert captions and all("fits none of the sheet" in caption for caption in captions)
    assert "<i>" not in page()


def test_every_flag_of_the_manual_has_a_reason_and_the_reverse():
    manual = "\n".join(p.read_text() for p in Path(__file__).parents[2].glob("docs/*.md"))
    tables = re.findall(r"^\| Flag \|.*?\n\n", manual, re.MULTILINE | re.DOTALL)
    cells = re.findall(r"^\| (`.*?) \|", "".join(tables), re.MULTILINE)
    documented = set(re.findall(r"`(\w+)`", " ".join(cells)))
    explained = {flag for task in all_tasks() for flag in reasons(task)}
    assert documented and documented <= explained
    assert [flag for flag in explained if f"`{flag}`" not in manual] == []


def test_a_rejected_image_is_named_and_is_in_no_mean(cli, sow):
    sow("a.png", 1), sow("b.png", 2), sow("c.png", 4)
    cli(*PREDICT)
    judge("c.png", "rejected")
    cli(*PREDICT)
    assert "<dt>crops per image</dt><dd>1.5</dd>" in page()
    assert listed_in_report("Rejected images") == {"rejected": ["c.png"]}


def test_a_picture_has_the_ids_of_its_table(cli, sow):
    sow("a.png", 2)
    cli(*PREDICT)
    labels = re.findall(r'left: ([\d.]+)%; top: ([\d.]+)%">(\d+)<', page())
    plants = rows("out/plants.csv")
    assert len(labels) == len(plants) == 2
    for (x, y, text), plant in zip(labels, plants, strict=True):
        place = pytest.approx((float(plant["x"]), float(plant["y"])), abs=0.2)
        assert (text, (2 * float(x), float(y))) == (plant["plant_id"], place)


def test_only_the_settings_that_apply_are_shown(cli, sow, predict):
    def shown():
        return set(re.findall(r"<th>(\w+)</th>", page().partition("<h2>Settings")[2]))

    every = predict("--no-ruler").report["settings"]
    idle = {"weed_cell", "spray_buffer", "plots", "encoding", "rows", "polygons"}
    assert idle <= set(every) and not idle & shown() and "ruler" in shown()
    sow("c.png", 1)
    cli(*PREDICT, "--overwrite")
    assert not {"ruler", *idle} & shown() and "force" in shown()
