"""Colour close-ups of sheets with their authors' masks (Weaver et al. 2020), all for training."""

from collections.abc import Iterator
from pathlib import Path

from plantseg.herbarium.labels import SheetMask
from plantseg.io.images.labels import read_trimap
from plantseg.io.images.read import read_image
from recipes.data.sheets.splits import sampled
from recipes.data.writing import Example

NOT_COLORADO = "HR_*"  # the crops named LR_* are non-commercial
MEASURED = ("HR_Asteraceae_Ageratina_wrightii", "HR_Salicaceae_Populus_grandidentata")


def examples(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    folder = root / "herbarium/leafmachine-crops"
    images = {path.stem: path for path in (folder / "images").glob(NOT_COLORADO)}
    splits = {stem: "train" for stem in images if not stem.startswith(MEASURED)}
    for stem, split in sampled(splits, limit):
        labels = SheetMask.of(*read_trimap(folder / f"masks/{stem}.png"))
        facts = {"group": stem.rpartition("_")[0]}
        yield Example(stem, split, read_image(images[stem]).pixels, labels, facts)
