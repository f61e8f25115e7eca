import numpy as np
import pytest
from helpers import measured, pixels, rows, save
from stand_in import answer_from_paint, painted_field, same_instances

from plantseg.field.measure.plants import COLUMNS, Measures
from plantseg.field.nn.model import PanopticModel
from plantseg.field.result import PanopticResult
from plantseg.field.settings import PanopticSettings
from plantseg.imaging.tiling import Grid
from plantseg.inference.backends.pytorch import TorchBackend
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import LoadedImage
from plantseg.io.tables.columns import plain_rows
from plantseg.nn.device import choose_compute
from plantseg.task.predict import PredictOptions


def segmented(paint, tta=False, **settings):
    chosen = {"backbone": "compact", "downscale": 1} | settings
    model = PanopticModel(PanopticSettings.resolve(chosen))
    model.taught.fill_(True)
    backend = TorchBackend(model, choose_compute("cpu"))
    predictor = Predictor(model.spec, PredictOptions(tta=tta), lambda: backend)
    return predictor.predict(LoadedImage(paint, paint.shape[:2]))


def assert_is_the_truth(found, paint):
    assert np.array_equal(found.semantics, paint[..., 0])
    assert same_instances(found.plants, paint[..., 1])
    assert same_instances(found.leaves, paint[..., 2])


@pytest.mark.parametrize("seed", range(20))
def test_cores_cover_every_pixel_once_and_windows_fit(seed):
    rng = np.random.default_rng(seed)
    size, longest = tuple(rng.integers(1, 3000, 2).tolist()), int(rng.integers(256, 1600))
    grid, covered = Grid.covering(size, longest), np.zeros(size, np.uint8)
    for tile in grid.tiles:
        covered[grid.core(tile)] += 1
        assert max(covered[grid.window(tile)].shape) <= longest
    assert (covered == 1).all()


@pytest.mark.parametrize("seed", range(8))
def test_tiles_give_back_every_instance_once_and_whole_at_any_offset(monkeypatch, seed):
    rng, passes = np.random.default_rng(seed), answer_from_paint(monkeypatch)
    top, left = rng.integers(0, 200, 2)
    paint = painted_field(seed % 2)[top:, left:]
    assert_is_the_truth(segmented(paint, tile=int(rng.integers(256, 500))), paint)
    assert len(passes) >= 9


def test_a_plant_may_wind_through_many_tiles(monkeypatch):
    answer_from_paint(monkeypatch)
    paint = np.zeros((900, 900, 3), np.uint8)
    paint[20:880, 20:880] = 1
    paint[20:860, 40:860] = 0  # a U, whose arms meet only in the last row of tiles
    paint[300:600, 300:600] = (2, 2, 0)
    assert_is_the_truth(segmented(paint, tile=256), paint)


@pytest.mark.parametrize(("side", "queries"), [(830, 60), (420, 16)])
def test_a_crowded_image_is_split_until_all_are_found(monkeypatch, side, queries):
    answer_from_paint(monkeypatch, queries)
    paint = painted_field()[:side, :side]
    assert len(np.unique(paint[..., 2])) > queries + 1
    assert_is_the_truth(segmented(paint, queries=queries), paint)


def test_a_part_too_small_to_split_is_not_capped_in_silence(monkeypatch, caplog):
    answer_from_paint(monkeypatch, 16)
    segmented(np.dstack([np.ones((10, 10)), *[np.arange(100).reshape(10, 10)] * 2]), queries=16)
    assert "too many instances" in caplog.text


def test_views_give_back_every_instance(monkeypatch):
    answer_from_paint(monkeypatch)
    paint = painted_field()[:400, :500]
    assert_is_the_truth(segmented(paint, tta=True), paint)


def test_measuring_in_blocks_equals_measuring_whole():
    paint = painted_field()
    measures, grid = Measures((1000, 1000), COLUMNS), Grid.blocks((1000, 1000), 130)
    for window in map(grid.core, grid.tiles):
        measures.add(
            PanopticResult(*np.moveaxis(paint[window], -1, 0)),
            None,
            window[0].start,
            window[1].start,
        )
    whole = measured("phenobench", PanopticResult(*np.moveaxis(paint, -1, 0)))
    for table, found in plain_rows(measures.tables()).items():
        for row, wanted in zip(found, whole[table], strict=True):
            assert row | {"width_px": 0} == wanted | {"width_px": 0}  # two chords may be longest


@pytest.mark.parametrize(("mm", "seen"), [(0.5, (50, 75)), (1.01, (100, 150)), (2, (200, 300))])
def test_a_known_scale_is_brought_to_the_models(cli, monkeypatch, mm, seen):
    passes = answer_from_paint(monkeypatch)
    save("a.png", np.ones((100, 150, 3), np.uint8))
    ran = cli("predict", "a.png", "--task", "phenobench", "--out", "out", "--mm-per-pixel", mm)
    assert (ran.code, passes, pixels("out/semantics/a.png").shape) == (0, [seen], (100, 150))
    assert float(rows("out/plants.csv")[0]["area_cm2"]) == pytest.approx(150 * mm**2)
    assert cli("predict", "a.png", "--task", "phenobench", "--out", "out").code == 2


def test_coarse_imagery_skips_the_network_unless_forced(cli, monkeypatch):
    passes = answer_from_paint(monkeypatch)
    save("a.png", np.ones((100, 150, 3), np.uint8))
    ran = cli("count-leaves", "a.png", "--mm-per-pixel", 12)
    assert (ran.code, "12 mm" in ran.err, " 3 mm" in ran.err, passes) == (0, True, True, [])
    assert cli("count-leaves", "a.png", "--mm-per-pixel", 12, "--allow-coarse").code == 0
    assert passes == [(300, 450)]
