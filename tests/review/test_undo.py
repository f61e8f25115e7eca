"""Undo takes back the last thing that one tab did, and verdicts reach the tables."""

import shutil
from pathlib import Path

from helpers import by_image, contents, pixels, rows

import plantseg

UNDO, REDO = {"kind": "undo"}, {"kind": "redo"}


def stroke(x, y):
    return {"kind": "edit", "view": "mask", "tool": "brush", "points": [(x, y)]}


def test_undoing_a_stray_stroke_brings_back_the_rejection(batch, connect):
    batch("herbarium")
    client = connect()
    client.act("a.png", stroke(0, 0), {"kind": "verdict", "verdict": "rejected"}, stroke(1, 1))
    states = [client.act("a.png", step).json["state"] for step in (UNDO, UNDO, UNDO, REDO, REDO)]
    assert states == ["rejected", "corrected", "unreviewed", "corrected", "rejected"]
    assert by_image()["a.png"]["verdict"] == "rejected"


def test_a_scale_and_a_verdict_on_another_image_are_undone_in_their_turn(batch, connect):
    batch("herbarium")
    client = connect()
    client.act("a.png", stroke(0, 0), {"kind": "scale", "mm_per_pixel": 2})
    client.judge("b.png", "rejected")
    assert [client.act("c.png", UNDO).json["image"] for _ in "12"] == ["b.png", "a.png"]
    a, b, _ = by_image().values()
    assert (a["plant_pixels"], a["area_cm2"], b["verdict"]) == ("1701", "", "")


def test_a_tab_undoes_only_its_own_strokes(batch, connect):
    batch("herbarium")
    client = connect()
    client.act("a.png", stroke(0, 0), stroke(1, 1), tab="one")
    client.act("a.png", stroke(2, 2), stroke(1, 1) | {"tool": "erase"}, tab="other")
    assert "changed elsewhere" in client.act("a.png", UNDO, tab="one").json["notices"][0]
    assert client.act("a.png", UNDO, tab="one").json["state"] == "corrected"
    assert pixels("out/a.png").diagonal()[:3].tolist() == [0, 0, 255]


def test_a_request_that_is_sent_again_is_applied_once(batch, connect):
    batch("herbarium")
    client = connect()
    client.act("a.png", stroke(0, 0), stroke(1, 1))
    assert [client.act("a.png", UNDO, id="same").json["undo"] for _ in "12"] == [1, 1]


def test_a_note_comes_back_with_its_plant(batch, connect):
    batch("phenobench")
    header, *lines = Path("out/plants.csv").read_text().splitlines()
    Path("out/plants.csv").write_text("\n".join([f"{header},note", *(f"{x},seen" for x in lines)]))
    before, client = rows("out/plants.csv"), connect()
    client.edit("a.png", "plants", "delete", (20, 20))
    client.act("a.png", UNDO)
    assert rows("out/plants.csv") == before


def test_rejected_counts_are_up_for_review_once_they_are_made_again(batch, connect):
    batch("phenobench", plantseg.count_leaves)
    client = connect()
    client.judge("a.png", "rejected"), client.judge("b.png", "accepted")
    batch("phenobench", plantseg.count_leaves)
    assert by_image()["a.png"]["verdict"] == "rejected"
    batch("phenobench", plantseg.count_leaves, tta=True, overwrite=True)
    assert [row["verdict"] for row in by_image().values()] == ["", "accepted", ""]


def test_the_tables_follow_a_verdict_that_is_typed_while_the_page_is_open(batch, connect):
    batch("herbarium")
    client, path = connect(), Path("out/review.csv")
    client.judge("a.png", "accepted")
    client.session.poll(finish=True)
    typed = "b.png,accepted\nc.png,corrected\n"
    path.write_text(path.read_text().replace("accepted", "rejected") + typed)
    client.session.poll(finish=True)
    assert [row["verdict"] for row in by_image().values()] == ["rejected", "accepted", ""]
    assert "the model's own" in client.get(client.path("c.png")).json["notes"][0]


def test_copies_of_an_image_share_one_verdict_and_the_page_says_so(batch, connect):
    shutil.copy("in/a.png", "in/c.png")
    batch("herbarium")
    client = connect()
    client.judge("a.png", "accepted")
    assert "same picture as a.png" in client.judge("c.png", "rejected").json["notes"][0]
    assert client.names(state="rejected") == ["a.png", "c.png"]
    assert [row["verdict"] for row in by_image().values()] == ["rejected", "", "rejected"]


def test_an_absurd_scale_is_refused_and_an_unlikely_one_flagged(batch, connect):
    batch("herbarium")
    before, client = contents("out", "*.csv"), connect()
    assert client.act("a.png", {"kind": "scale", "mm_per_pixel": 1e200}).json["notices"]
    assert contents("out", "*.csv") == before
    for scale, flags in [(50, ["scale_mismatch"]), (3, [])]:
        assert client.act("a.png", {"kind": "scale", "mm_per_pixel": scale}).json["flags"] == flags
