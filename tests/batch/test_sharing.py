import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, rows
from mosaic_files import write_mosaic, write_plots
from stand_in import answer_from_paint, painted_field

from plantseg.cli.launch import launch
from plantseg.field.labels.synthetic import generate_field
from plantseg.store.shard import Shard

PREDICT = ("predict", "m.tif", "--tile", 256, "--plots", "plots.gpkg", "--json", "--out")
TILES = 16
# Python runs this file as it starts. The last rank dies as it is about to save its second tile.
DYING_RANK = """
import os
if os.environ.get("RANK") == "2":
    from plantseg.batch.mosaic.tiles import Tiles
    save = Tiles.save
    def save_one(*arguments):
        Tiles.save = lambda *_: os._exit(9)
        save(*arguments)
    Tiles.save = save_one
"""


def results(folder):
    found = contents(folder, "*.tif") | contents(folder, "*.csv")
    return {name: content for name, content in found.items() if "shards" not in str(name)}


@pytest.fixture
def passes(cli, monkeypatch):
    """The network's passes since one process wrote the folder `alone`."""
    passes = answer_from_paint(monkeypatch)
    write_mosaic(painted_field()[:600, :600])
    write_plots([(0, 0, 300, 600), (300, 0, 600, 600)])
    assert (cli(*PREDICT, "alone").code, len(passes)) == (0, TILES)
    passes.clear()
    return passes


@pytest.mark.parametrize("count", [1, 2, 3, 7])
@pytest.mark.parametrize("length", [0, 1, 5, 16, 401])
def test_portions_hold_each_item_once_and_are_of_one_size(count, length):
    portions = [Shard(index, count).portion(range(length)) for index in range(count)]
    assert sorted(item for portion in portions for item in portion) == list(range(length))
    assert np.ptp([len(portion) for portion in portions]) <= 1


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_shards_share_the_tiles_and_the_last_merges(cli, passes, order, options):
    first = cli(*PREDICT, "out", "--shard", f"{order[0]}/2", *options)
    assert (first.code, first.report["counts"]["ok"], len(passes)) == (0, 0, TILES / 2)
    assert "waits for 8 tiles" in first.err
    last = cli(*PREDICT, "out", "--shard", f"{order[1]}/2", *options)
    assert (last.code, last.report["counts"]["ok"], len(passes)) == (0, 1, TILES)
    assert rows(f"out/shards/{order[1]}-of-2/plots.csv") == rows("alone/plots.csv")
    assert (cli(*PREDICT, "out").report["counts"]["reused"], len(passes)) == (1, TILES)
    assert results("out") == results("alone")


def test_the_last_run_does_the_tiles_of_a_shard_that_never_ran(cli, passes):
    for index in (0, 2):
        assert cli(*PREDICT, "out", "--shard", f"{index}/3").code == 0
    assert (len(passes) < TILES, contents("out", "*.tif")) == (True, {})
    assert (cli(*PREDICT, "out").code, len(passes)) == (0, TILES)
    assert results("out") == results("alone")


def test_shards_that_overwrite_redo_each_tile_once(cli, passes):
    before = results("alone")
    for index in (1, 0):
        assert cli(*PREDICT, "alone", "--shard", f"{index}/2", "--overwrite").code == 0
    assert (cli(*PREDICT, "alone").report["counts"]["reused"], len(passes)) == (1, TILES)
    assert results("alone") == before


def test_no_shard_replaces_a_file_of_the_users(cli, passes):
    Path("out/semantics").mkdir(parents=True)
    Path("out/semantics/m.tif").write_text("mine")
    assert [cli(*PREDICT, "out", "--shard", f"{index}/2").code for index in (0, 1)] == [2, 2]
    assert passes == []


def test_a_shard_reports_the_part_of_a_mosaic_that_it_cannot_read(cli, passes):
    write_mosaic(painted_field()[:600, :600], tiled=True, blockxsize=128, blockysize=128)
    Path("m.tif").write_bytes(Path("m.tif").read_bytes()[:1_000_000])
    assert cli(*PREDICT, "out", "--shard", "1/2").code == 1
    assert "cannot read" in rows("out/shards/1-of-2/images.csv")[0]["error"]


def test_many_small_mosaics_are_shared_out_whole(cli, monkeypatch):
    answer_from_paint(monkeypatch)
    Path("in").mkdir()
    for name in "abcde":
        write_mosaic(painted_field()[:300, :300], f"in/{name}.tif")
    for shard in (Shard(0, 2), Shard(1, 2)):
        cli("predict", "in", "--tile", 256, "--out", "out", "--shard", f"{shard.index}/2")
        done = [row["image"] for row in rows(f"out/shards/{shard}/images.csv")]
        assert done == list(filter(shard.has, (f"{name}.tif" for name in "abcde")))


def test_ranks_give_the_same_as_one_process_even_if_one_is_lost(cli, monkeypatch, capfd):
    write_mosaic(generate_field(np.random.default_rng(0), 600)[0])
    write_plots([(0, 0, 300, 600), (300, 0, 600, 600)])
    Path("sitecustomize.py").write_text(DYING_RANK)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    predict = [*map(str, PREDICT[:-2]), "--precision", "fp32", "--out"]
    assert launch([*predict, "one"], ["cpu"]) == launch([*predict, "three"], ["cpu"] * 3) == 0
    assert "Rank 2 was lost" in capfd.readouterr().err
    assert len(contents("three/.plantseg", "journal-*")) == 3
    assert json.loads(Path("three/report.json").read_text())["counts"]["ok"] == 1
    assert rows("one/plants.csv") and results("three") == results("one")
