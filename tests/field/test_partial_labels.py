import numpy as np
import pytest
import torch

import plantseg
from plantseg.errors import BadFileError
from plantseg.field.labels.boxes import encode_boxes, read_boxes
from plantseg.field.labels.files import LABELS
from plantseg.field.metrics import compare, score
from plantseg.field.nn.mask2former.targets import make_example
from plantseg.field.nn.model import PanopticModel
from plantseg.field.result import NOT_CROP, UNKNOWN, PanopticResult
from plantseg.field.settings import PanopticSettings
from tests.helpers import pixels, rows, save

BOXES = np.array([[1, 20, 30, 10, 8], [2, 40.5, 12, np.nan, np.nan]], np.float32)


def strip(*layers):
    """A result one pixel high, from a digit for each pixel. `?` is unknown, and `-` not crop."""
    special = {"?": UNKNOWN, "-": NOT_CROP}
    maps = [[[special.get(c) or int(c) for c in layer]] for layer in layers]
    return PanopticResult(*np.array(maps, np.uint8))


def scores(predicted, true):
    return score([compare(predicted, true)])


def test_what_is_predicted_on_unknown_pixels_changes_no_score():
    true = strip("0???11??0???022", "000011000000022", "000011000000000")
    exact = strip("000011000000022", "000011000000022", "000011000000000")
    wild = strip("011111110111022", "011111110333022", "011111110222000")
    # By COCO's definition of AP, a mask that spills onto a crowd has a lower IoU.
    changed = {name for name, x in scores(wild, true).items() if x != scores(exact, true)[name]}
    assert changed == {"ap", "ap50", "ap_crop", "ap_leaf"}
    assert scores(wild, true)["pq_dagger"] == 100
    apart = strip("011011000111022", "044011000333022", "044011000222000")
    assert scores(apart, true) == scores(exact, true)


def test_a_prediction_that_is_mostly_on_known_soil_is_still_false():
    found = scores(strip("110111", "110222"), strip("11000?", "110000"))
    assert (found["crop_precision"], found["iou_crop"]) == (0.5, 50)


def test_crop_masks_score_crops_alone():
    found = scores(strip("1112200"), strip("11-----"))
    assert found["iou_crop"] == pytest.approx(200 / 3)
    assert found["iou_soil"] is found["iou_weed"] is None


def test_plants_found_in_a_crowd_are_not_false():
    found = scores(strip("1101111", "1102233"), strip("1101111", "1100000"))
    assert (found["pq_crop"], found["crop_precision"], found["iou_crop"]) == (100, 1, 100)


def test_boxes_say_nothing_of_pixels():
    true = PanopticResult(boxes=BOXES, image_size=(64, 64))
    found = scores(PanopticResult(*np.ones((3, 64, 64), np.uint8)), true)
    assert found["iou_soil"] is found["iou_crop"] is found["pq_crop"] is None
    assert LABELS.draw(true, np.zeros((32, 32, 3), np.uint8))[6, 20].any()


@pytest.mark.parametrize("boxes", [BOXES, BOXES[:0]])
def test_boxes_come_back_from_their_file(tmp_path, boxes):
    (tmp_path / "a.csv").write_bytes(encode_boxes(boxes))
    assert np.array_equal(read_boxes(tmp_path / "a.csv", (64, 64)), boxes, equal_nan=True)


@pytest.mark.parametrize("line", ["crop,99,1,,", "tree,1,1,,", "crop,1,1,5,", "crop,x,1,,"])
def test_a_bad_box_is_refused(tmp_path, line):
    (tmp_path / "a.csv").write_text(f"class,x,y,width,height\n{line}\n")
    with pytest.raises(BadFileError, match=r"a\.csv"):
        read_boxes(tmp_path / "a.csv", (64, 64))


def test_partial_labels_go_through_prep_and_train(tmp_path, compact):
    source, disc = tmp_path / "in/train", np.hypot(*np.ogrid[-32:32, -32:32]) < 12
    for number, name in enumerate("abcd"):
        save(source / f"images/{name}.png", np.dstack([disc * np.uint8(200 + number)] * 3))
    save(source / "crop_masks/a.png", disc)
    save(source / "semantics/b.png", np.where(disc, UNKNOWN, np.eye(64)).astype(np.uint8))
    save(source / "semantics/c.png", np.full(disc.shape, UNKNOWN, np.uint8))
    (source / "plant_boxes").mkdir()
    (source / "plant_boxes/d.csv").write_bytes(encode_boxes(BOXES))
    data = tmp_path / "data"
    assert plantseg.prep(tmp_path / "in", out=data, no_weeds=True).counts.ok == 4
    assert np.array_equal(pixels(data / "train/semantics/a.png"), np.where(disc, 1, NOT_CROP))
    assert (data / "train/plant_boxes/d.csv").read_bytes() == encode_boxes(BOXES)
    assert not (data / "train/semantics/d.png").exists()
    settings = compact | {"batch_size": 1, "augment.patch": 64}
    plantseg.train(data=data, out=tmp_path / "run", settings=settings)
    assert np.isfinite(float(rows(tmp_path / "run/history.csv")[0]["train_loss"]))


@pytest.mark.parametrize(
    ("truth", "error"),
    [
        (strip("11011000000000000000", "11022000000000000000"), 50),
        (strip("11011000000000000???", "11022000000000000000"), 0),
        (strip("11011000000000000111", "11022000000000000000"), 0),
        (strip("11011---------------"), 200),
        (strip("11011------------111"), 50),
        (PanopticResult(boxes=BOXES, image_size=(1, 20)), 200),
        (strip("11011000000000000111"), None),
    ],
)
def test_count_error_comes_from_any_label_that_can_be_counted(truth, error):
    predicted = strip("11011022000000000111", "11022033000000000444")
    assert scores(predicted, truth)["count_error"] == error


def test_errors_of_count_in_two_images_do_not_cancel():
    one, three = strip("10000", "10000"), strip("10101", "10203")
    assert score([compare(one, three), compare(three, one)])["count_error"] == 100


@pytest.mark.parametrize("points", [None, 256])
def test_the_set_loss_does_not_take_unknown_pixels_for_soil(points):
    torch.manual_seed(0)
    model = PanopticModel(PanopticSettings.resolve({"arch": "compact", "loss.points": points}))
    image, plants = np.full((64, 64, 3), 99, np.uint8), np.zeros((64, 64), np.uint8)
    plants[4:12, 4:12] = 1

    def terms(ground):
        labels = PanopticResult(np.where(plants, 1, ground).astype(np.uint8), plants)
        example = make_example(image, labels, background=False)
        torch.manual_seed(0)
        return model.eval().loss([example], model.target_counts(example), 0)

    on_soil, on_unknown = terms(0), terms(UNKNOWN)
    for name in ("plant_class", "plant_cross_entropy", "plant_centre"):
        assert on_unknown[name] < on_soil[name]
