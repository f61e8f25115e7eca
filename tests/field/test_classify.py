import numpy as np
import pytest

from plantseg.field.measure.quality import Doubt
from plantseg.field.predict import context
from plantseg.field.predict.classify import BIAS, OWN, Classification
from plantseg.field.predict.examples import Head
from plantseg.field.predict.zooming import choose_zoom
from plantseg.field.result import AREA, CROP_LOGIT, PLACE, PanopticResult

SOWN, OTHER = (1, 0), (0, 1)  # embeddings


def crop_probabilities(features):
    return Classification.of(features).probabilities


def plant(x, y, looks=2.0, area=900, colour=(80, 130, 50), embedding=SOWN):
    return [area, x, y, looks, *colour, *embedding]


def field(*others, looks=2.0):
    """Three rows of crops, and then `others`."""
    rows = [plant(x, y, looks) for y in (0, 200, 400) for x in range(0, 600, 60)]
    return np.array([*rows, *others], float)


def scattered(seed, count=40, **traits):
    rng = np.random.default_rng(seed)
    return np.array([plant(*rng.uniform(0, 900, 2), **traits) for _ in range(count)])


def test_a_doubtful_plant_is_a_crop_in_the_row_and_a_weed_between_rows():
    found = crop_probabilities(field(plant(600, 200, -0.5), plant(330, 300, 0.3)))
    assert (found[:-1] > 0.5).all()
    assert found[-1] < 0.5


@pytest.mark.parametrize(
    "odd", [{"area": 15_000}, {"colour": (140, 110, 90)}, {"embedding": OTHER}]
)
def test_a_plant_unlike_the_crop_is_less_likely_to_be_one(odd):
    usual, unusual = (
        Classification.of(field(plant(600, 200, 0, **traits))).logits[-1] for traits in ({}, odd)
    )
    assert unusual < usual - 1
    assert usual > 0


def test_rows_are_the_crop_even_if_they_look_like_weeds():
    weeds = [plant(x, 100, -6, area=300, embedding=OTHER) for x in (40, 310, 350)]
    found = crop_probabilities(field(*weeds, looks=-6))
    assert (found[:30] > 0.9).all()
    assert (found[30:] < 0.5).all()


def test_rows_are_the_crop_where_just_over_half_of_them_look_like_weeds():
    features = field(looks=-4)
    features[1:28:2, AREA], features[1:28:2, CROP_LOGIT] = 1500, 1
    assert (crop_probabilities(features) > 0.5).all()


@pytest.mark.parametrize("seed", range(3))
def test_specks_do_not_hide_rows_that_look_like_weeds(seed):
    specks = scattered(seed, 400, looks=-3, area=20, embedding=OTHER)
    found = Classification.of(field(*specks, looks=-3))
    counted = (found.probabilities > 0.5) & ~found.scraps
    assert np.flatnonzero(counted).tolist() == list(range(30))


def test_small_weeds_that_line_up_beside_a_few_large_crops_stay_weeds():
    features = field(looks=-3)
    features[:, AREA] = 300
    features[::10, AREA], features[::10, CROP_LOGIT] = 9000, 1
    assert (crop_probabilities(features) > 0.5).sum() == 3


@pytest.mark.parametrize("seed", range(5))
def test_scattered_weeds_stay_weeds(seed):
    assert (crop_probabilities(scattered(seed, looks=-3)) < 0.5).all()


def test_in_a_close_up_a_plant_in_line_with_a_few_crops_is_the_likelier():
    crops = [plant(100, y, 4) for y in (0, 150, 300)]
    features = np.array([*crops, plant(100, 450, -0.7), plant(300, 200, -0.7)], float)
    in_line, beside = crop_probabilities(features)[-2:]
    assert beside < 0.5 < in_line


def test_a_lone_plant_goes_by_its_looks():
    for looks in (-3, 3):
        found = Classification.of(np.array([plant(5, 5, looks)], float))
        assert found.logits == pytest.approx([OWN * looks + BIAS])


def test_a_model_without_an_embedding_still_goes_by_the_rows():
    assert (crop_probabilities(field(looks=-3)[:, :7]) > 0.9).all()


def test_the_answer_follows_a_shift_a_quarter_turn_and_any_order(monkeypatch):
    rng = np.random.default_rng(0)
    features = field(*(plant(*rng.uniform(0, 500, 2), rng.normal(-2)) for _ in range(20)))
    features[:, PLACE] += rng.normal(0, 3, (50, 2))
    expected, order = crop_probabilities(features), rng.permutation(50)
    features[:, PLACE] = features[:, PLACE] @ [[0, 1], [-1, 0]] + 100_000
    monkeypatch.setattr(context, "CHUNK", 7)
    assert crop_probabilities(features[order]) == pytest.approx(expected[order], abs=1e-4)


def test_examples_overturn_a_wrong_default_and_leave_a_right_one():
    for sign in (1, -1):
        crops, weeds = scattered(0, looks=3 * sign), scattered(1, looks=-3 * sign, embedding=OTHER)
        marked = np.vstack([crops[:10], weeds[:10]])
        head = Head.fit(marked, marked[:, CROP_LOGIT], ["crop"] * 10 + ["weed"] * 10)
        assert (head.logits(crops, crops[:, CROP_LOGIT]) > 0).all()
        assert (head.logits(weeds, weeds[:, CROP_LOGIT]) < 0).all()


def test_marks_of_crops_alone_move_only_the_plants_that_are_like_them():
    crops, weeds = scattered(0, looks=-2), scattered(1, looks=-4, embedding=(-0.6, 0.8))
    head = Head.fit(crops[:10], crops[:10, CROP_LOGIT], ["crop"] * 10)
    assert (head.logits(crops, crops[:, CROP_LOGIT]) > 0).all()
    assert (head.logits(weeds, weeds[:, CROP_LOGIT]) < 0).all()


def test_unused_ids_are_left_out():
    assert crop_probabilities(np.zeros((2, 7))).tolist() == [0, 0]


def test_a_plant_takes_one_class_and_a_weed_loses_its_leaves():
    maps = np.array([[[1, 2, 1, 1, 1]], [[1, 1, 2, 2, 0]], [[1, 2, 3, 3, 4]]])
    found = Classification.of(np.array([plant(0, 0, 3), plant(90, 0, -3)], float))
    result = found.apply(PanopticResult(*maps))
    assert result.semantics.tolist() == [[1, 1, 2, 2, 1]]
    assert result.leaves.tolist() == [[1, 2, 0, 0, 4]]


def test_a_scrap_of_crop_is_cover_but_no_plant():
    found = Classification.of(field(plant(330, 200, area=20), plant(90, 200, area=200)))
    result = found.apply(PanopticResult(*np.array([[[1, 1]], [[31, 32]], [[1, 2]]])))
    assert [layer.tolist() for layer in result.layers.values()] == [[[1, 1]], [[0, 32]], [[0, 2]]]


def test_a_fragment_goes_by_its_looks_or_the_examples_and_is_never_a_plant():
    features = field(plant(330, 200, -2, area=0, embedding=OTHER), plant(90, 0, 1, area=0))
    labels = PanopticResult(*np.array([[[2, 1]], [[31, 32]], [[1, 2]]]))
    result = Classification.of(features).apply(labels)
    assert [layer.tolist() for layer in result.layers.values()] == [[[2, 1]], [[0, 0]], [[0, 2]]]

    marked = features[[30] * 5]
    head = Head.fit(marked, marked[:, CROP_LOGIT], ["crop"] * 5)
    result = Classification.of(features, head).apply(labels)
    assert [layer.tolist() for layer in result.layers.values()] == [[[1, 1]], [[0, 0]], [[1, 2]]]


def test_without_weeds_a_small_weed_is_a_crop_and_no_scrap():
    found = Classification.of(field(plant(330, 300, -5, area=20)), no_weeds=True)
    assert found.probabilities[-1] == 1
    assert not found.scraps.any()


def doubt(areas=(5000,) * 4, probability=0.95, score=0.9, leaf_area=600, leaf_score=0.9):
    count = len(areas)
    plants = np.array(areas), np.full(count, score), np.full(count, probability)
    return Doubt(*plants, np.full(8, leaf_area), np.full(8, leaf_score))


@pytest.mark.parametrize(
    ("judged", "covers", "flags"),
    [
        (doubt(), (0.2, 0.3), []),
        (doubt(), (0.7, 0.7), ["closed_canopy"]),
        (doubt(), (0.4, 0.4), []),
        (doubt(score=0.6), (0.4, 0.4), ["closed_canopy"]),
        (doubt(areas=[5000]), (0.7, 0.7), []),
        (doubt(probability=0.1), (0, 0.95), ["closed_canopy"]),
        (doubt(probability=0.55), (0.2, 0.3), ["doubtful_classes"]),
        (doubt(probability=0.1), (0, 0.3), ["doubtful_classes"]),
        (doubt(probability=0.1), (0, 0.05), []),
        (doubt(leaf_area=20), (0.2, 0.3), ["small_leaves"]),
    ],
)
def test_flags(judged, covers, flags):
    assert judged.flags(*covers, pixels=10_000) == flags


def test_a_crop_that_is_not_parted_into_plants_has_cover_and_no_count():
    for judged in (doubt(areas=[]), doubt(areas=[500])):
        assert judged.flags(0.2, 0.2, pixels=100_000) == ["closed_canopy"]


def test_confidence_falls_with_doubt_about_classes_or_leaves_and_for_small_plants():
    sure = doubt().confidence()
    for worse in (doubt(probability=0.6), doubt(leaf_score=0.5), doubt(areas=[200] * 4)):
        assert worse.confidence() < sure <= 1


@pytest.mark.parametrize(
    ("crops", "weeds", "side", "zoom"),
    [
        ([], [], 1000, 1),
        ([], [100] * 9, 1000, 2),
        ([100] * 30 + [10_000], [100] * 500, 1000, 1),
        ([2500], [], 1000, 1),
        ([2500], [], 500, 1.5),
        ([100], [], 4000, 1),
        ([300_000], [], 4000, 0.5),
    ],
)
def test_the_zoom_follows_the_crops_that_hold_most_foliage(crops, weeds, side, zoom):
    areas = np.array(crops + weeds)
    assert choose_zoom(areas, np.arange(len(areas)) < len(crops), (side, side)) == zoom


def test_marks_on_mistakes_alone_do_not_turn_the_other_plants_round():
    crops, weeds = scattered(0, 20, looks=4), scattered(1, 20, looks=-4, embedding=OTHER)
    mistakes = np.array([plant(0, 0, -4)] * 3 + [plant(0, 0, 4, embedding=OTHER)] * 3, float)
    mistakes[:, -2:] = 0.7  # their looks are no guide
    features = np.vstack([mistakes, crops, weeds])
    default = features[:, CROP_LOGIT]
    head = Head.fit(features, default, ["crop"] * 3 + ["weed"] * 3)
    assert np.array_equal(head.logits(features, default)[6:] > 0, default[6:] > 0)


def test_answers_for_offered_plants_turn_the_plants_that_are_like_them():
    features = np.vstack([scattered(0, 60, looks=-2), scattered(1, 20, looks=-5, embedding=OTHER)])
    default = features[:, CROP_LOGIT]

    def crops(offered):
        head = Head.fit(features, default, ["crop"] * 8, np.full(8, offered))
        return np.flatnonzero(head.logits(features, default) > 0).tolist()

    assert (crops(offered=True), crops(offered=False)) == (list(range(60)), [])
