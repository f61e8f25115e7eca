"""What the page's requests do to a folder, with other programs at work on it too."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import urllib.request
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, correct, pixels, rows, save
from PIL import Image

import plantseg
from plantseg.batch.image_job import ImageJob
from plantseg.inference.predictor import Predictor

SMALL_PIECE = "mask", "remove", (95, 75)


def test_predict_agrees_with_the_tables_that_an_edit_left(batch, connect):
    options = {"mm_per_pixel": 1, "metadata": "plants.csv"}
    batch("phenobench", **options)
    client = connect()
    client.edit("b.png", "plants", "clear", (0, 0), (200, 0), (200, 200), (0, 200))
    assert {row["image"] for row in rows("out/plants.csv")} == {"a.png", "c.png"}
    client.edit("b.png", "leaves", "add-leaf", (0, 0), (9, 0), (9, 9), (0, 9))
    client.judge("c.png", "rejected")
    assert client.commands()[1].endswith("--set mm_per_pixel=1")
    edited = contents("out", "*.csv")
    assert by_image()["b.png"]["crops"] == by_image()["b.png"]["leaves"] == "1"
    assert batch("phenobench", **options).counts.reused == 3
    assert contents("out", "*.csv") == edited


def test_a_persons_notes_stay_in_the_tables(batch, connect):
    batch("phenobench")
    header, *lines = Path("out/plants.csv").read_text().splitlines()
    noted = [f"\ufeff{header},note", *(f"{line},n{i}" for i, line in enumerate(lines))]
    Path("out/plants.csv").write_text("\r\n".join(noted))
    connect().edit("a.png", "plants", "delete", (20, 20))
    assert [row["note"] for row in rows("out/plants.csv")] == [f"n{i}" for i in range(1, 9)]
    batch("phenobench")
    assert b",n8" in contents("out/.plantseg/set-aside").popitem()[1]


def test_a_table_in_another_layout_is_left_alone_and_the_page_says_so(batch, connect):
    batch("herbarium")
    Path("out/images.csv").write_text(text := Path("out/images.csv").read_text().replace(",", ";"))
    client = connect()
    assert client.edit("a.png", *SMALL_PIECE).json["state"] == "corrected"
    assert Path("out/images.csv").read_text() == text
    assert "run predict" in client.get("folder").json["problem"]


def test_large_tables_wait_for_a_pause_and_the_next_server_finishes_them(
    batch, connect, monkeypatch
):
    monkeypatch.setattr("plantseg.review.session.SMALL_TABLES", 0)
    batch("herbarium", cutouts=True)
    client = connect()
    assert dict(client.edit("a.png", *SMALL_PIECE).json["figures"])["plant_pixels"] == 1600
    assert by_image()["a.png"]["plant_pixels"] == "1700"
    connect()
    assert by_image()["a.png"]["plant_pixels"] == "1600"
    assert pixels(f"out/{by_image()['a.png']['cutout']}")[[20, 75], [20, 95], 0].tolist() == [
        230,
        255,
    ]


def test_a_kill_between_the_mask_and_its_record_loses_nothing(batch, connect):
    batch("herbarium")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("plantseg.review.edits.update", None)
        assert connect().edit("a.png", *SMALL_PIECE).status_code == 500
    assert by_image()["a.png"]["plant_pixels"] == "1700"
    connect()
    assert by_image()["a.png"]["plant_pixels"] == "1600"
    assert rows("out/review.csv")[0]["verdict"] == "corrected"


def test_a_folder_can_be_reviewed_while_predict_fills_it(batch, connect, monkeypatch):
    run, seen = ImageJob.run, []

    def run_and_review(job, image):
        if image == "b.png":
            seen.append(client := connect())
            assert (client.names(), client.get("folder").json["running"]) == (["a.png"], True)
            assert client.edit("a.png", *SMALL_PIECE).status_code == 200
        return run(job, image)

    monkeypatch.setattr(ImageJob, "run", run_and_review)
    monkeypatch.setattr(Predictor, "map", lambda _, work, items, total: map(work, items))
    assert batch("herbarium").details["corrected"] == ["a.png"]
    assert by_image()["a.png"]["plant_pixels"] == "1600"
    seen[0].session.poll()
    assert seen[0].names(order="name") == ["a.png", "b.png", "c.png"]


def test_two_servers_and_an_image_editor_build_on_each_other(batch, connect):
    batch("herbarium")
    one, other = connect(), connect()
    one.edit("a.png", *SMALL_PIECE)
    other.edit("a.png", "mask", "brush", (0, 99), (9, 99))
    assert by_image()["a.png"]["plant_pixels"] == "1610"
    correct("out/a.png")
    shown = one.get(one.path("a.png")).json
    assert dict(shown["figures"])["plant_pixels"] == 100
    other.act("a.png", {"kind": "undo"})
    assert by_image()["a.png"]["plant_pixels"] == "100"


def test_nothing_is_done_to_a_result_that_the_person_has_not_seen(batch, connect):
    batch("herbarium")
    client, accept = connect(), {"kind": "verdict", "verdict": "accepted"}
    assert client.act("a.png", accept, result="an earlier one").status_code == 409
    seen = client.get(client.path("b.png")).json["result"]
    shutil.copy("in/c.png", "in/b.png")
    assert "has changed" in client.act("b.png", accept, result=seen).json["error"]
    assert not Path("out/review.csv").exists()


@pytest.mark.parametrize("name", ['-=a,"b"\n.png', "é/\udcff.png"])
def test_any_name_finds_its_row(batch, connect, name):
    Path("in", name).parent.mkdir(exist_ok=True)
    Path("in/a.png").rename(Path("in", name))
    batch("herbarium")
    connect().edit(name, *SMALL_PIECE)
    client = connect()
    assert client.names(state="corrected") == [name]
    assert client.session.catalogue.table.row(name)["plant_pixels"] == "1600"


def test_the_shards_of_a_batch_are_reviewed_together(batch, connect):
    for shard in ("0/2", "1/2"):
        batch("herbarium", shard=shard)
    client = connect()
    assert len(client.names()) == 3
    client.judge("a.png", "accepted")
    listed = [row for table in Path("out/shards").glob("*/images.csv") for row in rows(table)]
    assert [row["image"] for row in listed if row["verdict"]] == ["a.png"]


def test_tiles_are_the_images_own_pixels(batch, connect):
    image = np.full((600, 2100, 3), 200, np.uint8)
    image[512:, 2048:] = 20
    save("in/a.png", image)
    batch("herbarium")
    client = connect()

    def tile(path):
        return np.asarray(Image.open(BytesIO(client.get(f"{client.path('a.png')}/{path}").data)))

    assert tile("thumbnail")[[6, 60], 6, 1].tolist() == pytest.approx([150, 200], abs=20)
    assert tile("picture/2/0/0").shape == (300, 1050, 3)
    assert np.array_equal(tile("picture/1/1/4"), image[512:, 2048:])
    assert np.array_equal(tile("overlay/mask/1/0/0") > 0, pixels("out/a.png")[:512, :512] > 0)
    assert client.get(f"{client.path('a.png')}/picture/1/2/0").status_code == 400


def test_the_commands_on_the_page_learn_from_what_was_reviewed(batch, connect, cli):
    batch("herbarium", dpi=254)
    client = connect()
    client.judge("c.png", "rejected")
    assert not client.commands()
    assert "nothing to learn from yet" in client.get("training").json["reason"]
    client.judge("a.png", "accepted"), client.edit("b.png", *SMALL_PIECE)
    prep, train, predict = (shlex.split(line)[1:] for line in client.commands())
    assert cli(*prep).code == 0
    taken = {path.name: pixels(path) for path in Path("runs").glob("*/data/*/masks/*")}
    assert {name: np.count_nonzero(x) for name, x in taken.items()} == {
        "a.png": 1700,
        "b.png": 1600,
    }

    assert cli(*train, "--max-minutes", 0.001, "--set", "size=[64,64]").code == 0
    assert shlex.split(client.commands()[2])[1:] == predict
    assert cli(*predict, "--force", "--json").report["counts"]["reused"] == 2
    assert [row["area_cm2"] for row in by_image().values()][:2] == ["0.17", "0.16"]
    client.session.poll()
    assert client.names(state="unreviewed") == ["c.png"]
    assert "round-2" in client.commands()[0]


def test_the_command_prints_its_address_and_stops_on_a_signal(batch):
    batch("herbarium")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "plantseg",
        "review",
        "out",
        "--no-browser",
    ]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            address = process.stdout.readline().strip()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert address.startswith("http://127.0.0.1:")
            assert json.load(direct.open(f"{address}api/folder"))["states"] == {"unreviewed": 3}
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 143
    assert " torch\n" not in Path("log").read_text()


def test_a_wrong_folder_or_moved_images_get_a_clear_error(batch, cli):
    assert "not an output folder" in cli("review", "in").err
    batch("herbarium")
    Path("in").rename("scans")
    with pytest.raises(plantseg.UsageError, match="pass --images"):
        plantseg.serve_review("out")


def test_most_reviewed_images_go_to_training_and_corrected_ones_to_validation(batch, connect):
    for number in range(7):
        save(f"in/{number}.png", np.full((100, 120, 3), 100 + number, np.uint8))
    batch("herbarium")
    client = connect()
    for name in client.names():
        client.judge(name, "accepted")
    for name in (corrected := ["0.png", "1.png", "2.png", "3.png", "4.png", "5.png"]):
        client.edit(name, *SMALL_PIECE)
    for seed in range(3):
        report = plantseg.prep("out", out="data", seed=seed, overwrite=True)
        assert report.details["splits"] == {"train": 7, "val": 3, "test": 0}
        assert {path.name for path in Path("data/val/masks").iterdir()} < set(corrected)


def test_a_mosaic_is_shown_and_judged_but_not_trained_on_as_a_whole(batch, cli, connect):
    rasterio = pytest.importorskip("rasterio")
    grid = rasterio.Affine(0.001, 0, 500_000, 0, -0.001, 5_600_000)
    place = {"crs": "EPSG:32632", "transform": grid, "dtype": "uint8"}
    with rasterio.open("in/m.tif", "w", "GTiff", 120, 100, 3, **place) as file:
        file.write(np.full((3, 100, 120), 90, np.uint8))
    batch("phenobench")
    client, plants = connect(), Path("out/plants.csv").read_bytes()

    def picture(path):
        return np.asarray(Image.open(BytesIO(client.get(f"{client.path('m.tif')}/{path}").data)))

    assert np.count_nonzero(picture("overlay/plants/1/0/0")) == 1900
    assert (picture("picture/1/0/0") == 90).all()
    assert picture("thumbnail").ndim == 3
    client.judge("m.tif", "accepted")
    assert Path("out/plants.csv").read_bytes() == plants
    assert "Mosaics such as m.tif are left out" in cli("prep", "out").err
    assert batch("phenobench", tta=True, overwrite=True).counts.reused == 1
    assert by_image()["m.tif"]["verdict"] == "accepted"
    assert Path("out/plants.csv").read_bytes() == plants


def test_a_scale_from_the_metadata_survives_an_edit(batch, connect):
    Path("scales.csv").write_text("image,DPI\na.png,25.4\nb.png,254\n")
    batch("herbarium", metadata="scales.csv", dpi="column:dpi")
    connect().edit("a.png", *SMALL_PIECE)
    assert (by_image()["a.png"]["area_cm2"], by_image()["a.png"]["scale_source"]) == (
        "16",
        "metadata",
    )


def test_plants_drawn_without_leaves_do_not_teach_that_there_are_none(batch, connect):
    batch("phenobench")
    client = connect()
    client.edit("a.png", "plants", "clear", (0, 0), (200, 0), (200, 200), (0, 200))
    client.edit("a.png", "plants", "add-crop", (0, 0), (9, 0), (9, 9), (0, 9))
    client.edit("b.png", "plants", "delete", (20, 20))
    assert plantseg.prep("out", out="data").counts.ok == 2
    assert [path.name for path in Path("data").glob("*/leaf_instances/*")] == ["b.png"]


def test_the_page_refuses_a_mask_that_an_editor_inverted_but_not_one_drawn_on_it(batch, connect):
    for name in "ab":
        image = pixels(f"in/{name}.png").copy()
        image[10:50, 10:50] = 40
        save(f"in/{name}.png", image)
    batch("herbarium")
    client = connect()
    save("out/a.png", 255 - pixels("out/a.png"))
    assert "looks black on white" in client.get(client.path("a.png")).json["error"]
    client.edit("b.png", "mask", "brush", (60, 50), width=400)
    assert client.edit("b.png", "mask", "erase", (30, 30), width=40).status_code == 200
    assert float(by_image()["b.png"]["plant_fraction"]) > 0.8


def test_the_report_gives_counts_per_image_and_never_their_sum(batch):
    batch("phenobench")
    assert "<dt>crops per image</dt><dd>2</dd>" in Path("out/report.html").read_text()
