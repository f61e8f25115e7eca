"""`predict` keeps what a person accepted or corrected, and redoes the rest."""

import shutil
from pathlib import Path

import pytest
from helpers import by_image, contents, correct, judge, rows

from plantseg.store.folder import Store
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import Verdicts

NEW_MODEL = ("--model", "herbarium-sheets", "--overwrite", "--force")


def verdicts():
    return {image: row["verdict"] for image, row in by_image().items()}


def test_a_new_model_keeps_the_accepted_and_redoes_the_rejected(predict):
    predict()
    judge("a.jpg", "accepted"), judge("b.jpg", "rejected")
    predict()
    assert verdicts() == {"a.jpg": "accepted", "b.jpg": "rejected"}
    before, masks = by_image(), contents("out", "*.png")
    assert predict(*NEW_MODEL).report["counts"]["reused"] == 1
    assert verdicts() == {"a.jpg": "accepted", "b.jpg": ""}
    assert by_image()["a.jpg"] == before["a.jpg"]
    assert Path("out/a.png").read_bytes() == masks["a.png"]
    assert by_image()["b.jpg"]["model"] == "herbarium-sheets"


def test_a_rejected_correction_is_redone_and_set_aside(predict):
    predict()
    content = correct("out/a.png")
    predict()
    judge("a.jpg", "rejected")
    predict(*NEW_MODEL)
    assert verdicts()["a.jpg"] == ""
    assert list(contents("out/.plantseg/set-aside").values()) == [content]


def test_accepted_labels_follow_a_rename_and_lapse_with_their_image(predict):
    predict()
    judge("a.jpg", "accepted")
    content = Path("out/a.png").read_bytes()
    predict(*NEW_MODEL)
    Path("in/a.jpg").rename("in/c.jpg")
    predict(*NEW_MODEL)
    assert verdicts() == {"b.jpg": "", "c.jpg": "accepted"}
    assert Path("out/c.png").read_bytes() == content
    shutil.copy("in/b.jpg", "in/c.jpg")
    predict(*NEW_MODEL)
    assert verdicts() == {"b.jpg": "", "c.jpg": ""}


def test_an_accepted_count_is_kept(predict, cli, sheet_model):
    cli("count-leaves", "in", "--out", "out", "--model", sheet_model)
    judge("a.jpg", "accepted")
    cli("count-leaves", "in", "--out", "out", *NEW_MODEL)
    assert [row["model"] for row in by_image().values()] == [str(sheet_model), "herbarium-sheets"]


def test_the_table_may_be_edited_in_a_spreadsheet(predict):
    predict()
    judge("a.jpg", "rejected")
    header, row = Path("out/review.csv").read_text().replace(",", ";").splitlines()
    edited = f"{header};note\r\n{row.replace('rejected', 'Accepted')};déchirée\r\n"
    Path("out/review.csv").write_bytes(edited.encode("cp1252"))
    assert "review.csv is not text in UTF-8; save it as UTF-8" in predict().err
    Path("out/review.csv").write_bytes(edited.encode("utf-8-sig"))
    judge("b.jpg", "rejected")
    predict()
    assert verdicts() == {"a.jpg": "accepted", "b.jpg": "rejected"}
    assert [row["note"] for row in rows("out/review.csv")] == ["déchirée", ""]


@pytest.mark.parametrize(("old", "new"), [("accepted", "fine"), ("image_digest", "digest")])
def test_a_table_that_cannot_be_understood_stops_an_overwrite(predict, old, new):
    predict()
    judge("a.jpg", "accepted")
    Path("out/review.csv").write_text(Path("out/review.csv").read_text().replace(old, new))
    before = contents("out")
    ran = predict(*NEW_MODEL)
    assert (ran.code, contents("out")) == (2, before)
    assert "review.csv" in ran.err


@pytest.mark.parametrize("name", ["a.jpg", "b.jpg", "./b.jpg"])
def test_a_typed_row_counts_for_the_result_that_was_there(predict, name):
    predict("--dpi", 300)
    judge("a.jpg", "accepted")
    with Path("out/review.csv").open("a") as file:
        file.write(f"{name},Rejected,0.41,,,,\nnone.jpg,accepted\n")
    assert "'none.jpg', which has no result" in predict().err
    image = name.removeprefix("./")
    assert verdicts()[image] == "rejected"
    assert by_image()[image]["scale_source"] == "review"
    predict(*NEW_MODEL)
    assert verdicts()[image] == ""
    assert by_image()[image]["scale_source"] == "review"


def test_a_verdict_may_be_typed_beside_a_scale_and_spares_the_image_an_overwrite(predict):
    predict()
    store = Store(Path("out"))
    Verdicts(store).set_scale(ImageRecord.load(store, "a.jpg"), 0.5)
    path = Path("out/review.csv")
    path.write_text(path.read_text().replace("a.jpg,,", "a.jpg,accepted,"))
    assert predict(*NEW_MODEL).report["counts"]["reused"] == 1
    assert verdicts()["a.jpg"] == "accepted"
