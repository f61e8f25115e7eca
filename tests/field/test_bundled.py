from pathlib import Path

import numpy as np
import pytest
import rasterio
from helpers import pixels, rows, save

import plantseg
from plantseg.field.labels.boxes import encode_boxes
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.predict.aligning import BORDER
from plantseg.inference.models import WEIGHTS
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import LoadedImage

EXAMPLES = Path(__file__).parents[2] / "examples"
LEFT_OUT_TILE = "05-15_00028_P0030852.png"


def test_it_is_small_and_has_its_card():
    assert (WEIGHTS / "field-rosettes.safetensors").stat().st_size <= 12_000_000
    assert (WEIGHTS / "field-rosettes.md").is_file()


def test_count_leaves_needs_no_flags(cli):
    ran = cli("count-leaves", EXAMPLES / "fields", "--json")
    assert (ran.code, ran.report["model"]["name"]) == (0, "field-rosettes")
    assert all(int(row["leaves"]) > 20 for row in rows("runs/count-leaves/fields/images.csv"))


@pytest.mark.parametrize("colour", [(255, 255, 255), (130, 100, 75), (0, 0, 0)])
def test_bare_ground_is_a_row_of_zeros(cli, colour):
    save("bare.png", np.full((200, 300, 3), colour, np.uint8))
    cli("count-leaves", "bare.png", "--out", "out", "--force")  # or black is a failed row
    (row,) = rows("out/images.csv")
    assert [row[key] for key in ("crops", "weeds", "leaves", "crop_cover")] == ["0"] * 4


@pytest.mark.parametrize(("level", "noise"), [(8, 6), (40, 25), (128, 25), ((60, 50, 40), 40)])
def test_a_dark_or_noisy_frame_has_next_to_no_cover(level, noise):
    frame = np.random.default_rng(0).normal(level, noise, (512, 512, 3)).clip(0, 255)
    found = plantseg.load_model("field-rosettes", force=True)(frame.astype(np.uint8)).result
    assert found.plant_pixels.mean() < 0.001


def test_on_ground_it_never_saw_it_finds_the_crop_and_plants_cut_by_the_edge(real_data):
    folder = real_data / "data/field/phenobench/train"
    image, truth = (pixels(folder / kind / LEFT_OUT_TILE) for kind in ("images", "semantics"))
    predictor = plantseg.load_model(task="phenobench")
    found = predictor.predict(LoadedImage(image, truth.shape)).semantics == 1
    assert (found & (truth == 1)).sum() / (found | (truth == 1)).sum() >= 0.85

    middle = int(np.median(np.nonzero(truth == 1)[1]))  # of the row of crops
    half = predictor.predict(LoadedImage(image[:, middle:], (1024, 1024 - middle)))
    assert (half.plants[:, :3] > 0)[truth[:, middle : middle + 3] == 1].mean() > 0.9


def test_a_mosaic_gets_the_classes_and_counts_of_the_same_photograph(tmp_path):
    """The mosaic is classified after its tiles are stitched, and the photograph in one piece."""
    image, truth = generate_field(np.random.default_rng(3), 640)
    save(tmp_path / "in/photo.png", image)
    grid = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.001, 0, 5e5, 0, -0.001, 5e6)}
    shape = {"width": 640, "height": 640, "count": 3, "dtype": "uint8"}
    with rasterio.open(tmp_path / "in/mosaic.tif", "w", **shape, **grid) as file:
        file.write(image.transpose(2, 0, 1))
    found = []
    for name, tile in (("photo.png", None), ("mosaic.tif", 512)):
        out = tmp_path / name
        plantseg.predict(tmp_path / "in" / name, out=out, model="field-rosettes", tile=tile)
        found += rows(out / "images.csv")
        for plant in rows(out / "plants.csv"):
            assert (float(plant["crop_probability"]) > 0.5) == (plant["class"] == "crop")
            assert plant["class"] == "crop" or plant["leaf_count"] == ""
    crops = len(np.unique(truth.plants[truth.semantics == 1]))
    assert int(found[0]["crops"]) >= crops
    for name in ("crops", "leaves", "crop_cover", "confidence"):
        assert float(found[1][name]) == pytest.approx(float(found[0][name]), rel=0.1)


def test_fine_tuning_on_points_keeps_its_scales_and_its_leaves(tmp_path):
    image, truth = generate_field(np.random.default_rng(0), 256)
    save(tmp_path / "data/train/images/a.png", image)
    crops = np.unique(truth.plants[truth.semantics == 1])
    points = [np.argwhere(truth.plants == crop).mean(0)[::-1] for crop in crops]
    (tmp_path / "data/train/plant_boxes").mkdir()
    boxes = np.array([(1, *point, np.nan, np.nan) for point in points], np.float32)
    (tmp_path / "data/train/plant_boxes/a.csv").write_bytes(encode_boxes(boxes))
    settings = {"epochs": 1, "epoch_size": 4, "batch_size": 2, "augment.patch": 128}
    run = tmp_path / "run"
    plantseg.train(data=tmp_path / "data", init="field-rosettes", out=run, settings=settings)
    assert float(rows(run / "history.csv")[0]["leaf_mask_loss"]) > 0
    before, after = (plantseg.load_model(model) for model in ("field-rosettes", run))
    assert after.resampling == before.resampling
    assert after.spec.settings.embedding == before.spec.settings.embedding
    found = (model.predict(LoadedImage(image, truth.size)) for model in (before, after))
    counts = [len(np.unique(result.leaves[truth.semantics == 1])) for result in found]
    assert counts[1] == pytest.approx(counts[0], rel=0.2)


def test_the_tiles_of_a_mosaic_lay_their_strides_on_one_grid(tmp_path, monkeypatch):
    """Red and blue give the row and the column, so each input tells where it lies."""
    image = np.zeros((3, 700, 700), np.uint8)
    image[0], image[2] = np.indices((700, 700)) % 64 + 1
    image[1, 326:335, 407:416] = 255
    grid = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.001, 0, 5e5, 0, -0.001, 5e6)}
    shape = {"width": 700, "height": 700, "count": 3, "dtype": "uint8"}
    with rasterio.open(tmp_path / "mosaic.tif", "w", **shape, **grid) as file:
        file.write(image)
    places, forward = [], Predictor._forward
    monkeypatch.setattr(
        Predictor, "_forward", lambda self, x: places.append(x[64, 64]) or forward(self, x)
    )
    options = {"model": "field-rosettes", "tile": 384, "force": True}
    plantseg.predict(tmp_path / "mosaic.tif", out=tmp_path / "out", **options)
    assert len(places) > 4
    assert {(red - 1, blue - 1) for red, _, blue in places} == {(330 % 64, 411 % 64)}


def test_a_table_in_python_says_why_its_figures_are_empty():
    field = generate_field(np.random.default_rng(1), 256)[0]
    row = plantseg.load_model("field-rosettes", mm_per_pixel=20)(field).table().iloc[0]
    assert (row["flags"], row.isna()["crops"]) == ("cover_only", True)


def test_moving_a_field_by_a_few_pixels_changes_no_label():
    field = generate_field(np.random.default_rng(1), 384)[0]
    predictor, found = plantseg.load_model("field-rosettes"), []
    for top, left in ((100, 100), (103, 117)):
        image = np.full((768, 768, 3), BORDER, np.uint8)
        window = np.s_[top : top + 384, left : left + 384]
        image[window] = field
        found.append(predictor.predict(LoadedImage(image, (768, 768))).semantics[window])
    assert found[0].any()
    assert (found[0] != found[1]).sum() < 0.002 * np.count_nonzero(found[0])
