"""How well flowers and fruit are found on the Paris sheets, through `predict --organs`.

Usage: python benchmarks/organs.py DATA [--split val] [--model MODEL]

DATA is the folder that `python -m recipes.data` reads. A sheet is flowering if a person drew a box
round a flower on it. An empty answer counts as wrong.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import plantseg
from plantseg.herbarium.organs.phenology import PROBABILITIES, STATES
from recipes.data.sheets.splits import split_of


def as_coco(boxes: pd.DataFrame, images: list[str]) -> COCO:
    boxes = boxes.assign(width=boxes.x1 - boxes.x0, height=boxes.y1 - boxes.y0)
    annotations = [
        {
            "id": number,
            "image_id": images.index(box["image"]),
            "category_id": 1,
            "bbox": [box["x0"], box["y0"], box["width"], box["height"]],
            "area": box["width"] * box["height"],
            "score": box.get("score"),
            "iscrowd": 0,
        }
        for number, box in enumerate(boxes.to_dict("records"), 1)
    ]
    coco, numbers = COCO(), [{"id": number} for number in range(len(images))]
    coco.dataset = {"images": numbers, "categories": [{"id": 1}], "annotations": annotations}
    coco.createIndex()
    return coco


def ap50(found: pd.DataFrame, true: pd.DataFrame, images: list[str]) -> float:
    """COCO's average precision at an IoU of a half, for boxes of one class."""
    with contextlib.redirect_stdout(io.StringIO()):
        scoring = COCOeval(as_coco(true, images), as_coco(found, images), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return float(scoring.stats[1])


def main(root: Path, split: str, model: str | None) -> None:
    folder = root / "herbarium/paris-organs"
    true = pd.read_csv(folder / "boxes.csv")
    names = sorted(name for name in set(true.image) if split_of(Path(name).stem) == split)
    with tempfile.TemporaryDirectory() as out:
        paths = [folder / "images" / name for name in names]
        report = plantseg.predict(
            paths, out, task="herbarium", model=model, organs=True, ruler=False
        )
        images, found = report.table("images").set_index("image"), report.table("organs")
    for kind, state in STATES.items():
        own = true[(true["class"] == kind) & true.image.isin(names)]
        has, said = images.index.isin(own.image), images[state]
        chance = images[PROBABILITIES[kind]].to_numpy()
        ranks = chance[has, None] - chance[~has]
        print(
            f"{state}: right on {said.eq(has).sum()} of {len(names)} sheets, and empty on "
            f"{said.isna().sum()}; {has.sum()} are {state}. "
            f"Its probability is on the right side of a half on {np.sum((chance > 0.5) == has)}. "
            f"AUC {(ranks > 0).mean() + (ranks == 0).mean() / 2:.2f}. "
            f"AP50 of {len(own)} boxes {ap50(found[found['class'] == kind], own, names):.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DATA")
    parser.add_argument("--split", choices=["test", "val"], default="test")
    parser.add_argument("--model")
    main(**vars(parser.parse_args()))
