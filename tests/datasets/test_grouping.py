"""Near copies share a split, and count as one image in a test."""

from pathlib import Path

import numpy as np
from helpers import rows, save

from plantseg.datasets.grouping import read_groups
from plantseg.task.labels import Sample
from plantseg.tasks import get_task

PREP = ("prep", "source", "--task", "herbarium", "--out", "data", "--no-invert-masks")


def views(scene, count):
    """From a camera that drifts, under a light that changes."""
    rng = np.random.default_rng(scene)
    whole = get_task("phenobench").synthesize(rng, 160)[0]
    for step in range(count):
        view = whole[3 * step :, 5 * step :][:128, :128] * rng.uniform(0.7, 1)
        yield (view + rng.normal(0, 2, view.shape)).clip(0, 255).astype(np.uint8)


def write(name, picture):
    save(f"source/masks/{name}.png", (picture[..., 1] > picture[..., 0]) * np.uint8(255))
    return save(f"source/images/{name}.jpg", picture)


def places(key):
    return {(key(row["image"]), row["split"], row["group"]) for row in rows("data/images.csv")}


def test_views_of_one_scene_stay_together_whatever_they_are_called(cli):
    for scene in range(10):
        for step, view in enumerate(views(scene, 3)):
            write(f"{step}{scene}", view)
    assert cli(*PREP).code == 0
    found = places(lambda name: name[1])
    assert len(found) == len({group for _, _, group in found}) == 10
    assert {split for _, split, _ in found} == {"train", "val", "test"}


def test_frames_that_name_their_video_stay_together_though_they_differ(cli):
    for scene in range(12):
        write(f"GX{scene % 4}_frame{scene}", next(views(scene, 1)))
    cli(*PREP)
    assert len(places(lambda name: name[:3])) == 4


def test_a_single_video_is_divided_by_what_its_frames_show(cli):
    for scene in range(5):
        for step, view in enumerate(views(scene, 2)):
            write(f"frame_{scene}{step}", view)
    assert "cannot all share a split" in cli(*PREP).err
    assert sorted(x[1] for x in places(lambda name: name[6])) == ["test", *["train"] * 3, "val"]


def test_a_folder_with_no_table_has_its_groups_found_for_an_interval(cli):
    pictures = [*views(0, 3), *views(1, 1)]
    samples = [Sample(str(n), write(n, picture), {}) for n, picture in enumerate(pictures)]
    assert read_groups(samples) == ["0", "0", "0", "3"]
    listed = [Sample(name, Path(), {}, facts={"group": x}) for name, x in ("a1", "b1", ("c", ""))]
    assert read_groups(listed) == ["1", "1", "c"]
