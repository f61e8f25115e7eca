"""Flowers and fruit: their label file, their targets and decoding, and their tools and labels."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from drawn_leaves import scan
from helpers import pixels, save

from plantseg.herbarium.flowers import FLOWER, FRUIT, Box, Organs
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.nn.leaves.organs import OrganOutputs, organ_loss, organ_targets
from plantseg.herbarium.organs.box_editing import ORGAN_VIEW
from plantseg.herbarium.organs.boxes import decode_organs
from plantseg.herbarium.organs.phenology import PHENOLOGY
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.imaging.warp import Warp

SIZE = 128, 160
CLUSTER, BUD = Box(FLOWER, 10, 20, 90, 100), Box(FLOWER, 130, 5, 135, 11)
BERRY = Box(FRUIT, 40, 50, 60, 66)  # inside the cluster's box
ORGANS = Organs.of([BERRY, CLUSTER, BUD], SIZE)


def perfect_maps(organs=ORGANS):
    targets = organ_targets(organs, SIZE)
    return {"organs": targets[:2], "sides": targets[2:6]}


def test_a_label_map_keeps_boxes_that_lie_in_one_another():
    assert Organs(ORGANS.ids).boxes() == {1: CLUSTER, 2: BERRY, 3: BUD}


def test_a_square_box_keeps_its_size_in_a_turn():
    warp = Warp(cv2.getRotationMatrix2D((50, 60), 45, 0.5), SIZE, SIZE)
    assert Organs.of([CLUSTER], SIZE).warped(warp).boxes() == {1: Box(FLOWER, 30, 40, 70, 80)}


def test_the_targets_decode_to_the_boxes_at_the_sheets_size():
    boxes = [CLUSTER, BUD, Box(FRUIT, 14, 24, 34, 40), Box(FRUIT, 100, 80, 130, 120)]
    found = decode_organs(perfect_maps(Organs.of(boxes, SIZE)), SIZE, np.ones((256, 320), np.uint8))
    doubled = {(box.kind, *(2 * side for side in box[1:5])) for box in boxes}
    assert {box[:5] for box in found.boxes().values()} == doubled
    assert min(found.probabilities.values()) > 0.7


def test_a_box_off_the_plant_is_left_out():
    found = decode_organs(perfect_maps(), SIZE, (ORGANS.ids == 3).view(np.uint8))
    assert [box[:5] for box in found.boxes().values()] == [BUD[:5]]
    assert found.probabilities[FRUIT] < 0.2


def test_the_loss_is_least_for_the_right_maps_and_nothing_where_they_are_unknown():
    maps = {name: torch.tensor(values)[None] for name, values in perfect_maps().items()}
    right = OrganOutputs(maps["organs"].logit(1e-4), maps["sides"].where(maps["sides"] != 0, 1e-4))
    wrong = OrganOutputs(right.organs.flip(1), 2 * right.sides)
    known, unknown = (torch.tensor(organ_targets(own, SIZE))[None] for own in (ORGANS, None))
    assert max(organ_loss(right, known).values()) < 0.01
    assert min(organ_loss(wrong, known).values()) > 0.3
    assert sum(organ_loss(wrong, unknown).values()) == 0


@pytest.mark.parametrize(
    ("probabilities", "states"),
    [({FLOWER: 0.5, FRUIT: 0.1}, (None, False)), ({FLOWER: 0.3, FRUIT: 0.8}, (False, True))],
)
def test_a_state_is_empty_when_unsure(probabilities, states):
    result = SheetMask(ORGANS.ids, organs=Organs(ORGANS.ids, probabilities=probabilities))
    (row,) = PHENOLOGY.measure(None, result)["images"]
    assert (row["flowering"], row["fruiting"]) == states


def edited(tool, *points):
    layers = {"organ_boxes": ORGANS.ids.copy()}
    next(t for t in ORGAN_VIEW.tools if t.name == tool).apply(layers, Gesture(np.int32(points)))
    return set(Organs(layers["organ_boxes"]).boxes().values())


def test_the_tools_change_one_box_and_leave_the_others():
    around = Box(FRUIT, 120, 0, 160, 31)
    assert edited("add-fruit", (120, -9), (200, 0), (140, 30), (120, 30)) == {
        *ORGANS.boxes().values(),
        around,
    }
    assert edited("delete", (50, 60)) == {CLUSTER, BUD}
    assert edited("switch", (50, 60)) == {CLUSTER, BUD, BERRY._replace(kind=FLOWER)}
    assert edited("clear", (35, 45), (65, 45), (65, 70), (35, 70)) == {CLUSTER, BUD}
    with pytest.raises(EditError):
        edited("delete", (110, 110))


def prep(cli, *shapes):
    save("source/a.png", scan())
    record = {"imagePath": "a.png", "imageHeight": 512, "imageWidth": 384, "shapes": shapes}
    Path("source/a.json").write_text(json.dumps(record))
    return cli("prep", "source", "--task", "herbarium", "--out", "data", "--split", "100/0/0")


def test_boxes_alone_make_a_dataset_whose_plant_is_unknown(cli):
    box = {"label": "Fruit", "shape_type": "rectangle", "points": [[40, 50], [59, 65]]}
    assert prep(cli, box).code == 0
    assert Organs(pixels("data/train/organ_boxes/a.png")).boxes() == {2: BERRY}
    assert pixels("data/train/unknown_masks/a.png").all()


def test_a_flower_that_has_only_a_point_is_refused(cli):
    ran = prep(cli, {"label": "flower", "shape_type": "point", "points": [[40, 50]]})
    assert ran.code != 0
    assert "draw a box" in ran.err
