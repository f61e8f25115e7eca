"""`--series`, from the command line."""

import math
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from helpers import by_image, judge, rows, save
from mosaic_files import AT_1_MM, EAST, at_mm, coarse_field, write_mosaic, write_plots
from PIL import ExifTags, Image
from stand_in import answer_from_paint, paint

from plantseg.io.tables.metadata import Metadata
from plantseg.review.rewriting import rewrite_tables
from plantseg.review.session import Session
from plantseg.series.curves import curve_of, time_bins
from plantseg.series.observations import Observations
from plantseg.series.timeline import read_timeline

RUN = ("predict", "in", "--out", "out", "--no-weeds")
SERIES = (*RUN, "--series", "all")
POTS = {"A1": (15, 15), "A3": (15, 135), "B1": (75, 15), "B2": (75, 75)}
RGR = math.log(2) / 2


def tray(step, shift=0):
    """Each plant doubles at each step. B2 emerges at step 1, and ids differ from image to image."""
    labels = np.zeros((120, 180, 3), np.uint8)
    height, width = [(10, 12), (20, 12), (20, 24), (40, 24)][step]
    for index, (y, x) in enumerate(list(POTS.values())[: 3 + (step > 0)]):
        plant = 1 + (index + step) % 4
        box = labels[y + 15 - height // 2 :, x + shift + 15 - width // 2 :][:height, :width]
        box[:, : width // 2], box[:, width // 2 :] = (
            (1, plant, 2 * plant),
            (1, plant, 2 * plant + 1),
        )
    return paint(labels)


def photograph(*steps, folder="in"):
    for step in steps:
        save(f"{folder}/2026-05-{1 + 2 * step:02}.png", tray(step, shift=4 * (step % 2)))


def figures(table, *columns):
    return [[float(x[k]) if x[k] else None for k in columns] for x in rows(f"out/{table}.csv")]


def report():
    return Path("out/report.html").read_text(encoding="utf-8").partition("<h2>Growth</h2>")[2]


@pytest.fixture
def passes(cli, monkeypatch):
    return answer_from_paint(monkeypatch)


def test_pots_have_rates_curves_and_strips(cli, passes):
    photograph(0, 1, 2, 3)
    Path("book.csv").write_text("pot,genotype\nA1,wt\nA3,<b>m\nB1,wt\nB2,<b>m\n")
    assert cli(*SERIES, "--grid", "2x3", "--field-book", "book.csv").code == 0
    growth = {row["plot"]: row for row in rows("out/growth.csv")}
    assert [float(growth[pot]["rgr_per_day"]) for pot in POTS] == pytest.approx([RGR] * 4)
    assert [growth[pot]["days_to_half_emergence"] for pot in POTS] == ["", "", "", "1"]
    assert (growth["A2"]["rgr_per_day"], growth["A1"]["leaves_per_day"]) == ("", "0")
    tracks = {(row["plot"], row["track_id"]) for row in rows("out/plants.csv")}
    assert tracks == {(row["plot"], row["track_id"]) for row in rows("out/plant_growth.csv")}
    assert sorted(plot for plot, _ in tracks) == list(POTS)
    assert [row["genotype"] for row in rows("out/leaf_growth.csv")].count("wt") == 4
    assert {row["day"] for row in rows("out/plots.csv")} == {"0", "2", "4", "6"}
    assert figures("treatments", "day", "plant_area_px")[:4] == [
        [0, 60],
        [0, 120],
        [2, 240],
        [2, 240],
    ]
    page = report()
    assert (page.count('over time">'), "<b>" in page, "&lt;b&gt;m" in page) == (4, False, True)


def test_empty_pots_alone_make_no_mean_where_leaves_are_too_small_to_count(cli, passes):
    photograph(0, 3)
    Path("book.csv").write_text("pot,genotype\nA1,wt\nA2,wt\n")
    assert cli(*SERIES, "--grid", "2x3", "--field-book", "book.csv").code == 0
    assert figures("plots", "leaves")[:2] == [[None], [0]]
    assert figures("treatments", "stand_count", "leaves") == [[0.5, None], [0.5, 1]]


def test_a_doubt_in_one_image_passes_to_the_rates(cli, passes):
    photograph(1, 2)
    save("in/2026-05-07.png", np.roll(tray(3), -18, 1))  # the first column of plants meets the edge
    Path("pots.csv").write_text("pot,x0,y0,x1,y1\nleft,0,0,50,60\nright,110,0,180,60\n")
    assert cli(*SERIES, "--plots", "pots.csv").code == 0
    assert [row["flags"] for row in rows("out/growth.csv")] == ["cut_by_edge", ""]
    assert [row["flags"] for row in rows("out/plant_growth.csv")].count("cut_by_edge") == 2
    assert "cut_by_edge" in report().partition("<h2>")[0]
    scattered = np.zeros((120, 180, 3), np.uint8)
    for plant, (y, x) in enumerate([(50, 20), (55, 45), (48, 70), (52, 95)], 1):
        scattered[y : y + 8, x : x + 8] = 1, plant, plant
    save("in/2026-05-09.png", paint(scattered))
    assert cli(*RUN).code == 0
    assert "unaligned" in rows("out/images.csv")[-1]["flags"]
    assert all("unaligned" in row["flags"] for row in rows("out/growth.csv"))


def test_a_photograph_taken_at_night_flags_its_means_and_the_rates(cli, passes):
    photograph(2, 3)
    save("in/2026-05-06.png", np.zeros((120, 180, 3), np.uint8))
    Path("book.csv").write_text("pot,genotype\nA1,wt\n")
    assert cli(*SERIES, "--grid", "2x3", "--field-book", "book.csv", "--force").code == 0
    assert ["dark" in row["flags"] for row in rows("out/treatments.csv")] == [False, True, False]
    assert all("dark" in row["flags"] for row in rows("out/growth.csv"))


def test_new_images_extend_a_series_and_change_no_track(cli, passes):
    for name in "ab":
        photograph(0, 1, folder=f"in/{name}")
    assert cli(*RUN).code == 0
    assert cli(*RUN, "--series", "^[ab]").code == 0
    before, predicted = [rows(f"out/{name}.csv") for name in ("plants", "leaves")], len(passes)
    photograph(2, folder="in/a")
    assert cli(*RUN, "--json").report["counts"]["reused"] == 4
    assert len(passes) == predicted * 5 // 4
    for name, old in zip(("plants", "leaves"), before, strict=True):
        assert rows(f"out/{name}.csv")[: len(old)] == old
    assert len({row["track_id"] for row in rows("out/plants.csv")}) == 8
    assert figures("growth", "rgr_per_day") == [[pytest.approx(RGR)]] * 7 + [[None]]

    assert cli(*RUN, "--no-series").code == 0
    assert not list(Path("out").glob("*growth.csv")) and "track_id" not in rows("out/plants.csv")[0]


def test_failed_and_rejected_images_are_passed_over_in_review_too(cli, passes):
    photograph(0, 1, 3)
    Path("in/2026-05-05.png").write_bytes(b"damaged")
    Path("trays.csv").write_text(
        "image,tray,sown\n" + "".join(f"2026-05-0{n}.png,T,28.04.2026\n" for n in (1, 3, 5, 7))
    )
    assert cli(*RUN, "--metadata", "trays.csv", "--series", "column:Tray").code == 1
    assert figures("series_growth", "images", "first_day", "last_day") == [[3, 3, 9]]
    judge("2026-05-03.png", "rejected")
    Path("trays.csv").unlink()
    rewrite_tables(Session(Path("out")).folder)
    assert figures("growth", "images", "first_day") == [[2, 3]] * 3 + [[1, 9]]
    assert [row["track_id"] for row in rows("out/plants.csv")].count("") == 4
    assert {row["tray"] for row in rows("out/growth.csv")} == {"T"}


def test_an_image_that_the_metadata_lacks_keeps_its_series_treatment(cli, passes):
    for name in "abc":
        photograph(0, 1, folder=f"in/{name}")
    lines = ["a/2026-05-01.png,wt,wet", "a/2026-05-03.png,,dry", "b/2026-05-03.png,pale,wet"]
    Path("trays.csv").write_text("\n".join(["image,genotype,treatment", *lines]))
    ran = cli(*RUN, "--series", "^[abc]", "--metadata", "trays.csv")
    growth = rows("out/series_growth.csv")
    assert [row["genotype"] for row in growth] == ["wt", "pale", ""]
    assert "treatment" not in growth[0] and "treatment changes within a series" in ran.err
    assert "Curves of growth by genotype" in report()


def test_without_times_there_are_tracks_but_no_rates(cli, passes):
    for step, name in enumerate(["9", "10", "11"]):
        save(f"in/{name}.png", tray(step))
    ran = cli("count-leaves", *SERIES[1:])
    assert (ran.code, "has no times" in ran.err) == (0, True)
    assert list(by_image()) == ["9.png", "10.png", "11.png"]
    assert figures("growth", "images", "rgr_per_day") == [[3, None]] * 3 + [[2, None]]


def test_flights_have_growth_unasked_and_tracks_when_asked(cli, passes):
    Path("in").mkdir()
    write_plots([(0, 0, 180, 60), (0, 60, 180, 120)], plot=["north", "south"])
    write_mosaic(paint(np.zeros((120, 180, 3), np.uint8)), "in/c_2026-04-29.tif")
    write_mosaic(tray(0), "in/b_2026-05-01.tif")
    wider = np.pad(tray(1), ((0, 0), (60, 0), (0, 0)), "edge")
    write_mosaic(
        wider, "in/a_2026-05-03.tif", transform=Affine(*AT_1_MM[:2], EAST - 0.06, *AT_1_MM[3:6])
    )
    assert cli(*RUN, "--plots", "plots.gpkg", "--no-align").code == 0
    expected = [[RGR, 1], [math.log(4) / 2, 2]]
    assert figures("growth", "rgr_per_day", "days_to_half_emergence") == pytest.approx(
        np.array(expected), rel=1e-3
    )
    assert "Curves of growth" in report() and not Path("out/plant_growth.csv").exists()
    assert cli(*SERIES).code == 0
    assert figures("plant_growth", "images") == [[2]] * 3 + [[1]]


def test_a_flight_with_finer_pixels_has_not_grown(cli):
    Path("in").mkdir()
    field = coarse_field(20)[0]
    write_mosaic(field, "in/2026-05-01.tif", transform=at_mm(20))
    write_mosaic(field.repeat(2, 0).repeat(2, 1), "in/2026-05-08.tif", transform=at_mm(10))
    assert cli(*SERIES).code == 0
    before, after = (cover for (cover,) in figures("images", "plant_cover"))
    rate = pytest.approx(math.log(after / before) / 7, abs=1e-4)
    assert figures("series_growth", "rgr_per_day") == [[rate]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--series", "("], "not a regular expression"),
        (["--series", "tray"], "fits no image"),
        (["--series", "column:tray"], "must come from a --metadata"),
        (["--series", "all", "--treatment", "x"], "must come from a --metadata"),
        (["--series", "all", "--task", "herbarium"], "seen from above"),
        (["--series", "all", "--metadata", "days.csv"], "which time '03/04/2026'"),
    ],
)
def test_what_is_unclear_is_refused_before_any_work(cli, options, message):
    photograph(0)
    Path("days.csv").write_text("image,date\n2026-05-01.png,03/04/2026\n")
    ran = cli(*RUN[:-1], *options)
    assert (ran.code, message in " ".join(ran.err.split()), Path("out").exists()) == (2, 1, 0)


@pytest.mark.parametrize(
    ("names", "days"),
    [
        (["b.jpg", "a.jpg"], [0, 1.5]),
        (["sown_2026-04-01/b.jpg", "sown_2026-04-01/a.jpg"], [0, 1.5]),
        (["2026-06-01.jpg", "2026-06-04.jpg"], [0, 3]),
        (["2026-04-01/day9.jpg", "2026-04-01/day12.jpg"], [9, 12]),
    ],
)
def test_exif_serves_where_the_paths_do_not(tmp_path, names, days):
    for name, taken in zip(names, ("2026:05:01 06:00:00", "2026:05:02 18:00:00"), strict=True):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
        save(tmp_path / name, np.zeros((8, 8, 3), np.uint8), exif=exif)
    timeline = read_timeline("all", sorted(names), Metadata(None, None, []), tmp_path)
    assert [(name, own.day) for name, own in timeline.items()] == [*zip(names, days, strict=True)]


def test_an_image_without_a_time_is_not_guessed_into_its_series(tmp_path, caplog):
    names = ["2026-05-01.jpg", "2026-05-02.jpg", "label.jpg"]
    assert list(read_timeline("all", names, Metadata(None, None, []), tmp_path)) == names[:2]
    assert "such as label.jpg" in caplog.text


def test_a_curve_counts_each_pot_once_in_each_round_of_photographs():
    times, seen = np.array([0, 0, 0.96, 1.05, 2, 2.02]), Observations()
    for frame, size in enumerate([1, 3, 4, 6, 8, 8]):
        seen.add([1 + frame % 2], frame, size=size)
    bins = time_bins(times, "ab" * 3)
    curve = curve_of(seen, np.array([True, True]), seen.rows["size"], times, bins)
    assert curve.means.tolist() == [2, 5, 8]
    assert curve.margins == pytest.approx([12.706, 12.706, 0], abs=1e-3)
