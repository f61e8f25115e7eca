"""How well flowers and fruit are found on sheets, through `predict --organs`.

Usage: python benchmarks/organs.py DATA [--split val|others] [--model MODEL]

DATA is the folder that `python -m recipes.data` reads. The splits `test` and `val` are Paris
sheets, with people's boxes. `others` is two collections that training leaves out, with
model-labelled boxes. A sheet is flowering if a flower is boxed on it. An empty answer is wrong.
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
from plantseg.io.documents import read_yaml
from plantseg.io.images.read import image_size
from recipes.data.sheets import reviewed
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


def paris(root: Path, split: str) -> tuple[dict[str, Path], pd.DataFrame]:
    """The sheets, by their names in images.csv, and their boxes."""
    folder = root / "herbarium/paris-organs"
    true = pd.read_csv(folder / "boxes.csv")
    names = sorted(name for name in set(true.image) if split_of(Path(name).stem) == split)
    return {name: folder / "images" / name for name in names}, true


def others(root: Path) -> tuple[dict[str, Path], pd.DataFrame]:
    boxes, paths, rows = read_yaml(reviewed.ORGANS), {}, []
    for herbarium in reviewed.HELD_OUT:
        for path in sorted((root / "herbarium/unlabelled" / herbarium).iterdir()):
            if (own := boxes.get(f"{herbarium}-{path.stem}")) is not None:
                paths[name := f"{herbarium}/{path.name}"] = path
                scale = max(image_size(path)) / max(reviewed.BOX)
                rows += [(name, k, *np.multiply(box, scale)) for k in own for box in own[k]]
    return paths, pd.DataFrame(rows, columns=["image", "class", "x0", "y0", "x1", "y1"])


def main(root: Path, split: str, model: str | None) -> None:
    paths, true = others(root) if split == "others" else paris(root, split)
    names = list(paths)
    with tempfile.TemporaryDirectory() as out:
        report = plantseg.predict(
            [*paths.values()], out, task="herbarium", model=model, organs=True, ruler=False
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
    parser.add_argument("--split", choices=["test", "val", "others"], default="test")
    parser.add_argument("--model")
    main(**vars(parser.parse_args()))
