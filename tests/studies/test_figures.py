"""Which images a study shows, how it draws them, and which variant wins each group."""

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.studies.examples import choose_examples
from plantseg.studies.panels import busiest_square, instance_panels, pixel_outcomes
from plantseg.studies.statistics import groups_won
from plantseg.task.evaluate import Metric
from plantseg.tasks import get_task


def test_examples_are_a_seeded_sample_with_one_image_of_a_group():
    groups = {name: name[0] for name in ("a1", "a2", "a3", "b", "c", "d", "e")}
    drawn = [choose_examples(groups, seed) for seed in range(20)]
    assert all(len({name[0] for name in names}) == len(names) == 4 for names in drawn)
    assert {name for names in drawn for name in names} == set(groups)
    assert choose_examples(dict(reversed(groups.items())), 0) == drawn[0]
    assert choose_examples({"a1": "a"}, 0) == ["a1"]


def test_a_tie_or_a_missing_score_wins_no_group():
    scores = {"w": (2, 1), "x": (2, 1), "y": (1, 1), "z": (None, 1), "v": (0, 1)}
    rows = [
        {"group": group, "variant": variant, "m": value}
        for group, values in scores.items()
        for variant, value in zip("ab", values, strict=True)
    ]
    assert groups_won(rows, "m", Metric()) == {"a": 2, "b": 1}
    assert groups_won(rows, "m", Metric(higher_is_better=False)) == {"a": 1, "b": 2}


def test_errors_have_the_papers_colours():
    predicted, true = np.array([[[1, 0, 0, 1, 1]], [[1, 0, 1, 0, 0]]], np.uint8) * 255
    labels = SheetMask(true, unknown=np.arange(5)[None] == 4)
    drawn = pixel_outcomes(get_task("herbarium"), SheetMask(predicted), labels, np.zeros((1, 5, 3)))
    assert drawn[0].tolist() == [[255] * 3, [0] * 3, [255, 0, 0], [0, 255, 0], [128] * 3]


def test_a_field_shows_plants_leaves_and_its_busiest_part():
    task = get_task("phenobench")
    image, labels = task.synthesize(np.random.default_rng(0), 128)
    foreground = np.zeros(labels.size, bool)
    foreground[50:92, 10:52] = True
    box = busiest_square(foreground, image)
    assert box == (10, 50, 42)
    plants, leaves, zoomed = instance_panels(task, labels, image, box)
    assert (plants.title, leaves.title, zoomed.picture.shape) == ("Plants", "Leaves", (42, 42, 3))
    assert (plants.picture != image).any(-1)[labels.plant_pixels].all()
