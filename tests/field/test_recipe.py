"""The field model's recipe at its smallest, on generated stand-ins for the public data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import rows, save

import plantseg
from plantseg.datasets.dataset import open_dataset
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.result import CROP, SOIL, UNKNOWN, WEED
from plantseg.field.task import TASK
from recipes.data.field import DATASETS, MORE_STOCK, STOCK, sources
from recipes.data.field.composites import compose
from recipes.data.field.cutouts import cut, silhouette_cutout
from recipes.data.field.patches import tiled
from recipes.data.field.photo import Photo, stack, training_photos
from recipes.data.field.refine import refine
from recipes.data.field.stock import gather
from recipes.data.writing import write_dataset

CONFIG = Path(__file__).parents[2] / "recipes/field-rosettes.yaml"
HELD_OUT = ("peanut", "maize-red-soil", "tobacco", "basil-tray", "beet-tan", "maize-dark")
TRIANGLE = np.uint8(255) * (np.abs(np.arange(61) - 30) <= np.arange(90)[:, None] / 3)  # points up


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("public"), np.random.default_rng(0)
    image, labels = generate_field(rng, 512)
    maps = {name: array.astype(np.uint8) for name, array in labels.layers.items()}
    maps["semantics"] = np.uint8([0, CROP, WEED, CROP, WEED])[maps["semantics"]]
    for folder, names, layers in (
        ("maize-beet", ["beet-clods_91", "weeds-only_92", "maize-dark_91"], ["semantics"]),
        ("acre-bean", "abcde", ["semantics", "plant_instances"]),
        ("phenobench/train", ["a", sources.TEST_TILE], list(labels.layers)),
    ):
        for name in names:
            save(root / "field" / folder / f"images/{name}.png", image)
            for layer in layers:
                save(root / "field" / folder / layer / f"{name}.png", maps[layer])
    discs = np.stack([np.hypot(*np.ogrid[-48:48, -x : 96 - x]) < 16 for x in (28, 68)], -1)
    leaves = np.pad(discs * np.uint8(255), ((0, 0), (0, 0), (0, 1)))
    plant = np.where(discs.any(-1)[..., None], (40, 90, 30), 250).astype(np.uint8)
    for number in range(7):
        name = f"00_0{3 * (number == 6)}_00{number}_00"
        save(root / f"field/komatsuna/images/rgb_{name}.png", plant)
        save(root / f"field/komatsuna/labels/label_{name}.png", leaves)
        for species in ("sugar-beet", "fat-hen"):
            cutout = np.dstack([plant, leaves.max(-1)])
            save(root / f"field/seedlings/{species}/{number}.png", cutout)
    save(root / "leaves/leaves-kew/vegetation/hedera-01.png", TRIANGLE)
    return root


@pytest.fixture(scope="module")
def built(root, tmp_path_factory):
    out = tmp_path_factory.mktemp("data")
    for name in ("maize-beet", "komatsuna", "phenobench"):
        write_dataset(out / name, TASK, DATASETS[name](root, out, None))
    return out


def test_the_test_images_are_set_aside(root):
    importers = sources.beans, sources.maize_beet, sources.komatsuna, sources.phenobench
    splits = {photo.name: photo.split for read in importers for photo in read(root)}
    tested = {name for name, split in splits.items() if split == "test"}
    assert tested == {"e", sources.TEST_TILE, "rgb_00_03_006_00"}
    assert "maize-dark_91" not in splits


def test_no_held_out_source_is_trained_on_or_pasted():
    def trained(config):
        return {Path(entry["path"]).name for entry in yaml.safe_load(config)["data"]}

    shipped = trained(CONFIG.read_text())
    scored = {*HELD_OUT, *(name for name in DATASETS if name.endswith("-leaves"))}
    assert shipped | scored == set(DATASETS)
    assert scored.isdisjoint(shipped | STOCK.keys())
    for_transfer = trained(CONFIG.read_text().partition("# To measure transfer")[0])
    assert STOCK.keys() <= for_transfer
    assert shipped - for_transfer == {*MORE_STOCK, "maize-strip", "more-composites"}


def test_touching_maize_is_shared_among_its_points():
    pixels = np.full((60, 120, 3), (140, 100, 80), np.uint8)
    pixels[20:30, 10:70] = pixels[20:30, 85:95] = (70, 150, 50)
    points = np.array([[CROP, x, 25, np.nan, np.nan] for x in (20, 60)], np.float32)
    photo = Photo("maize-red-soil", "", "train", pixels, stack(np.full((60, 120), UNKNOWN)), points)
    semantics, plants, _ = refine(photo).labels[25, [15, 65, 90, 110]].T
    assert plants.tolist() == [1, 2, 0, 0]
    assert semantics.tolist() == [CROP, CROP, UNKNOWN, SOIL]


def test_a_dataset_keeps_each_images_scale_and_group(built):
    samples = open_dataset(built / "phenobench", TASK).samples
    assert {(sample.mm_per_pixel, sample.group) for sample in samples} == {(1, "phenobench")}


def test_a_marked_cell_of_a_tray_is_one_plant_and_algae_are_soil():
    pixels = np.full((76, 152, 3), (40, 50, 25), np.uint8)
    pixels[20:30, 20:30] = pixels[40:50, 40:50] = (120, 190, 100)
    points = np.array([[CROP, 38, 38, np.nan, np.nan]], np.float32)
    labels = stack(np.full((76, 152), UNKNOWN))
    semantics, plants, _ = refine(Photo("plug-trays", "", "train", pixels, labels, points)).labels.T
    assert plants[25, 25] == plants[45, 45] == 1
    assert (semantics[76:] == SOIL).all()


def test_tiled_patches_share_no_id():
    part = np.zeros((4, 4, 3), np.uint8), stack(*np.ones((3, 4, 4)))
    _, labels = tiled([part] * 4)
    assert labels[::4, ::4].reshape(4, 3).tolist() == [[CROP, n, n] for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("turns", [0, -1])
def test_a_silhouette_grows_from_its_base_whether_it_points_up_or_right(tmp_path, turns):
    save(tmp_path / "leaf.png", np.rot90(TRIANGLE, turns))
    surface = cut(np.full((40, 40, 3), (60, 120, 40)), np.pad(np.ones((30, 30), bool), 5))
    leaf = silhouette_cutout(tmp_path / "leaf.png", surface)
    widths = (leaf.parts > 0).sum(0)
    assert widths[int(leaf.root[0]) + 2] > 0.9 * widths.max()
    assert leaf.reach[0] > 10 * abs(leaf.reach[1])
    assert np.allclose(leaf.pixels[leaf.parts > 0], (60, 120, 40), atol=1)


def test_composites_have_labels_that_agree(root, built):
    photos = [photo for folder in built.iterdir() for photo in training_photos(folder, 9)]
    stock, classes = gather(photos * 3, root, species=2), set()
    stock.weedy.append(photos[0])
    stock.thickets.append([replace(photos[0], labels=stack(photos[0].labels[..., 0] > 0))])
    for seed in range(25):
        pixels, labels = compose(np.random.default_rng(seed), stock, 192)
        semantics, plants, leaves = labels.T
        assert pixels.shape == labels.shape
        assert not (plants | leaves)[semantics == SOIL].any()
        classes |= set(np.unique(semantics[plants > 0]))
    assert classes == {CROP, WEED}


def test_the_config_trains_with_a_falling_loss(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels, labels = generate_field(np.random.default_rng(1), 256)
    photo = Photo("generated", "a", "train", pixels, stack(*labels.layers.values()))
    for entry in yaml.safe_load(CONFIG.read_text())["data"]:
        write_dataset(Path(entry["path"]), TASK, [photo.example()])
    monkeypatch.setattr("plantseg.training.run.save_graph", lambda _: None)
    small = {"epochs": 2, "epoch_size": 48, "batch_size": 4, "augment.patch": 128}
    plantseg.train(config=CONFIG, init="none", out="run", settings=small)
    first, last = rows("run/history.csv")
    assert float(last["train_loss"]) < 0.9 * float(first["train_loss"])
    assert float(last["contrastive_loss"]) > 0
