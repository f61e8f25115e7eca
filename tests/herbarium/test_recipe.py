"""The bundled model's recipe makes a dataset that opens, from stand-ins for its sources."""

import shutil

from helpers import contents

from plantseg.datasets.dataset import open_dataset
from plantseg.tasks import get_task
from recipes.herbarium.add_tables import add_tables
from recipes.herbarium.build_dataset import build


def test_the_recipe_builds_a_dataset(sheets, tmp_path):
    for source in ("piperaceae", "leafmachine-crops"):
        shutil.copytree(sheets / "train", tmp_path / source)
    names = sorted(contents(sheets / "train/images"))
    rows = [f"{name},{place}\n" for name, place in zip(names, ("IAN", "NY", "K"), strict=False)]
    (tmp_path / "piperaceae/metadata.csv").write_text("".join(["image,herbarium\n", *rows]))
    build(tmp_path, tmp_path / "data", None, share=0.001)
    add_tables(tmp_path / "data", 1)
    dataset = open_dataset(tmp_path / "data", get_task("herbarium"))
    assert [len(dataset.split(name)) for name in ("train", "val", "test")] == [5, 1, 1]
    assert all(sample.labels for sample in dataset.samples)
