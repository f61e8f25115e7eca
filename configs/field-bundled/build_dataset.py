"""Assemble the bundled field model's training set. The model card says how to prepare the sources.

Usage: python build_dataset.py PHENOBENCH KOMATSUNA SOY OUT --young N [--grown N] [--drawn N]
       [--trays N]
"""

import argparse
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from composites import Stock, compose
from cutouts import bare, blades, cut, greenness, whole_leaves, whole_plants
from PIL import Image
from trays import tray

from plantseg.io.images import encode_png, read_image
from plantseg.io.labels import read_ids
from plantseg.panoptic.labels import LEAVES, PLANTS, SEMANTICS
from plantseg.panoptic.regions import instances
from plantseg.panoptic.result import WEED, WHOLE_CLASS, PanopticResult
from plantseg.panoptic.synthetic import generate_field

Labelled = tuple[np.ndarray, PanopticResult]
LAYERS = (SEMANTICS.name, PLANTS.name, LEAVES.name)
FULLY_LABELLED, TEST_TILE = "00000_P0030686", "05-15_00028_P0030852"
NEIGHBOUR = "05-15_00029_P0030852"  # its left half is the test tile's right half
TILE_COPIES, NEIGHBOUR_COPIES = 220, 80  # real field is scarce, so it is drawn often


def read(folder: Path, name: str, part: slice = np.s_[:]) -> Labelled:
    files = [folder / layer / f"{name}.png" for layer in LAYERS]
    labels = [read_ids(file)[:, part] if file.exists() else None for file in files]
    image = next((folder / "images").glob(f"{name}.*"))
    return read_image(image).pixels[:, part], PanopticResult(*labels)


def read_all(folder: Path) -> Iterator[tuple[str, Labelled]]:
    for image in sorted((folder / "images").iterdir()):
        yield image.stem, read(folder, image.stem)


def write(folder: Path, name: str, example: Labelled, copies: int = 1) -> None:
    image, scene = example
    files = [folder / "images" / f"{name}.jpg"]
    Image.fromarray(image).save(files[0], quality=95, subsampling=0)
    for layer, ids in zip(LAYERS, (scene.semantics, scene.plants, scene.leaves), strict=True):
        if ids is not None:
            files.append(folder / layer / f"{name}.png")
            files[-1].write_bytes(
                encode_png(ids.astype(np.uint8 if ids.max() < 256 else np.uint16))
            )
    link(files, folder, [f"{name}-{copy}" for copy in range(1, copies)])


def link(files: list[Path], folder: Path, names: list[str]) -> None:
    for file in files:
        for name in names:
            os.link(file, folder / file.parent.name / f"{name}{file.suffix}")


def link_split(source: Path, folder: Path, pattern: str = "*") -> None:
    for layer in ("images", *LAYERS):
        for file in (source / layer).glob(pattern):
            link([file], folder, [file.stem])


def trimmed(example: Labelled) -> Labelled:
    """GrowingSoy's polygons take in ground between the leaves. What is plainly not green goes."""
    image, scene = example
    green = cv2.morphologyEx((greenness(image) > 0.06).view(np.uint8), cv2.MORPH_CLOSE, None)
    return image, PanopticResult(scene.semantics * green, scene.plants * green)


def weeds_of(example: Labelled, areas: range) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The image, with each weed's mask."""
    image, scene = example
    weeds = WHOLE_CLASS[scene.semantics] == WEED
    _, blobs = cv2.connectedComponents(cv2.dilate(weeds.view(np.uint8), None, iterations=3))
    for blob, _, mask in instances(blobs * weeds):
        if int(mask.sum()) in areas:
            yield image, (blobs == blob) & weeds


def gather(
    tile: Labelled, neighbour: Labelled, indoor: list[Labelled], soy: list[Labelled]
) -> Stock:
    rng = np.random.default_rng(0)
    indoor_labels = [(image, scene.plants, scene.leaves) for image, scene in indoor]
    field_labels = (tile[0], tile[1].plants, tile[1].leaves)
    sparse = [example for example in soy if (example[1].semantics > 0).mean() < 0.06]
    field_weeds = [weed for e in (tile, neighbour) for weed in weeds_of(e, range(100, 10**4))]
    field_crops = list(whole_plants(*field_labels))
    return Stock(
        soils=[bare(rng, image, scene.semantics > 0) for image, scene in (tile, tile, neighbour)],
        straw=[bare(rng, image, scene.semantics > 0) for image, scene in sparse[::2]],
        field_leaves=list(whole_leaves(*field_labels, least_area=500)),
        indoor_leaves=[leaf for x in indoor_labels for leaf in whole_leaves(*x, least_area=1200)],
        field_crops=[crop for crop in field_crops if np.linalg.norm(crop.reach) > 50],
        seedlings=[crop for crop in field_crops if np.linalg.norm(crop.reach) <= 50],
        indoor_crops=[
            c for x in indoor_labels for c in whole_plants(*x) if np.linalg.norm(c.reach) > 80
        ],
        field_weeds=[cut(*weed) for weed in field_weeds],
        soy_weeds=[cut(*weed) for example in soy for weed in weeds_of(example, range(200, 3000))],
        weed_leaves=[leaf for weed in field_weeds for leaf in blades(*weed)],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("phenobench", "komatsuna", "soy", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--young", type=int, required=True, help="composites of any age")
    parser.add_argument("--grown", type=int, default=0, help="composites of closing rows")
    parser.add_argument("--drawn", type=int, default=0, help="fields as `prep --synthetic` draws")
    parser.add_argument("--trays", type=int, default=0, help="of several KOMATSUNA plants each")
    args = parser.parse_args()
    train, val, test = (args.out / split for split in ("train", "val", "test"))
    for split in (train, val, test):
        for layer in ("images", *LAYERS):
            (split / layer).mkdir(parents=True)

    tile = read(args.phenobench, FULLY_LABELLED)
    neighbour = read(args.phenobench, NEIGHBOUR, np.s_[512:])
    write(train, FULLY_LABELLED, tile, TILE_COPIES)
    write(train, NEIGHBOUR, neighbour, NEIGHBOUR_COPIES)
    for layer in ("images", SEMANTICS.name):
        name = f"{layer}/{TEST_TILE}.png"
        (test / name).write_bytes((args.phenobench / name).read_bytes())
    link_split(args.komatsuna / "train", train)
    link_split(args.komatsuna / "val", val)
    soy = {
        name: trimmed(example)
        for split in ("train", "val")
        for name, example in read_all(args.soy / split)
    }
    for name, example in soy.items():
        write(train, name, example)

    for number in range(args.drawn):
        write(train, f"drawn-{number}", generate_field(np.random.default_rng([2, number]), 768))

    indoor = [example for _, example in read_all(args.komatsuna / "train")]
    for number in range(args.trays):
        write(train, f"tray-{number}", tray(np.random.default_rng([3, number]), indoor))

    stock = gather(tile, neighbour, indoor[::4], list(soy.values()))
    print({kind: len(items) for kind, items in vars(stock).items()})

    def add(number: int) -> None:
        rng = np.random.default_rng([1, number])
        write(train, f"composite-{number}", compose(rng, stock, grown=number >= args.young))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(add, range(args.young + args.grown)))


if __name__ == "__main__":
    main()
