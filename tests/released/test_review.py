"""A release's output folder can be reviewed as it is."""

import pytest
from helpers import by_image, pixels, rows
from released.projects import RELEASES, assert_rows

from plantseg.review.actions import Actions
from plantseg.review.session import Session


@pytest.mark.parametrize("version", RELEASES)
def test_an_edit_reaches_an_old_table_and_survives_the_next_run(open_case, version):
    case = open_case(version, "sheets", moved=False)
    before, session = by_image(case.out)["b.jpg"], Session(case.out)
    entry = next(entry for entry in session.catalogue.entries if entry.image == "b.jpg")
    edit = {"kind": "edit", "view": "mask", "tool": "brush", "points": [[9, 9]], "width": 30}
    session.act(entry, Actions(result=session.describe(entry)["result"], actions=[edit]))

    row, plant = by_image(case.out)["b.jpg"], (pixels(case.out / "b.png") > 0).sum()
    assert int(row["plant_pixels"]) == plant > int(before["plant_pixels"])
    assert (row["verdict"], row["scale_source"]) == ("corrected", before["scale_source"])
    assert "b.jpg" in case.resume()["details"]["corrected"]
    assert by_image(case.out)["b.jpg"]["area_cm2"] == row["area_cm2"] != ""


def test_an_old_folders_untouched_leaves_keep_their_scores(open_case):
    case = open_case("0.3.0", "scans")
    before, session = rows(case.out / "leaves.csv"), Session(case.out)
    entry = next(entry for entry in session.catalogue.entries if entry.image == "c.jpg")
    point = [round(float(before[-1][name])) for name in "xy"]
    edit = {"kind": "edit", "view": "leaves", "tool": "delete", "points": [point]}
    session.act(entry, Actions(result=session.describe(entry)["result"], actions=[edit]))
    assert_rows(rows(case.out / "leaves.csv"), before[:-1])
    assert before[-2]["score"]
    case.resume()
    assert all(row["solidity"] for row in rows(case.out / "leaves.csv"))
    assert [row["note"] for row in by_image(case.out).values()] == ["look again", "", ""]
