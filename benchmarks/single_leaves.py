"""How often a picture of one leaf gives exactly one leaf, through `predict --leaves`.

Usage: python benchmarks/single_leaves.py DATA [--split val] [--each N] [--model MODEL]

DATA is the folder that `python -m recipes.data` reads. The test leaves are two sets that no model
saw, and the oaks of eight trees that were left out. At most N leaves of a species are taken.
"""

import argparse
import re
import tempfile
from pathlib import Path

import pandas as pd

import plantseg
from recipes.data.sheets import oaks, single_leaves

SETS = {"test": ("leaves-swedish", "leaves-porto"), "val": single_leaves.SETS[:3]}
TREES = {"test": oaks.TEST_TREES, "val": oaks.VAL_TREES}


def leaves_of(root: Path, split: str, each: int) -> pd.DataFrame:
    """The `path`, `source` and `form` of each leaf."""
    tables = []
    for name in SETS[split]:
        table = pd.read_csv(root / "leaves" / name / "species.csv").query("form != 'conifer'")
        if split == "val":
            table = table[table.species.map(single_leaves.split_of_species) == split]
        table = table.groupby("species").head(each)
        tables.append(
            table.assign(source=name, path=root / "leaves" / name / "images" / table.image)
        )
    scans = sorted((root / "herbarium/oak-landmarks/images").iterdir())
    own = [path for path in scans if re.sub(r"\D*$", "", path.name) in TREES[split]]
    return pd.concat([*tables, pd.DataFrame({"path": own, "source": "oaks", "form": "simple"})])


def counted(paths: list[Path], model: str | None) -> pd.DataFrame:
    """Whether each image has `one` leaf, and whether that is `whole`. A failed image has none."""
    with tempfile.TemporaryDirectory() as out:
        report = plantseg.predict(paths, out, task="herbarium", model=model, leaves=True)
        images = report.table("images").set_index("image").loc[[path.name for path in paths]]
    one = images.leaves_estimated.eq(1).fillna(False)
    return pd.DataFrame({"one": one, "whole": one & images.whole_leaves.eq(1).fillna(False)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DATA")
    parser.add_argument("--split", choices=SETS, default="test")
    parser.add_argument("--each", type=int, default=3)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    for source, own in leaves_of(arguments.root, arguments.split, arguments.each).groupby("source"):
        found = counted(list(own.path), arguments.model)
        for form, rows in found.groupby(own.form.to_numpy()):
            print(
                f"{source}, {form}: {rows.one.sum()} of {len(rows)} are one leaf, "
                f"and {rows.whole.sum()} one whole leaf. The others:",
                *rows.index[~rows.one],
            )
