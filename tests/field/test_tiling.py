import numpy as np
import pytest
from helpers import measured, pixels, rows, save
from stand_in import (
    answer_from_paint,
    field_labels,
    one_plant,
    paint,
    same_instances,
    without_specks,
)

from plantseg.field.measure.plants import COLUMNS, Measures
from plantseg.field.measure.traits import TRAITS
from plantseg.field.result import PanopticResult
from plantseg.imaging.tiling import Grid
from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import find_model
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import LoadedImage
from plantseg.io.tables.columns import plain_rows
from plantseg.task.predict import PredictOptions


def segmented(labels, tta=False, tile=None):
    model, options = find_model("field-rosettes"), PredictOptions(tta=tta, tile=tile)
    predictor = Predictor.of(model, options, Hardware())
    return predictor.predict(LoadedImage(paint(labels), labels.shape[:2]))


def assert_is_the_truth(found, labels):
    assert np.array_equal(found.semantics, labels[..., 0])
    assert same_instances(found.plants, labels[..., 1])
    assert same_instances(found.leaves, labels[..., 2])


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
    labels = without_specks(field_labels(seed % 2)[top:, left:])
    assert_is_the_truth(segmented(labels, tile=int(rng.integers(256, 500))), labels)
    assert len(passes) >= 9


def test_a_plant_may_wind_through_many_tiles(monkeypatch):
    answer_from_paint(monkeypatch)
    labels = np.zeros((900, 900, 3), np.uint8)
    labels[20:880, 20:880] = 1
    labels[20:860, 40:860] = 0  # a U, whose arms meet only in the last row of tiles
    labels[300:600, 300:600] = (2, 2, 0)
    assert_is_the_truth(segmented(labels, tile=256), labels)


@pytest.mark.parametrize(("side", "queries"), [(830, 60), (420, 16)])
def test_a_crowded_image_is_split_until_all_are_found(monkeypatch, side, queries):
    answer_from_paint(monkeypatch, queries)
    labels = without_specks(field_labels()[:side, :side])
    assert len(np.unique(labels[..., 2])) > queries + 1
    assert_is_the_truth(segmented(labels), labels)


def test_a_part_too_small_to_split_is_not_capped_in_silence(monkeypatch, caplog):
    answer_from_paint(monkeypatch, 16)
    ids = np.kron(np.arange(100).reshape(10, 10), np.ones((4, 4), int))
    segmented(np.dstack([np.ones_like(ids), ids, ids]))
    assert "too many instances" in caplog.text


def test_views_give_back_every_instance(monkeypatch):
    answer_from_paint(monkeypatch)
    labels = without_specks(field_labels()[:400, :500])
    assert_is_the_truth(segmented(labels, tta=True), labels)


def test_measuring_in_blocks_equals_measuring_whole():
    labels = field_labels()
    measures, grid = Measures((1000, 1000), COLUMNS), Grid.blocks((1000, 1000), 130)
    for window in map(grid.core, grid.tiles):
        measures.add(
            PanopticResult(*np.moveaxis(labels[window], -1, 0)),
            None,
            window[0].start,
            window[1].start,
        )
    whole = measured("phenobench", PanopticResult(*np.moveaxis(labels, -1, 0)))
    for table, found in plain_rows(measures.tables()).items():
        for row, wanted in zip(found, whole[table], strict=True):
            wanted = {name: cell for name, cell in wanted.items() if name not in TRAITS}
            assert row | {"width_px": 0} == wanted | {"width_px": 0}  # two chords may be longest


@pytest.mark.parametrize(("mm", "seen"), [(0.5, (50, 75)), (1.01, (100, 150)), (2, (200, 300))])
def test_a_known_scale_is_brought_to_the_models(cli, monkeypatch, mm, seen):
    passes = answer_from_paint(monkeypatch)
    save("a.png", one_plant(100, 150))
    ran = cli("predict", "a.png", "--task", "phenobench", "--out", "out", "--mm-per-pixel", mm)
    assert (ran.code, passes, pixels("out/semantics/a.png").shape) == (0, [seen], (100, 150))
    assert float(rows("out/plants.csv")[0]["area_cm2"]) == pytest.approx(150 * mm**2)
    assert cli("predict", "a.png", "--out", "out", "--no-mm-per-pixel").code == 2


def test_coarse_imagery_skips_the_network_unless_forced(cli, monkeypatch):
    passes = answer_from_paint(monkeypatch)
    save("a.png", one_plant(100, 150))
    ran = cli("count-leaves", "a.png", "--mm-per-pixel", 12)
    assert (ran.code, "12 mm" in ran.err, " 3 mm" in ran.err, passes) == (0, True, True, [])
    assert cli("count-leaves", "a.png", "--mm-per-pixel", 12, "--allow-coarse").code == 0
    assert passes == [(300, 450)]
