"""Plots follow flights that lie apart, and are moved onto their rows only on clear evidence."""

from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
from helpers import listed_in_report, rows
from sown_trials import displaced, sow_trial

from plantseg.geo.plots import Plots
from plantseg.store.folder import Store
from plantseg.store.records import ImageRecord
from plantseg.store.remarks import Remarks
from plantseg.store.verdicts import Verdicts
from plantseg.trials.alignment.motion import Motion, Placement
from plantseg.trials.alignment.season import Season
from plantseg.trials.alignment.site import Site

ASTRAY = displaced(0.6 - 0.7j, 1)
TRIAL = ("predict", "in", "--out", "out", "--plots", "plots.gpkg")


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    return np.random.default_rng(0)


def aligned(trial, crs=None):
    """The plots' site, and their placement on each flight."""
    outlines = trial.outlines().to_crs(crs) if crs else trial.outlines()
    site, flights = Site.of(Plots(Path(), outlines, [])), sorted(Path("in").iterdir())
    season = Season(site, {path.name: path for path in flights}, None, str, {})
    return site, list(season.placements().values())


def counts(trial, site, placement, to):
    assert not placement.is_unclear
    outlines = site.moved(placement.motion).outlines.to_crs(trial.outlines().crs)
    return trial.counts(outlines, to).tolist()


def test_plots_follow_a_growing_crop_among_guard_rows_from_flight_to_flight(rng):
    trial = sow_trial(rng, around="guards", bearing=25)
    flights = {0.04: np.asarray, 0.08: ASTRAY, 0.12: displaced(0.5j * np.exp(0.436j))}  # one row
    for name, (radius, to) in enumerate(flights.items()):
        trial.fly(f"in/{name}.tif", rng, radius, to)
    site, placements = aligned(trial, "EPSG:4326")
    assert placements[0] == Placement()
    for placement, to in zip(placements, flights.values(), strict=True):
        assert counts(trial, site, placement, to) == trial.counts(trial.outlines()).tolist()


def test_plots_stay_put_on_the_flights_that_they_fit_though_the_first_is_astray(rng):
    trial = sow_trial(rng)
    for name, to in enumerate([ASTRAY, np.asarray, np.asarray]):
        trial.fly(f"in/{name}.tif", rng, 0.04 + 0.03 * name, to)
    site, (first, *others) = aligned(trial)
    assert others == [Placement(), Placement()]
    assert counts(trial, site, first, ASTRAY) == trial.counts(trial.outlines()).tolist()


@pytest.mark.parametrize(("share", "weeds"), [(0, 4), (0.1, 1)])
def test_plots_that_fit_a_late_flight_do_not_follow_one_with_few_plants_up(rng, share, weeds):
    trial = sow_trial(rng, weeds=weeds)
    trial.only(rng.random(len(trial.crops)) < share).fly("in/0.tif", rng, 0.04, ASTRAY)
    trial.fly("in/1.tif", rng, 0.06)
    site, (first, later) = aligned(trial)
    assert later == Placement()
    assert counts(trial, site, first, ASTRAY) == trial.counts(trial.outlines()).tolist()


def test_a_flight_before_the_crop_is_up_casts_no_doubt_on_the_next(rng):
    trial = sow_trial(rng, around="guards", weeds=0)
    trial.only([]).fly("in/0.tif", rng)
    trial.fly("in/1.tif", rng, 0.06)
    assert aligned(trial)[1] == [Placement(is_unclear=True), Placement()]


@pytest.mark.parametrize("to", [ASTRAY, displaced(0.5j)], ids=["astray", "by one row"])
def test_plots_are_moved_onto_the_rows_of_a_lone_flight(rng, to):
    trial = sow_trial(rng)
    trial.fly("in/m.tif", rng, 0.06, to)
    site, (placement,) = aligned(trial)
    assert counts(trial, site, placement, to) == trial.counts(trial.outlines()).tolist()


@pytest.mark.parametrize(
    "layout", [{"around": "grass"}, {"overhang": -0.3}, {"rows": 1, "pitch": 1.5}]
)
def test_right_plots_are_not_drawn_to_a_verge_nor_off_the_middle_of_their_rows(rng, layout):
    trial = sow_trial(rng, **layout)
    trial.fly("in/m.tif", rng, 0.05, displaced(0.04 + 0.08j))
    assert aligned(trial)[1] == [Placement()]


def test_plots_are_not_moved_onto_the_grass_of_their_alleys(rng):
    trial = sow_trial(rng)
    alleys = trial.plots[:, [1, 2, 2, 1]] + [0, 0, 0.4, 0.4]
    replace(trial, grass=list(alleys)).fly("in/m.tif", rng, 0.05)
    assert aligned(trial)[1][0].motion == Motion()


def test_plots_that_could_go_on_any_of_several_rows_are_flagged_and_not_moved(rng):
    trial = sow_trial(rng, around="guards")
    trial.fly("in/m.tif", rng, 0.06, displaced(0.25j))
    assert aligned(trial)[1] == [Placement(Motion(), is_unclear=True)]


def test_flights_of_rows_that_are_all_alike_are_flagged_and_not_moved(rng):
    trial = sow_trial(rng, around="guards", missing=0, error=0, weeds=0)
    trial = replace(trial, vigour=np.ones_like(trial.vigour))
    trial.fly("in/0.tif", rng, 0.05)
    trial.fly("in/1.tif", rng, 0.08, displaced(0.5j))
    assert aligned(trial)[1] == [Placement(), Placement(Motion(), is_unclear=True)]


def test_the_shift_is_reported_kept_and_overruled(cli, rng, monkeypatch):
    trial = sow_trial(rng, 2, 3, length=1.4, margin=1)
    trial.write_plots()
    trial.fly("in/b_2026-05-01.tif", rng, 0.06)
    trial.fly("in/a_2026-05-09.tif", rng, 0.06, ASTRAY)
    assert "On a_2026-05-09.tif the plots are moved by up to 0.9" in cli(*TRIAL).err
    table = rows("out/plots.csv")
    shifts = ("shift_east_m", "shift_north_m", "shift_degrees")
    for first, later in zip(table[::2], table[1::2], strict=True):
        assert [first[name] for name in shifts] == ["0", "0", "0"]
        *metres, degrees = (float(later[name]) for name in shifts)
        assert metres == pytest.approx([0.6, -0.7], abs=0.04)
        assert degrees == pytest.approx(1, abs=0.3)  # a centimetre at the corners
        assert float(later["plant_cover"]) == pytest.approx(float(first["plant_cover"]), rel=0.2)
    layer = geopandas.read_file("out/maps/a_2026-05-09.plots.gpkg")
    assert layer.hausdorff_distance(trial.outlines(ASTRAY)).max() < 0.02

    with monkeypatch.context() as patch:
        patch.delattr("plantseg.trials.alignment.patches.Flight.greenness")
        patch.delattr("plantseg.batch.mosaic.stages.MosaicStages._merge")
        assert cli(*TRIAL).code == 0
    assert rows("out/plots.csv") == table

    middle = (trial.plots[0].mean().conjugate() + (1 + 1j) * trial.reach) / 0.02 + (0.123 + 0.123j)
    x, y = int(middle.real), int(middle.imag)
    store = Store(Path("out"))
    record = ImageRecord.load(store, "a_2026-05-09.tif")
    Verdicts(store).set_remarks(record, Remarks(moved_plots={(x, y): (x + 10, y)}))
    for options, others in (([], 0.6), (["--no-align"], 0)):
        cli(*TRIAL, *options)
        by_hand, other = ([float(row[k]) for k in shifts] for row in rows("out/plots.csv")[1:4:2])
        assert by_hand[:2] == pytest.approx([0.2, 0], abs=0.011)
        assert other[0] == pytest.approx(others, abs=0.05)


def test_a_flight_that_matches_no_other_is_flagged_and_a_damaged_one_only_fails(cli, rng):
    trial = sow_trial(rng, 2, 2, length=1, margin=0.5)
    trial.write_plots()
    trial.fly("in/0.tif", rng)
    Path("in/1.tif").write_bytes(Path("in/0.tif").read_bytes()[:9000])
    replace(trial.only([]), weeds=trial.weeds[:0]).fly("in/2.tif", rng)
    assert cli(*TRIAL).code == 1
    flagged = {row["image"] for row in rows("out/plots.csv") if "unclear_shift" in row["flags"]}
    assert flagged == {"2.tif"}
    assert listed_in_report("Flagged plots")["unclear_shift"] == ["1", "2", "3", "4"]
