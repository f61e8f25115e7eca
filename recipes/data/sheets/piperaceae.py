"""Grey Piperaceae sheets with their authors' masks (Kajihara et al. 2022), split by herbarium."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import SIMPLE
from plantseg.io.images.labels import read_mask
from plantseg.io.images.read import read_image
from recipes.data.sheets.splits import sampled
from recipes.data.writing import Example

HELD_OUT = {
    **dict.fromkeys(["FLOR", "HUEFS", "IAN"], "val"),
    **dict.fromkeys(["CEN", "FURB", "INPA", "NY"], "test"),
}
SIZE = (528, 768)  # width and height; the source squashed each sheet to a square


def examples(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    folder = root / "herbarium/piperaceae"
    herbaria = pd.read_csv(folder / "metadata.csv", index_col="image")["herbarium"].to_dict()
    masks = {path.stem: path for path in (folder / "masks").iterdir()}
    splits = {name: HELD_OUT.get(herbarium, "train") for name, herbarium in herbaria.items()}
    for name, split in sampled(splits, limit):
        stem, image = Path(name).stem, read_image(folder / "images" / name).pixels
        pixels = cv2.resize(image, SIZE, interpolation=cv2.INTER_CUBIC)
        plant = cv2.resize(read_mask(masks[stem]) * np.uint8(255), SIZE) > 127
        facts = {"group": herbaria[name], "foliage": SIMPLE}
        yield Example(stem, split, pixels, SheetMask.of(plant), facts)
