"""Small drawn stand-ins for the public sets, and the datasets that the recipe makes of them."""

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import save

from plantseg.herbarium.task import TASK
from recipes.data.sheets import DATASETS, paris, reviewed, single_leaves, verdicts
from recipes.data.sheets.splits import split_of
from recipes.data.writing import write_dataset


def named_for_each_split(prefix):
    return {split_of(f"{prefix}{n}"): f"{prefix}{n}" for n in range(60)}.values()


def leaf():
    """A picture of a leaf and its mask. The blade ends at y = 130, and the stalk at y = 180."""
    mask = np.zeros((200, 140), np.uint8)
    cv2.ellipse(mask, (50, 75), (30, 55), 0, 0, 360, [255], -1)
    mask[130:180, 48:52] = 255
    return np.where(mask[..., None], np.uint8([70, 90, 40]), np.uint8(235)), mask


def table(path, columns, rows):
    pd.DataFrame(rows, columns=columns.split()).to_csv(path, index=False)


class ThresholdTeacher:
    def masks(self, pixels, boxes):
        return np.array([pixels[..., 2] < 128] * len(boxes)), np.ones(len(boxes))


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    root, (image, mask) = tmp_path_factory.mktemp("sources"), leaf()
    sheets = root / "herbarium"

    def write(folder, stems, masks=None):
        for stem in stems:
            save(folder / f"images/{stem}.png", image)
            if masks:
                save(folder / f"{masks}/{stem}.png", mask)

    herbaria = ["ALCB", "FLOR", "NY"]
    write(sheets / "piperaceae", herbaria, "masks")
    table(
        sheets / "piperaceae/metadata.csv", "image herbarium", [(f"{h}.png", h) for h in herbaria]
    )

    crops = ["HR_Inga_1", "LR_Acer_1", "HR_Asteraceae_Ageratina_wrightii_1"]
    write(sheets / "leafmachine-crops", crops, "masks")

    write(sheets / "kew", ["a"])
    (root / "review.yaml").write_text("kew/images/a.png: {foliage: narrow}")

    fruiting = cv2.circle(image.copy(), (110, 160), 14, (120, 50, 30), -1)
    for stem in (stems := named_for_each_split("P")):
        save(sheets / f"paris-organs/images/{stem}.png", fruiting)
    boxes = [("leaf", 19, 19, 82, 131), ("stem", 45, 131, 55, 181), ("fruit", 95, 145, 126, 176)]
    rows = [(f"{stem}.png", *box) for stem in stems for box in boxes]
    table(sheets / "paris-organs/boxes.csv", "image class x0 y0 x1 y1", rows)

    write(sheets / "oak-landmarks", stems := ["IA-MG243-E-A", "IL-SF002-N-B", "MN-MG790E-B"])
    points = [("tip", 50, 20), ("base", 50, 131), ("petiole_end", 50, 179)]
    rows = [(f"{stem}.png", *point) for stem in stems for point in points]
    table(sheets / "oak-landmarks/points.csv", "image class x y", rows)

    for name in single_leaves.SETS:
        write(
            root / "leaves" / name,
            stems := [*named_for_each_split("S"), "quercus_robur"],
            "vegetation",
        )
        rows = [(f"{stem}.png", stem, "simple") for stem in stems]
        table(root / "leaves" / name / "species.csv", "image species form", rows)
    return root


@pytest.fixture(scope="session")
def built(sources, tmp_path_factory):
    """A folder whose `data/` holds every dataset."""
    folder = tmp_path_factory.mktemp("recipes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paris, "Teacher", ThresholdTeacher)
        patch.setattr(reviewed, "REVIEW", sources / "review.yaml")
        whole = {stem: {"whole": [[50, 75]]} for stem in named_for_each_split("P")}
        patch.setattr(verdicts, "_review", lambda: whole)
        for name, examples in DATASETS.items():
            write_dataset(folder / "data" / name, TASK, examples(sources, folder / "data", 2))
    return folder
