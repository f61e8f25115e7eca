import shutil
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, correct, pixels, rows, save

from plantseg.datasets.splits import random_splits

PREP = ("prep", "source", "--task", "herbarium", "--out", "data")


def pair(image, mask, seed=0, invert=False):
    rng = np.random.default_rng(seed)
    plant = np.zeros((40, 30), bool)
    plant[10 : 15 + seed % 20, 8:20] = True
    save(
        f"source/{image}",
        np.where(plant, 50, 230).astype(np.uint8) + rng.integers(0, 20, plant.shape, np.uint8),
    )
    if mask:
        save(f"source/{mask}", (plant ^ invert) * np.uint8(255))
    return plant * np.uint8(255)


def ten_pairs(name="{}", invert=False):
    for i in range(10):
        pair(f"images/{name.format(i)}.jpg", f"masks/{name.format(i)}.png", i, invert)


def splits():
    return {row["image"]: row["split"] for row in rows("data/images.csv")}


def test_the_default_split_is_60_20_20_and_seeded(cli):
    ten_pairs()
    before = contents("source")
    assert cli(*PREP).code == 0
    first = splits()
    assert Counter(first.values()) == {"train": 6, "val": 2, "test": 2}
    for image, split in first.items():
        assert Path("data", split, "images", image).read_bytes() == before[f"images/{image}"]
    cli(*PREP, "--overwrite")
    assert splits() == first
    cli(*PREP, "--overwrite", "--seed", 1)
    assert splits() != first
    assert len(contents("data", "images/*")) == 10
    assert contents("source") == before


@pytest.mark.parametrize(
    ("image", "mask", "stem"),
    [
        ("images/rgb_01.jpg", "labels/label_01.png", "rgb_01"),
        ("x.jpg", "x_mask.png", "x"),
        ("Images/a/x.y.JPG", "Masks/a/x.y.png", "a/x.y"),
        ("images/x.jpg", "masks/x.jpg.png", "x"),
        ("x.jpg", "masks/x.png", "x"),
        ("IMG_1.jpg", "mask_IMG_1.png", "IMG_1"),
        ("images/x.jpg", "images/x_mask.png", "x"),
        ("images/label_x.jpg", "masks/label_x.png", "label_x"),
        ("sheets/images/x.jpg", "sheets/masks/x.png", "x"),
        ("images/제비꽃 (é).jpg", "masks/제비꽃 (e\u0301).png", "제비꽃 (é)"),
    ],
)
def test_pairing(cli, image, mask, stem):
    plant = pair(image, mask)
    assert cli(*PREP).code == 0
    assert np.array_equal(pixels(f"data/train/masks/{stem}.png"), plant)


def test_what_is_left_over_or_broken_is_listed_and_the_rest_is_kept(cli):
    ten_pairs()
    Path("source/masks/0.png").rename("source/masks/other.png")
    save("source/masks/1.png", np.zeros((5, 5), np.uint8))
    Path("source/images/2.jpg").write_bytes(b"")
    shutil.copy("source/masks/3.png", "source/masks/3.tif")
    ran = cli(*PREP, "--json")
    assert (ran.code, ran.report["counts"]["ok"]) == (1, 6)
    errors = {row["source"]: row["error"] for row in rows("data/images.csv") if row["error"]}
    assert "no label" in errors["images/0.jpg"]
    assert "no image" in errors["masks/other.png"]
    assert "5×5" in errors["images/1.jpg"]
    assert "empty" in errors["images/2.jpg"]
    assert "more than one label" in errors["images/3.jpg"]


def test_black_on_white_masks_are_named_and_can_be_inverted(cli):
    plant = pair("images/a.jpg", "masks/a.png", invert=True)
    refused = cli(*PREP)
    assert refused.code == 1
    assert "--invert-masks" in refused.err
    assert cli(*PREP, "--invert-masks").code == 0
    assert np.array_equal(pixels("data/train/masks/a.png"), plant)


@pytest.mark.parametrize("layout", ["{split}/{kind}", "{kind}/{split}"])
def test_a_sources_own_splits_are_kept(cli, layout):
    for seed, split in enumerate(["train", "valid", "test"]):
        image, mask = (layout.format(split=split, kind=kind) for kind in ("images", "masks"))
        pair(f"{image}/{seed}.jpg", f"{mask}/{seed}.png", seed)
    assert cli(*PREP).code == 0
    assert splits() == {"0.jpg": "train", "1.jpg": "val", "2.jpg": "test"}


def test_resplitting_keeps_images_that_share_a_name(cli):
    for seed, split in enumerate(["train", "val"]):
        pair(f"{split}/images/a.jpg", f"{split}/masks/a.png", seed)
    assert cli(*PREP, "--split", "100/0/0").code == 0
    assert len(contents("data/train/masks")) == 2


def test_a_zip_gives_what_its_folder_does(cli):
    ten_pairs()
    cli(*PREP)
    shutil.make_archive("source", "zip", ".", "source")
    assert cli("prep", "source.zip", "--task", "herbarium", "--out", "zipped").code == 0
    assert contents("zipped/train") == contents("data/train")


def test_groups_stay_together(cli):
    for i in range(12):
        pair(f"images/sheet{i // 3}_{i}.jpg", f"masks/sheet{i // 3}_{i}.png", i)
    assert cli(*PREP, "--group-by", r"sheet\d").code == 0
    assert len({(image[:6], split) for image, split in splits().items()}) == 4
    assert set(splits().values()) == {"train", "val", "test"}


@pytest.mark.parametrize("seed", range(20))
def test_no_group_and_no_copy_crosses_splits(seed):
    rng = np.random.default_rng(seed)
    groups, hashes = (list(map(str, rng.integers(0, n, 60))) for n in (40, 400))
    seen = defaultdict(set)
    for group, content, split in zip(
        groups, hashes, random_splits(groups, hashes, [0.6, 0.2, 0.2], seed), strict=True
    ):
        seen["group", group].add(split)
        seen["content", content].add(split)
    assert {len(found) for found in seen.values()} == {1}
    assert len(set.union(*seen.values())) == 3


@pytest.mark.parametrize(
    "text",
    [
        "image,split\n000.jpg,train\n001.jpg,val\n",
        "\ufeffSplit;Image\r\nTrain;000\r\n;\r\n\r\nvalidation;001\r\n",
        "note\timage\tsplit\nx, y\t./000.jpg\ttrain\n\t001.jpg\t val\n",
    ],
)
def test_split_from_a_list_as_spreadsheets_save_it(cli, text):
    for i in range(2):
        pair(f"images/00{i}.jpg", f"masks/00{i}.png", i)
    Path("list.csv").write_text(text, encoding="utf-8", newline="")
    assert cli(*PREP, "--split-from", "list.csv").code == 0
    assert splits() == {"000.jpg": "train", "001.jpg": "val"}


def test_split_from_a_list_in_a_code_page(cli):
    for i, name in enumerate(("Łódź", "Brno")):
        pair(f"images/{name}.jpg", f"masks/{name}.png", i)
    Path("list.csv").write_text("image;split\nŁódź;train\nBrno;val\n", encoding="cp1250")
    assert "--encoding" in cli(*PREP, "--split-from", "list.csv").err
    assert cli(*PREP, "--split-from", "list.csv", "--encoding", "cp1250").code == 0
    assert splits() == {"Łódź.jpg": "train", "Brno.jpg": "val"}


@pytest.mark.parametrize(
    "options", [("--split", "50/20"), ("--group-by", "("), ("--group-by", "z"), ("--synthetic", 3)]
)
def test_wrong_usage_writes_nothing(cli, options):
    ten_pairs()
    assert cli(*PREP, *options).code == 2
    assert not Path("data").exists()


def test_a_dataset_is_replaced_only_on_request_and_never_by_itself(cli):
    ten_pairs()
    cli(*PREP)
    Path("data/notes.txt").write_text("mine")
    before = contents("data")
    assert cli(*PREP).code == 2
    assert cli("prep", "data/train", "--out", "data", "--overwrite").code == 2
    assert contents("data") == before
    assert cli("prep", "--synthetic", 1, "--size", 128, *PREP[2:], "--overwrite").code == 0
    assert list(contents("data", "images/*")) == ["train/images/synthetic_00000.jpg"]
    assert Path("data/notes.txt").read_text() == "mine"


def test_a_failed_replacement_leaves_the_old_dataset(cli):
    ten_pairs()
    cli(*PREP)
    before = contents("data")
    ten_pairs(invert=True)
    assert cli(*PREP, "--overwrite").code == 1
    assert contents("data") == before


def test_groups_go_by_the_names_that_the_source_gave(cli):
    for seed, (split, name) in enumerate(
        [("train", "p1_a"), ("val", "p1_a"), ("val", "p1_b"), ("train", "p2_a")]
    ):
        pair(f"{split}/images/{name}.jpg", f"{split}/masks/{name}.png", seed)
    assert "only 2 groups" in cli(*PREP, "--group-by", "^([^_]+)_").err
    assert len({split for image, split in splits().items() if "p1" in image}) == 1


def test_augmented_copies_share_a_split(cli):
    for i in range(9):
        pair(f"images/{i // 3}_jpg.rf.a{i}.jpg", f"masks/{i // 3}_jpg.rf.a{i}.png", i)
    cli(*PREP)
    assert len({(image[0], split) for image, split in splits().items()}) == 3


def test_its_own_table_is_no_split_list_for_the_same_folder(cli):
    ten_pairs()
    cli(*PREP)
    assert cli(*PREP, "--overwrite", "--split-from", "data/images.csv").code == 2


def test_of_the_masks_predicted_into_a_source_only_the_corrected_are_taken(cli, sheet_model):
    pair("images/a.jpg", None), pair("images/b.jpg", None, seed=1)
    cli("predict", "source/images", "--out", "source/masks", "--model", sheet_model, "--force")
    assert "none is accepted or corrected" in cli(*PREP).err
    correct("source/masks/a.png")
    assert cli(*PREP).code == 0
    assert list(splits()) == ["a.jpg"]


def test_a_dataset_that_grows_in_place_keeps_its_splits(cli):
    ten_pairs()
    cli(*PREP)
    first = splits()
    for i in range(10, 20):
        pair(f"images/{i}.jpg", f"masks/{i}.png", i)
    cli(*PREP, "--overwrite")
    assert first.items() < splits().items()
    assert Counter(splits().values()) == {"train": 12, "val": 4, "test": 4}


def test_more_images_displace_few_even_with_no_earlier_dataset():
    names = [f"{number:03}" for number in range(330)]
    before, after = (
        random_splits(own, own, [0.6, 0.2, 0.2], 0, by_content=True) for own in (names[:300], names)
    )
    assert Counter(after) == {"train": 198, "val": 66, "test": 66}
    assert sum(a != b for a, b in zip(before, after, strict=False)) <= 15


@pytest.mark.parametrize("keep_records", [True, False])
def test_prepared_datasets_under_one_folder_are_joined(cli, keep_records):
    expected = {}
    for seed, name in enumerate("ab"):
        options = ("--synthetic", 5, "--size", 128, "--seed", seed, "--mm-per-pixel", seed + 1)
        cli("prep", *options, "--task", "herbarium", "--out", f"source/{name}")
        table = rows(f"source/{name}/images.csv")
        expected |= {f"{name}/{row['image']}": row["split"] for row in table}
        if not keep_records:
            shutil.rmtree(f"source/{name}/.plantseg")
    assert cli(*PREP).code == 0
    assert splits() == expected
    if keep_records:
        assert [row["mm_per_pixel"] for row in rows("data/images.csv")] == list("1111122222")
