"""A mosaic's edits, plots and checked areas, through the page's requests."""

from io import BytesIO
from pathlib import Path
from shutil import rmtree

import numpy as np
import pytest
import rasterio
from helpers import by_image, contents, rows
from mosaic_files import write_plots
from PIL import Image
from small_trial import MISSED, PLOTS, WEED, layers, plots, predict, stand_counts

import plantseg
from plantseg.field.measure.quality import Doubt
from plantseg.imaging.tiling import window_size
from plantseg.review.mosaic.blocks import Blocks
from plantseg.store.remarks import Remarks

UNDO = {"kind": "undo"}


def shown(client):
    """The plots as the page has them, which is before the mosaic is measured again."""
    found = client.get(f"{client.path('m.tif')}/plots").json["plots"]
    return {plot["name"]: plot for plot in found}


def counts(client):
    return [plot["figures"]["stand_count"] for plot in shown(client).values()]


def edit(client, tool, *points, view="plants"):
    answer = client.edit("m.tif", view, tool, *points)
    assert (answer.status_code, answer.json["notices"]) == (200, [])


def test_a_plots_figures_follow_each_edit_and_are_those_that_the_tables_then_get(trial, connect):
    client, before, original = connect(), rows("out/plants.csv"), layers()
    assert counts(client) == [3, 3]
    edit(client, "delete", (500, 50))  # the rest of it lies in the next block
    assert not layers()[1][40:80, 490:550].any()
    edit(client, "add-crop", MISSED)
    edit(client, "switch", WEED)
    assert counts(client) == [4, 3]
    edit(client, "delete", (305, 150), view="leaves")  # the rest of it belongs to the next plot
    edit(client, "split", (70, 30), (70, 90))
    assert counts(client) == [4, 4]
    at_once = shown(client)
    assert rows("out/plants.csv") == before

    client.session.poll(finish=True)
    assert stand_counts() == [4, 4]
    for name, plot in shown(client).items():
        assert at_once[name]["flags"] == plot["flags"]
        assert at_once[name]["figures"] == pytest.approx(plot["figures"])
    plants = {
        (round(float(row["x"])), round(float(row["y"]))): row for row in rows("out/plants.csv")
    }
    assert plants[150, 230]["leaf_count"] == "1"  # the one that the model saw on the weed
    assert plants[630, 60] in before
    assert rows("out/treatments.csv")[0]["stand_count"] == "4"
    assert by_image()["m.tif"]["leaves"] == ""  # the new crop has none yet

    for _ in range(5):
        client.act("m.tif", UNDO)
    assert all(map(np.array_equal, layers(), original))
    client.session.poll(finish=True)
    assert (rows("out/plants.csv"), by_image()["m.tif"]["verdict"]) == (before, "")


def test_an_edit_outlives_a_server_that_never_measured_it(trial, connect):
    edit(connect(), "merge", (50, 50), (610, 50))
    predict()
    assert stand_counts() == [2, 3]
    edit(connect(), "delete", (50, 50))  # its other half is a block away
    assert not layers()[0][40:80, 600:660].any()
    connect().session.poll(finish=True)
    assert stand_counts() == [2, 2]


def test_measuring_gives_way_to_an_edit(trial, connect, monkeypatch):
    client = connect()
    edit(client, "delete", (50, 50))
    with monkeypatch.context() as patch:
        patch.setattr(
            "plantseg.batch.mosaic.stages.write_atomically",
            lambda *_: edit(client, "delete", (150, 50)),
        )
        client.session.poll(finish=True)
    assert (plots()["west"]["stand_count"], counts(client)) == ("3", [1, 3])
    client.session.poll(finish=True)
    assert stand_counts() == [1, 3]


def test_a_moved_or_rejected_plot_is_known_by_its_place(trial, connect):
    client = connect()
    moved = client.act("m.tif", {"kind": "move-plot", "plot": 2, "by": [-30, 0]})
    assert "overlaps west" in moved.json["notices"][0]
    client.act("m.tif", {"kind": "judge-plot", "plot": 1, "rejected": True})
    assert shown(client)["east"]["figures"]["stand_count"] == 4
    assert client.act("m.tif", {"kind": "move-plot", "plot": 3, "by": [1, 1]}).json["notices"]

    write_plots([*PLOTS.values()][::-1], name=["east", "renamed"], variety=["A", "A"])
    client.session.poll(finish=True)
    assert "plots.gpkg has changed" in client.get(client.path("m.tif")).json["notes"][0]
    predict(overwrite=True)
    assert stand_counts({"east": (310, 0, 660, 300)}) == [4]
    assert (plots()["renamed"]["status"], plots()["renamed"]["stand_count"]) == ("rejected", "")
    assert rows("out/treatments.csv")[0]["plots"] == "1"


@pytest.mark.parametrize("plots", [{}, {"plots": None}], ids=["with plots", "without"])
def test_every_table_and_map_is_as_predict_would_write_it_after_an_edit(trial, connect, plots):
    def files():
        return contents("out", "*.csv") | contents("out/maps", "*.[sdt][hbi][pf]")

    spray = {"spray_threshold": 0, "spray_buffer": 0, "weed_cell": 0.1}
    plantseg.predict("in", "out", tile=512, rows=True, **spray, **plots)
    assert float(rows("out/spray.csv")[0]["sprayed_m2"]) > 0
    edit(client := connect(), "switch", WEED)
    client.session.poll(finish=True)
    assert float(rows("out/spray.csv")[0]["sprayed_m2"]) == 0
    left = files()
    plantseg.predict("in", "out", tile=512)
    assert files().items() <= left.items() and "m.spray.shp" in files()
    client.judge("m.tif", "rejected")
    assert not Path("out/maps/m.spray.shp").exists()


@pytest.fixture
def doubted(trial, monkeypatch):
    """The model cannot tell the crop from weeds, on the mosaic or in any plot."""
    monkeypatch.setattr(Doubt, "flags", lambda *_: ["doubtful_classes"])
    rmtree("out")
    predict()


def flag(name, is_set, plot=None):
    kind = {"kind": "flag-plot", "plot": plot} if plot else {"kind": "flag"}
    return kind | {"flag": name, "is_set": is_set}


def test_a_corrected_plot_has_its_count_once_its_flag_is_cleared(doubted, connect):
    client = connect()
    edit(client, "delete", (50, 50))
    assert "stand_count" not in shown(client)["west"]["figures"]
    client.act("m.tif", flag("doubtful_classes", False, plot=1))
    assert [x["figures"].get("stand_count") for x in shown(client).values()] == [2, None]
    assert client.act("m.tif", flag("too_coarse", True, plot=1)).json["notices"]
    for settle in (lambda: client.session.poll(finish=True), predict):
        settle()
        assert [row["stand_count"] for row in plots().values()] == ["2", ""]
        assert (plots()["west"]["flags"], by_image()["m.tif"]["crops"]) == ("edge_cuts_plants", "")

    assert client.act("m.tif", flag("doubtful_classes", False)).json["flags"] == []
    client.session.poll(finish=True)
    assert (by_image()["m.tif"]["crops"], plots()["east"]["stand_count"]) == ("5", "")
    client.act("m.tif", UNDO, UNDO)
    assert "stand_count" not in shown(client)["west"]["figures"]
    client.session.poll(finish=True)
    assert (by_image()["m.tif"]["crops"], plots()["west"]["stand_count"]) == ("", "")


def test_a_flag_that_is_set_on_a_plot_withholds_its_count_and_the_total(trial, connect):
    client = connect()
    client.act("m.tif", flag("closed_canopy", True, plot=2))
    edit(client, "delete", (50, 50))
    client.session.poll(finish=True)
    assert [row["stand_count"] for row in plots().values()] == ["2", ""]
    assert by_image()["m.tif"]["crops"] == ""
    client.act("m.tif", flag("closed_canopy", False, plot=2))
    predict()
    assert stand_counts() == [2, 3]


def test_a_plots_cleared_flag_returns_with_another_model():
    said = Remarks(plot_flags={("a", (1, 2)): False, ("b", (-3, 4)): True})
    assert Remarks.of(said.cells("abc"), "abc") == said
    assert Remarks.of(said.cells("abc"), "def").plot_flags == {("b", (-3, 4)): True}


def test_a_view_from_afar_follows_an_edit_without_reading_it_all(trial, connect, monkeypatch):
    monkeypatch.setattr("plantseg.review.mosaic.reduced.MOST_PIXELS", 20_000)
    monkeypatch.setattr("plantseg.review.pictures.LARGEST_PREVIEW", 200)
    client = connect()
    path = client.path("m.tif")

    def whole(kind):
        return np.asarray(Image.open(BytesIO(client.get(f"{path}/{kind}/4/0/0").data)))

    assert whole("overlay/plants")[15, 127] and whole("picture")[15, 127, 1] > 120
    edit(client, "delete", (500, 50))
    monkeypatch.setattr(Blocks, "each", None)
    assert np.array_equal(whole("overlay/plants") > 0, layers()[0][::4, ::4] > 0)


def test_touching_plants_differ_in_colour_and_a_badge_stays_on_its_own(trial, connect):
    with rasterio.open("out/plant_instances/m.tif", "r+") as file:
        ids = file.read(1)
        ids[40:80, 40:100], ids[50:70, 60:80] = 4_000_000_000, 105  # alike, modulo five
        file.write(ids, 1)
    client = connect()
    path = client.path("m.tif")
    overlay = np.asarray(Image.open(BytesIO(client.get(f"{path}/overlay/plants/1/0/0").data)))
    assert overlay[60, 50] != overlay[60, 65]
    markers = client.get(f"{path}/markers/0/0/120/120").json
    assert {marker[4][1]: ids[int(marker[1]), int(marker[0])] for marker in markers} == {
        105: 105,
        4_000_000_000: 4_000_000_000,
    }


def test_a_gesture_outside_a_mosaic_or_over_too_much_of_it_is_refused(trial, connect, monkeypatch):
    client, before = connect(), Path("out/semantics/m.tif").read_bytes()
    assert "outside" in client.edit("m.tif", "plants", "delete", (-50, 20)).json["notices"][0]
    monkeypatch.setattr("plantseg.review.mosaic.editing.LARGEST", 200_000)
    loop = (0, 0), (699, 0), (699, 299)
    assert "too much" in client.edit("m.tif", "plants", "clear", *loop).json["notices"][0]
    assert Path("out/semantics/m.tif").read_bytes() == before


def test_a_crop_that_is_painted_into_the_semantics_alone_is_flagged(trial, caplog):
    with rasterio.open("out/semantics/m.tif", "r+") as file:
        file.write(np.ones((30, 30), np.uint8), 1, window=((215, 245), (497, 527)))
    predict()
    assert (by_image()["m.tif"]["crops"], by_image()["m.tif"]["flags"]) == (
        "6",
        "plants_without_ids",
    )
    assert "id of its own in plant_instances/" in caplog.text


def test_deleting_a_weed_in_a_coarse_mosaic_lowers_only_its_plots_cover(
    trial, connect, monkeypatch
):
    monkeypatch.setattr("plantseg.imaging.resampling.COARSE_MM", 0)
    monkeypatch.setattr("plantseg.imaging.resampling.COARSE_TIMES", 0)
    monkeypatch.setattr(
        "plantseg.field.mosaic.analysis.cover_fractions_in",
        lambda window, *_: np.full(window_size(window), 0.1, np.float32),
    )
    predict(overwrite=True)
    edit(client := connect(), "delete", WEED)
    expected = pytest.approx([0.1 * 7200 / 7600, 0.1], abs=1e-5)
    assert [plot["figures"]["plant_cover"] for plot in shown(client).values()] == expected
    client.session.poll(finish=True)
    assert [float(row["plant_cover"]) for row in plots().values()] == expected
    assert float(by_image()["m.tif"]["plant_cover"]) == pytest.approx(0.1 * 36 / 37, abs=1e-5)
