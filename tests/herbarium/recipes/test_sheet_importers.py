"""The labels that the sheet models' importers make, and what they leave out."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import pixels, rows

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.herbarium.nn.leaves.targets import leaf_targets
from plantseg.herbarium.organs.masks import UNKNOWN, LeafTargets
from plantseg.io.documents import read_yaml
from recipes.data.sheets import leafmachine, paris, polygons, reviewed, single_leaves, verdicts
from recipes.data.sheets.paris import Organ
from recipes.data.sheets.shapes import without_stalk
from recipes.data.sheets.splits import sampled, split_of


def sheet(*parts):
    image = np.full((400, 300, 3), (225, 210, 170), np.uint8)
    for part in parts:
        image[part] = 70, 60, 30
    return image


def marked(*parts):
    return sheet(*parts)[..., 0] == 70


def organ(kind, part):
    rows, columns = part
    return Organ(kind, (columns.start, rows.start, columns.stop, rows.stop))


def splits(built, name):
    return {row["group"]: row["split"] for row in rows(built / "data" / name / "images.csv")}


def test_what_is_for_measuring_or_is_not_commercial_is_left_out(built):
    assert splits(built, "leafmachine-crops") == {"HR_Inga": "train"}
    assert splits(built, "oak-landmarks") == {"IA-MG243": "train", "IL-SF002": "val"}
    assert splits(built, "piperaceae") == {"ALCB": "train", "FLOR": "val", "NY": "test"}
    assert splits(built, "leaves-kew")["quercus_robur"] == "test"
    assert not [name for name in read_yaml(reviewed.REVIEW) if "leafmachine" in name]


def test_the_lists_of_what_is_measured_are_complete(real_data):
    folder = real_data / "data/herbarium"
    measured = [path.stem for path in (folder / "measured/images").iterdir()]
    stems = [Path(name).stem for name in read_yaml(reviewed.REVIEW)]
    assert not [stem for stem in stems if stem.endswith(tuple(measured))]
    assert {stem for stem in measured if stem.startswith("HR_")} == set(leafmachine.MEASURED)


def test_a_species_or_sheet_has_one_split_in_every_dataset(built):
    assert splits(built, "leaves-small") == splits(built, "leaves-pressed")
    taught = {name: own for name, own in splits(built, "paris-masks").items() if own != "test"}
    assert taught == splits(built, "paris-leaves")


def test_a_fifth_is_held_out_and_a_sample_has_every_split():
    every = {str(number): split_of(str(number)) for number in range(2000)}
    assert list(every.values()).count("test") == pytest.approx(400, abs=50)
    assert sorted(split for _, split in sampled(every, 1)) == ["test", "train", "val"]
    assert dict(sampled(every, None)) == every


@pytest.mark.parametrize("name", ["oak-landmarks", "leaves-pressed", "paris-leaves"])
def test_a_stalk_is_plant_but_not_leaf(built, name):
    folder, shift = built / "data" / name / "train", 0
    if name in single_leaves.SETS:
        shift = single_leaves.MARGIN
    mask, ids = (pixels(next((folder / layer).iterdir())) for layer in ("masks", "leaf_instances"))
    blade, stalk = (75 + shift, 50 + shift), (160 + shift, 50 + shift)
    assert mask[blade] == mask[stalk] == 255
    assert ids[blade] == 1
    assert ids[stalk] == 0


def test_a_long_tip_and_a_rachis_are_no_stalks():
    pointed, compound = np.zeros((2, 400, 300), np.uint8)
    cv2.ellipse(pointed, (150, 250), (60, 100), 0, 0, 360, [1], -1)
    cv2.fillPoly(pointed, [np.array([(142, 155), (150, 60), (158, 155)])], [1])
    assert np.array_equal(without_stalk(pointed > 0), pointed > 0)

    compound[50:390, 148:152] = 1
    for centre in [(150, 50), (100, 150), (200, 150), (100, 260), (200, 260)]:
        cv2.ellipse(compound, centre, (50, 25), 0, 0, 360, [1], -1)
    blade = without_stalk(compound > 0, is_compound=True)
    assert blade[200, 150]
    assert not blade[350, 150]


def test_a_review_says_only_what_is_not_plant():
    plant, ruler, packet = np.s_[100:200, 100:200], np.s_[0:20, 50:250], np.s_[320:380, 200:280]
    entry = {"within": [0, 10, 100, 100], "not": [[60, 75, 100, 100]]}
    labels = reviewed.labels(sheet(plant, ruler, packet), entry)
    assert not labels.plant.any()
    assert labels.unknown[plant].all()
    assert not labels.unknown[~marked(np.s_[95:205, 95:205])].any()


def test_what_is_unboxed_is_unknown_unless_it_is_paper():
    boxed, unboxed, chart = np.s_[50:120, 50:100], np.s_[300:350, 50:100], np.s_[50:250, 140:200]
    labels = paris.plant_labels(
        sheet(boxed, unboxed, chart), [organ("leaf", np.s_[40:130, 40:150])]
    )
    assert np.array_equal(labels.plant > 0, marked(boxed))
    assert labels.unknown[unboxed].all()
    assert labels.unknown[chart].all()
    assert not labels.unknown[200:280, 30:120].any()


def test_only_a_sure_outline_of_one_boxed_leaf_is_a_leaf():
    leaf, doubted, fruit = (np.s_[40:100, left : left + 50] for left in (40, 120, 200))
    pair, stem = (np.s_[150:250, 40:70], np.s_[220:250, 40:140]), np.s_[150:350, 200:204]
    organs = [organ("leaf", leaf), organ("leaf", doubted), organ("fruit", fruit)]
    organs += [organ("leaf", np.s_[150:250, 40:140]), organ("stem", stem)]
    outlines = np.array([marked(leaf), marked(doubted), marked(fruit), marked(*pair), marked(stem)])
    image = sheet(leaf, doubted, fruit, *pair, stem)
    labels = paris.leaf_labels(image, organs, outlines, np.array([0.9, 0.5, 0.9, 0.9, 0.9]))
    assert np.array_equal(labels.leaves.ids > 0, marked(leaf))
    assert np.array_equal(labels.plant > 0, marked(leaf, fruit, stem))
    assert labels.leaves.unknown[marked(doubted, *pair)].all()
    assert not labels.leaves.unknown[marked(fruit, stem)].any()


def taught_by(monkeypatch, is_simple=True, **review):
    """The targets at four blades that lie apart, at x = 10, 30, 50 and 70, and at a stem."""
    ids = np.zeros((20, 80), np.uint16)
    for leaf in range(4):
        ids[5:15, 20 * leaf + 5 : 20 * leaf + 15] = leaf + 1
    monkeypatch.setattr(verdicts, "_review", lambda: {"a": review})
    plant = ids > 0
    plant[10, 15:25] = True
    labels = verdicts.with_verdicts("a", SheetMask.of(plant, leaves=Leaves(ids)), is_simple)
    return LeafTargets(*leaf_targets(labels)[:, 10, [10, 30, 50, 70, 20]].tolist())


def test_only_a_reviewed_blade_teaches_whether_it_is_whole(monkeypatch):
    taught = taught_by(monkeypatch, whole=[[10, 10]], part=[[30, 10]], wrong=[[50, 10]])
    assert taught.leaves == [1, 2, UNKNOWN, 3, 0]
    assert [taught.whole[blade] for blade in (0, 1, 3)] == [1, 0, UNKNOWN]


def test_a_sheet_of_mostly_wrong_outlines_keeps_only_the_reviewed_ones(monkeypatch):
    taught = taught_by(monkeypatch, whole=[[10, 10]], wrong=[[30, 10], [50, 10]])
    assert taught.leaves == [1, UNKNOWN, UNKNOWN, UNKNOWN, 0]


def test_reviewed_leaflets_are_one_leaf_with_their_stalk_and_the_rest_are_unknown(monkeypatch):
    taught = taught_by(monkeypatch, is_simple=False, whole=[[10, 10, 30, 10]])
    assert taught.leaves == [1, 1, UNKNOWN, UNKNOWN, 1]


def test_an_outline_of_a_petal_is_taught_as_no_leaf(monkeypatch):
    taught = taught_by(monkeypatch, other=[[10, 10]])
    assert (taught.leaves, taught.plant) == ([0, 1, 2, 3, 0], [1] * 5)


def test_where_leaves_were_missed_the_rest_of_the_plant_is_unknown(monkeypatch):
    assert taught_by(monkeypatch, missed=True).leaves == [1, 2, 3, 4, UNKNOWN]


def test_a_polygon_loses_its_paper_and_the_leaves_above_it_and_keeps_its_tape(monkeypatch):
    image, heap = sheet(np.s_[100:200, 50:250]), marked(np.s_[100:200, 50:250])
    image[90:210, 80:88] = 255
    upper, lower = ([x, 90, x + 100, 90, x + 100, 210, x, 210] for x in (40, 100))
    monkeypatch.setattr(polygons, "_polygons", lambda: {"a": [["whole", *upper], ["part", *lower]]})
    none = Leaves(np.zeros(heap.shape, np.uint16), np.zeros(heap.shape, np.uint8))
    leaves = polygons.with_polygons("a", image, SheetMask.of(heap, heap, none)).leaves
    assert leaves.ids[150, [45, 60, 84, 140, 170, 220]].tolist() == [0, 1, 1, 1, 2, 0]
    assert leaves.visibility[150, [60, 170]].tolist() == [255, 192]
    assert np.flatnonzero(leaves.unknown[150]).tolist() == [*range(201, 250)]


def test_the_review_of_blades_has_only_known_verdicts():
    given = {verdict for sheet in read_yaml(verdicts.REVIEW).values() for verdict in sheet}
    assert given == {*verdicts.VISIBILITY, "wrong", "other", "missed"}
