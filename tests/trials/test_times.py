from datetime import datetime

import pytest

from plantseg.io.tables.metadata import Metadata
from plantseg.trials.times import date_cells, path_dates, path_days, read_dates, stated_days


def table(tmp_path, text):
    (path := tmp_path / "times.csv").write_text(text)
    return Metadata(path, None, ["a", "b"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("2026051510.jpg", "2026-05-15T10:00"),
        ("IMG_20260515_103059.jpg", "2026-05-15T10:30:59"),
        ("PXL_20260515_103059123.jpg", "2026-05-15T10:30:59"),
        ("tray1_2026-05-15--10-30.png", "2026-05-15T10:30"),
        ("2026-05-15/2026-05-15T10h30.png", "2026-05-15T10:30"),
        ("2026-05-15_07.png", "2026-05-15T00:00"),
    ],
)
def test_a_name_may_give_the_time_of_day(tmp_path, name, expected):
    assert path_dates([name], tmp_path) == {name: datetime.fromisoformat(expected)}


def test_a_date_that_every_path_has_is_the_experiments(tmp_path):
    names = [f"sown_2026-05-01/2026-05-0{day}.jpg" for day in (1, 4)]
    assert [own.day for own in path_dates(names, tmp_path).values()] == [1, 4]


@pytest.mark.parametrize(
    "text",
    [
        "image,time\na,2026-05-15T14:30\nb,\n",
        "image,Date,Time\na,15.05.2026,14:30\nb,NA,9:00\n",
        "image,Timestamp\na,5/15/2026 2:30 PM\nb,\n",
        "image,DateTimeOriginal\na,2026:05:15 14:30:00\nb,\n",
    ],
)
def test_times_in_the_metadata(tmp_path, text):
    assert read_dates(date_cells("ab", table(tmp_path, text))) == {
        "a": datetime(2026, 5, 15, 14, 30)
    }


def test_a_bare_number_is_a_day_only_under_a_heading_that_says_so(tmp_path):
    assert stated_days("ab", table(tmp_path, "image,DAS\na,3\nb,4.5\n")) == {"a": 3, "b": 4.5}
    assert stated_days("ab", table(tmp_path, "image,date\na,day 3\nb,x\n")) == {"a": 3, "b": None}
    unclear = table(tmp_path, "image,time\na,3\nb,4\n")
    assert not stated_days("ab", unclear) and not date_cells("ab", unclear)


def test_days_in_names_are_told_from_pots():
    assert list(path_days(["D4_day01.jpg", "D4_day04.jpg", "D4_12das.jpg"]).values()) == [1, 4, 12]
    assert not path_days(["D4_a.jpg", "D4_b.jpg"])
    assert not path_days(["C1.jpg", "D1.jpg", "D2.jpg"])
