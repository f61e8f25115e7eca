"""Single leaves of some 250 species with model-labelled outlines, split by species.

Three of the sets are from Leafsnap (Kumar et al. 2012), and one is Kew's silhouettes (Mallah et al.
2013). A compound leaf is one leaf, and a conifer's sprig is plant with no leaf.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import COMPOUND, NARROW, SIMPLE, Leaves
from plantseg.io.images.labels import read_mask
from plantseg.io.images.read import read_image
from recipes.data.sheets.shapes import without_stalk
from recipes.data.sheets.splits import sampled, split_of
from recipes.data.writing import Example

SETS = ("leaves-small", "leaves-phone", "leaves-pressed", "leaves-kew")
FOLIAGE_OF_FORM = {"simple": SIMPLE, "compound": COMPOUND, "conifer": NARROW}
# The measuring sets leaves-porto and leaves-swedish have these too, and must find them unseen.
MEASURED_SPECIES = {
    "acer_negundo", "castanea_sativa", "crataegus_monogyna", "fagus_sylvatica", "ilex_aquifolium",
    "magnolia_grandiflora", "populus_nigra", "quercus_robur", "quercus_suber", "tilia_tomentosa",
    "ulmus_glabra",
}  # fmt: skip
MARGIN = 8  # pixels; the sources are cropped so close that a leaf would seem cut by the edge


def split_of_species(species: str) -> str:
    return "test" if species in MEASURED_SPECIES else split_of(species)


def examples(source: str, root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    folder = root / "leaves" / source
    table = pd.read_csv(folder / "species.csv", index_col="image")
    splits = {name: split_of_species(species) for name, species in table["species"].items()}
    for name, split in sampled(splits, limit):
        stem, row = Path(name).stem, table.loc[name]
        foliage = FOLIAGE_OF_FORM[row["form"]]
        pixels = read_image(folder / "images" / name).pixels
        plant = read_mask(folder / f"vegetation/{stem}.png")
        ground = np.median(pixels[~plant], axis=0).tolist()
        pixels = cv2.copyMakeBorder(
            pixels, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_CONSTANT, value=ground
        )
        plant = np.pad(plant, MARGIN)
        ids = np.zeros(plant.shape, np.uint16)
        if foliage != NARROW:
            ids[without_stalk(plant, is_compound=foliage == COMPOUND)] = 1
        facts = {"group": row["species"], "foliage": foliage}
        yield Example(stem, split, pixels, SheetMask.of(plant, leaves=Leaves(ids)), facts)
