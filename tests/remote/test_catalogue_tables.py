from pathlib import Path

import pytest
from helpers import judge, rows

import plantseg
from plantseg.errors import UsageError
from plantseg.herbarium.facts import facts
from plantseg.review.session import Session

PATHS = [f"/{n}.png" for n in (1, 2, 6, 4, 5)]


def values(kind):
    found = (x for x in rows("out/measurementorfact.csv") if x["measurementType"] == kind)
    return {x["occurrenceID"]: x["measurementValue"] + x["measurementUnit"] for x in found}


def test_means_by_species_leave_out_the_rejected_and_follow_a_review(archive, predict, caplog):
    archive(*PATHS, "/gone.png", species=["Viola", "Viola", "viola", "Poa", "", "Piper"])
    predict("dwca.zip", by="Species")
    poa, viola = rows("out/groups.csv")
    assert (poa["species"], poa["plant_pixels"], poa["plant_pixels_se"]) == ("Poa", "40", "")
    assert (viola["images"], viola["plant_pixels"], viola["plant_pixels_n"]) == ("3", "30", "3")
    assert float(viola["plant_pixels_se"]) == pytest.approx((700 / 3) ** 0.5)
    assert float(viola["plant_pixels_ci95"]) == pytest.approx(4.302653 * (700 / 3) ** 0.5)
    assert "no species are left out of groups.csv: 1" in caplog.text

    predict("dwca.zip", dpi=25.4, darwin_core=True)
    viola = rows("out/groups.csv")[1]
    assert viola["area_cm2"] == "0.3" and "plant_pixels" not in viola
    session = Session(Path("out"))
    judge("127.0.0.1/6.png", "rejected")
    session.poll(finish=True)
    assert rows("out/groups.csv")[1]["area_cm2"] == "0.15"
    assert set(values("plant area")) == {"urn:0", "urn:1", "urn:3", "urn:4"}
    predict("dwca.zip", by=None)
    assert not Path("out/groups.csv").exists()


def test_facts_are_by_occurrence_and_never_in_pixels(archive, predict, caplog):
    archive(*PATHS, "/5.png", occurrenceID=["urn:a", "http://a.example/?id=1", "", "=c", "d", "e"])
    predict("dwca.zip", darwin_core=True)
    before = rows("out/measurementorfact.csv")
    assert {row["measurementType"] for row in before} == {"plant share of image"}
    assert "or several, are left out of measurementorfact.csv: 2" in caplog.text
    predict("dwca.zip", dpi=25.4)
    expected = {"urn:a": "0.1cm2", "http://a.example/?id=1": "0.2cm2", "'=c": "0.4cm2"}
    assert values("plant area") == expected
    after = rows("out/measurementorfact.csv")
    ids = {row["measurementID"] for row in after}
    assert len(ids) == len(after) and ids > {row["measurementID"] for row in before}
    assert after[0]["measurementMethod"].endswith("model: herbarium-sheets; scale: dpi")
    assert after[0]["measurementRemarks"] == "image: 127.0.0.1/1.png; review: none"


def test_an_occurrence_keeps_the_key_in_its_identifier_but_no_secret(archive, predict, caplog):
    ends = "key=1", "specimenKey=2", "api_key=hush", "key=4&token=hush"
    ids = [f"http://a.example/?{end}" for end in ends]
    predict(archive(*PATHS[:4], occurrenceID=ids), darwin_core=True)
    assert list(values("plant share of image")) == ids[:2]
    assert "left out of measurementorfact.csv: 2" in caplog.text
    assert "hush" not in Path("out/images.csv").read_text()


@pytest.mark.parametrize(
    ("flowering", "fruiting", "condition"),
    [
        (True, True, ["flowering | fruiting"]),
        (None, True, ["fruiting"]),
        (False, False, ["no flowers or fruit seen"]),
        (False, None, []),
    ],
)
def test_an_unsure_state_is_not_stated(flowering, fruiting, condition):
    found = facts({"model": "m", "flowering": flowering, "fruiting": fruiting})
    assert [fact.value for fact in found if fact.name == "reproductiveCondition"] == condition


def test_local_images_take_both_from_their_metadata(sheet):
    Path("a.png").write_bytes(sheet(4))
    Path("list.csv").write_text("file,status,occurrenceID\na.png,type,urn:a")
    for options, problem in [
        ({"darwin_core": True}, "column 'occurrenceID'; give one as --metadata"),
        ({"by": "species", "metadata": "list.csv"}, "it has file, status"),
        ({"darwin_core": True, "task": "phenobench"}, "no effect on the phenobench task"),
    ]:
        with pytest.raises(UsageError, match=problem):
            plantseg.predict("a.png", "out", **{"task": "herbarium"} | options)
    assert not Path("out").exists()
    options = {"metadata": "list.csv", "by": "status,file", "darwin_core": True}
    plantseg.predict("a.png", "out", task="herbarium", **options)
    assert [*rows("out/groups.csv")[0].values()][:3] == ["type", "a.png", "1"]
    assert values("plant share of image") == {"urn:a": "0.025proportion"}
