"""The datasets of the field model, in the order in which they are built."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from recipes.data.field import sources
from recipes.data.field.composites import compose
from recipes.data.field.patches import tiled
from recipes.data.field.photo import Photo, training_photos
from recipes.data.field.polygons import drawn_windows, with_polygons
from recipes.data.field.refine import refine
from recipes.data.field.remix import remixes
from recipes.data.field.stock import gather
from recipes.data.writing import Example

Builder = Callable[[Path, Path, int | None], Iterable[Example]]

COMPOSITES, VAL_COMPOSITES, REMIXES, SPECIES = 7200, 24, 2800, 360
# Of each dataset, so many training photos give their plants and ground to the composites.
STOCK = {
    "maize-beet": 110,
    "bean": 52,
    "cauliflower": 90,
    "soy": 72,
    "stand-count": 12,
    "komatsuna": 70,
    "phenobench": 2,
    "rice": 48,
    "potato": 60,
    "wheat-young": 40,
    "sesame": 270,
    "plug-trays": 8,
    "potted": 10,
    "strawberry": 12,
    "arabidopsis": 23,
    "maize-straw": 5,
    "stony": 9,
}
# Likewise for the sources that a run which measures transfer leaves out.
MORE_STOCK = {
    "peanut-train": 170,
    "tobacco-train": 360,
    "basil-train": 27,
    "maize-red-soil-train": 11,
    "plates": 12,
}
MORE_COMPOSITES, MORE_REMIXES = 1800, 1400


def _imported(importer: sources.Importer, across: int = 1) -> Builder:
    """Training photos that are smaller than a patch are joined, so many `across` and down."""

    def build(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
        small = defaultdict(list)
        for photo in islice(importer(root), limit):
            if photo.split != "train":
                yield photo.example()
                continue
            photo = with_polygons(refine(photo), published=photo)
            if across == 1:
                yield photo.example()
            else:
                small[photo.field].append(photo)
        rng = np.random.default_rng(0)
        for photos in small.values():
            groups = np.resize(
                rng.permutation(len(photos)), (-(-len(photos) // across**2), across**2)
            )
            for group in groups:
                pixels, labels = tiled([(photos[i].pixels, photos[i].labels) for i in group])
                yield replace(photos[group[0]], pixels=pixels, labels=labels, file=None).example()

    return build


def _drawn(importer: sources.Importer) -> Builder:
    """The windows of drawn leaves in the photos that are not trained on."""

    def build(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
        photos = (photo for photo in importer(root) if photo.split != "train")
        windows = (window for photo in photos for window in drawn_windows(photo))
        return (window.example() for window in islice(windows, limit))

    return build


def _stock_photos(out: Path, counts: dict[str, int]) -> list[Photo]:
    return [photo for name, most in counts.items() for photo in training_photos(out / name, most)]


def _composites(more: dict[str, int], composites: int, remixed: int, seed: int) -> Builder:
    """From the `STOCK` and any `more`. If there are more, only those are remixed."""

    def build(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
        photos, added = _stock_photos(out, STOCK), _stock_photos(out, more)
        stock = gather(photos + added, root, min(SPECIES, limit or SPECIES))
        for number in range(limit or composites):
            split = "val" if number < min(VAL_COMPOSITES, (limit or composites) // 4) else "train"
            pixels, labels = compose(np.random.default_rng([seed, number]), stock)
            yield Photo("composites", f"composite_{number:05}", split, pixels, labels).example()
        made = remixes(np.random.default_rng(seed + 1), added or photos, stock)
        for number, (pixels, labels) in enumerate(islice(made, limit or remixed)):
            yield Photo("remixes", f"remix_{number:05}", "train", pixels, labels).example()

    return build


TOBACCO, BASIL = map(sources.boxed_for_testing, ("leaves/tobacco", "field/basil-tray"))
SPLIT_TOBACCO = sources.for_training(TOBACCO, val_every=9)


DATASETS: dict[str, Builder] = {
    "maize-beet": _imported(sources.maize_beet),
    "bean": _imported(sources.beans),
    "cauliflower": _imported(sources.cauliflower),
    "soy": _imported(sources.soy),
    "stand-count": _imported(sources.stand_count),
    "komatsuna": _imported(sources.komatsuna),
    "phenobench": _imported(sources.phenobench),
    "rice": _imported(sources.rice),
    "potato": _imported(sources.potato, across=4),
    "wheat-young": _imported(sources.young_wheat, across=2),
    "wheat-canopy": _imported(sources.wheat_canopy),
    "sesame": _imported(sources.sesame),
    "plug-trays": _imported(sources.plug_trays),
    "potted": _imported(sources.leaves_alone("potted-leaves")),
    "strawberry": _imported(sources.leaves_alone("strawberry-leaflets")),
    "arabidopsis": _imported(sources.unlabelled("arabidopsis", "field/arabidopsis-rosette")),
    "maize-straw": _imported(
        sources.unlabelled("maize-straw", "field/unlabelled", "maize-straw_*")
    ),
    "stony": _imported(sources.unlabelled("stony", "field/unlabelled", "stony_*")),
    "ewis": _imported(sources.unlabelled("ewis", "field/unlabelled", "ewis_202106*")),
    "field-composites": _composites({}, COMPOSITES, REMIXES, seed=1),
    # Whole sources for testing. Nothing is trained or chosen on them.
    "beet-tan": _imported(sources.unseen_group("beet-tan")),
    "maize-dark": _imported(sources.unseen_group("maize-dark")),
    "peanut": _imported(sources.peanut),
    "maize-red-soil": _imported(sources.maize_on_red_soil),
    "tobacco": _imported(TOBACCO),
    "basil-tray": _imported(BASIL),
    # The last four again, for the weights that are shipped once transfer has been measured.
    "peanut-train": _imported(sources.for_training(sources.peanut, val_every=9)),
    "maize-red-soil-train": _imported(sources.for_training(sources.maize_on_red_soil, 9)),
    "tobacco-train": _imported(SPLIT_TOBACCO),
    "basil-train": _imported(sources.for_training(BASIL, 9)),
    "maize-strip": _imported(sources.unlabelled("maize-strip", "field/unlabelled", "maize-strip*")),
    "plates": _imported(sources.unlabelled("plates", "field/arabidopsis-plates")),
    "more-composites": _composites(MORE_STOCK, MORE_COMPOSITES, MORE_REMIXES, seed=3),
    # For scoring leaves, which these sources did not label.
    "beet-tan-leaves": _drawn(sources.unseen_group("beet-tan")),
    "maize-dark-leaves": _drawn(sources.unseen_group("maize-dark")),
    "maize-beet-leaves": _drawn(sources.maize_beet),
    "bean-leaves": _drawn(sources.beans),
    "cauliflower-leaves": _drawn(sources.cauliflower),
    "tobacco-leaves": _drawn(SPLIT_TOBACCO),
}
