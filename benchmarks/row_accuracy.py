"""Score `predict --rows` on generated stands of real plants, and on real drone tiles.

Usage: python -m benchmarks.row_accuracy DATA OUT [--model MODEL] [--split val] [--stands 12]
DATA holds `seedlings`, `acre-bean` and `stand-count`, which the field model's card names. With
`--split train` the stands have other seeds and the tiles are the training ones: develop on those.

A stand is 3 m square at 2 mm a pixel. It has sugar beet or maize cut-outs in rows at any angle,
bent by up to 8 cm, with a tenth missing and as many weeds as crops, on real soil. Every third has
an alley. Its rows are exact if each true row has a found row of its own with most of its plants,
and there is no other. A gap is found if a reported gap passes through its middle. A few more
pictures have the same plants, scattered. Then each species, weeds too, is sown by itself, and
weeds of all species are scattered on fallow ground.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import plantseg
from plantseg.field.measure.rows.finder import find_rows
from plantseg.imaging.places import as_places, as_points
from tests.stands import Stand, scattered, sow

SIDE, MM_PER_PIXEL = 1500, 2
PER_CM = 10 / MM_PER_PIXEL
CROPS, NO_WEED = ("sugar-beet", "maize"), "common-wheat"
FALLOW = (15, 40, 100, 200)  # weeds in each picture
NEAR_CM = 6  # a found plant or gap may lie this far from the true one
TILE_MM, TILE_NEAR = 4, 12  # and a tile's row this many pixels, or about a plant's width


def lay_out(rng: np.random.Generator, alley: bool) -> Stand:
    """Rows that run out of the picture, less any that only clip a corner of it."""
    side, spacing = SIDE / PER_CM, rng.uniform(16, 25)
    pitch, seeds = rng.uniform(45, 75), int(1.5 * side / spacing)
    stand = sow(rng, 11, seeds, spacing, pitch, 0.1, 1, rng.uniform(-18, 18), diameter=11)
    stand = stand.moved(-stand.places.mean())
    if alley:
        stand = replace(stand, row=2 * stand.row + (stand.places.real > 0))
        stand = stand[np.abs(stand.places.real) > 35]
    stand = stand.moved(side / 2 * (1 + 1j), rng.uniform(0, 180))
    stand = stand[(np.abs(stand.points - side / 2) < side / 2 - 4).all(1)]
    stand = stand[np.bincount(stand.row)[stand.row] >= 4]
    return scattered(rng, len(stand.row), 0j, side * (1 + 1j), 6.5) + stand


def soil(rng: np.random.Generator, data: Path) -> np.ndarray:
    """Squares of bare ground from one photograph, blended into each other."""
    patches, half = [], 50
    while len(patches) < 12:
        path = rng.choice(sorted((data / "acre-bean/images").iterdir()))
        labels = cv2.imread(str(path.parents[1] / f"semantics/{path.stem}.png"), 0)
        pixels = cv2.resize(cv2.imread(str(path)), None, None, 0.5, 0.5, cv2.INTER_AREA)
        planted = cv2.dilate(labels, np.ones((4 * half + 8,) * 2))[::2, ::2][half:-half, half:-half]
        bare = np.argwhere(planted == 0)
        corners = bare[rng.integers(len(bare), size=40)] if len(bare) > 5000 else []
        patches = [pixels[y : y + 2 * half, x : x + 2 * half] for y, x in corners]
    window = np.sin(np.linspace(0, np.pi, 2 * half, endpoint=False))
    window, mean = np.outer(window, window)[..., None], np.mean(patches, (0, 1, 2))
    ground = np.zeros((SIDE + 3 * half, SIDE + 3 * half, 3))
    for y, x in np.ndindex(SIDE // half + 1, SIDE // half + 1):
        patch = np.rot90(patches[rng.integers(len(patches))], rng.integers(4))
        ground[y * half : (y + 2) * half, x * half : (x + 2) * half] += window * (patch - mean)
    return ground[half : half + SIDE, half : half + SIDE] + mean


def paint(rng: np.random.Generator, stand: Stand, crop: str, data: Path) -> np.ndarray:
    """(SIDE, SIDE, 3) BGR. Each cut-out keeps its own colours, under one light."""
    files = {folder.name: sorted(folder.iterdir()) for folder in sorted(data.glob("seedlings/*"))}
    weeds = [
        path for name, paths in files.items() if name not in (*CROPS, NO_WEED) for path in paths
    ]
    margin, light = 150, rng.uniform(1.1, 1.5)
    picture = np.pad(soil(rng, data), ((margin,), (margin,), (0,)))
    for point, row, diameter in zip(stand.points * PER_CM, stand.row, stand.diameters, strict=True):
        bgra = cv2.imread(str(rng.choice(weeds if row < 0 else files[crop])), -1).astype(np.float32)
        bgra[..., :3] *= light * bgra[..., 3:] / 255
        zoom = min(diameter, 20) * PER_CM / max(bgra.shape[:2])
        bgra = cv2.resize(
            bgra,
            np.ceil(zoom * np.array(bgra.shape[1::-1])).astype(int),
            interpolation=cv2.INTER_AREA,
        )
        middle = np.average(
            np.indices(bgra.shape[:2])[::-1].reshape(2, -1), 1, bgra[..., 3].ravel()
        )
        warp = cv2.getRotationMatrix2D(middle, rng.uniform(0, 360), 1)
        warp[:, 2] += margin + point % 1 - middle
        bgra, (x, y) = cv2.warpAffine(bgra, warp, (2 * margin,) * 2), point.astype(int)
        part = picture[y : y + 2 * margin, x : x + 2 * margin]
        part[:] = part * (1 - bgra[..., 3:] / 255) + bgra[..., :3]
    return picture[margin:-margin, margin:-margin].clip(0, 255).astype(np.uint8)


def spacing(stand: Stand) -> float:
    """The median way from a crop to the next in its row."""
    crops = stand[stand.row >= 0]
    return np.median(np.abs(np.diff(crops.places))[np.diff(crops.row) == 0])


def score_stand(stand: Stand, plants: pd.DataFrame, rows: pd.DataFrame, gaps: pd.DataFrame) -> dict:
    crops = stand[stand.row >= 0]
    away, nearest = KDTree(plants[["x", "y"]] / PER_CM).query(crops.points)
    found = np.where(away < NEAR_CM, plants["row_id"].fillna(0).to_numpy(int)[nearest], 0)
    rows, matched, errors = rows.set_index("row_id"), set(), []
    for row in np.unique(crops.row):
        own = crops.row == row
        votes = np.bincount(found[own], minlength=2)[1:]
        if votes.max() > own.sum() / 2:
            matched.add(votes.argmax() + 1)
            errors.append(abs(rows["spacing_cm"][votes.argmax() + 1] / spacing(crops[own]) - 1))

    first, last, _ = stand.gaps()
    start, end = (
        as_places(gaps[[f"{n}_x", f"{n}_y"]].to_numpy() / PER_CM) for n in ("start", "end")
    )
    middles = ((stand.places[first] + stand.places[last])[:, None] / 2 - start) / (end - start)
    hits = (np.abs(middles.real - 0.5) < 0.5) & (np.abs(middles.imag * (end - start)) < NEAR_CM)
    return {
        "exact": len(matched) == len(rows) == stand.rows,
        "errors": errors,
        "gaps": len(first),
        "found": hits.any(1).sum(),
        "reported": len(gaps),
        "right": hits.any(0).sum(),
        "crops": len(crops.row),
        "called_crop": ((away < NEAR_CM) & (plants["class"].to_numpy()[nearest] == "crop")).sum(),
        "all_called_crop": (plants["class"] == "crop").sum(),
        "miscounted": abs(rows["stand_count"].sum() - len(crops.row)),
    }


def stands(data: Path, out: Path, model: str, seeds: range) -> None:
    truth, images = {}, out / "stands"
    images.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        rng, name = np.random.default_rng(seed), f"{seed}.jpg"
        truth[name] = lay_out(rng, alley=seed % 3 == 2)
        if not (images / name).exists():
            cv2.imwrite(str(images / name), paint(rng, truth[name], CROPS[seed % 2], data))
    for seed in seeds[::5]:
        rng, path = np.random.default_rng(seed), images / f"scattered-{seed}.jpg"
        crops, weeds = (scattered(rng, 50, 0j, SIDE / PER_CM * (1 + 1j), d) for d in (11, 6.5))
        if not path.exists():
            both = weeds + replace(crops, row=crops.row + seed % 2)  # half have no crop at all
            cv2.imwrite(str(path), paint(rng, both, CROPS[0], data))
    run = out / f"stands-{Path(model).stem}"
    # In tiles, as a stand that is enlarged and taken whole needs gigabytes.
    plantseg.predict(images, run, model=model, mm_per_pixel=MM_PER_PIXEL, tile=SIDE, rows=True)
    tables = [pd.read_csv(run / f"{name}.csv") for name in ("plants", "rows", "gaps")]
    scores = [score_stand(s, *(t[t["image"] == name] for t in tables)) for name, s in truth.items()]
    total = pd.DataFrame(scores).sum()
    errors = np.array(total["errors"])
    summaries = pd.read_csv(run / "images.csv", index_col="image")
    whole = [abs(summaries["spacing_cm"][name] / spacing(s) - 1) for name, s in truth.items()]
    invented = summaries["rows"].drop(list(truth)) > 0
    print(
        f"Stands with exact rows: {total['exact']} of {len(seeds)}\n"
        f"Error in a stand's spacing: mean {np.mean(whole):.2%}, worst {np.max(whole):.2%}\n"
        f"Rows with spacing within 3%: {np.mean(errors <= 0.03):.1%} of {len(errors)}; "
        f"mean error {errors.mean():.2%}\n"
        f"Gaps found: {total['found'] / total['gaps']:.1%} of {total['gaps']}; "
        f"{total['right'] / total['reported']:.1%} of those reported are true\n"
        f"Error in a stand's count: {total['miscounted'] / total['crops']:.1%}\n"
        f"Pictures of scattered plants that got rows: {invented.sum()} of {len(invented)}\n"
        f"The model called {total['called_crop'] / total['crops']:.1%} of the crops crops, and "
        f"{1 - total['called_crop'] / total['all_called_crop']:.1%} of its crops are none"
    )


def any_species(data: Path, out: Path, model: str, seed: int) -> None:
    """Whatever stands in rows should be the crop, and what is scattered should not."""
    rng, images, truth = np.random.default_rng(seed), out / "species", {}
    images.mkdir(parents=True, exist_ok=True)
    for folder in sorted(data.glob("seedlings/*")):
        stand = lay_out(rng, alley=False)
        truth[folder.name] = stand[stand.row >= 0]
    for count in FALLOW:
        truth[f"fallow-{count}"] = scattered(rng, count, 0j, SIDE / PER_CM * (1 + 1j), 9)
    for name, stand in truth.items():
        if not (images / f"{name}.jpg").exists():
            cv2.imwrite(str(images / f"{name}.jpg"), paint(rng, stand, name, data))
    run = out / f"species-{Path(model).stem}"
    plantseg.predict(images, run, model=model, mm_per_pixel=MM_PER_PIXEL, tile=SIDE)
    plants = pd.read_csv(run / "plants.csv")
    shares = pd.Series(dtype=float)
    for name, stand in truth.items():  # the soil has small weeds of its own, which do not count
        own = plants[plants["image"] == f"{name}.jpg"]
        away, nearest = KDTree(own[["x", "y"]] / PER_CM).query(stand.points)
        shares[name] = np.mean((away < NEAR_CM) & (own["class"].to_numpy()[nearest] == "crop"))
    fallow = shares.index.str.startswith("fallow")
    print(
        f"Plants called crops, in a stand of one species: mean {shares[~fallow].mean():.1%}, "
        f"least {shares[~fallow].min():.1%} ({shares[~fallow].idxmin()})\n"
        f"And on fallow ground: mean {shares[fallow].mean():.1%}, most {shares[fallow].max():.1%}"
    )


def tiles(folder: Path, out: Path, model: str) -> None:
    """Rows agree if they are as many, and each lies along one of the others."""
    run = out / f"tiles-{Path(model).stem}"
    plantseg.predict(folder / "images", run, model=model, mm_per_pixel=TILE_MM, rows=True)
    plants, agreed = pd.read_csv(run / "plants.csv"), []
    for image in pd.read_csv(run / "images.csv").itertuples():
        boxes = np.loadtxt(folder / "labels" / f"{Path(image.image).stem}.txt", ndmin=2)[:, 1:]
        boxes *= (image.width, image.height) * 2
        true = find_rows(
            boxes[:, :2], boxes[:, 2:].max(1), np.ones(len(boxes)), image.width * image.height
        )
        matched, found = set(), plants[plants["image"] == image.image].groupby("row_id")
        for _, own in found:
            if not len(true):
                break
            away, nearest = KDTree(as_points(true.place)).query(own[["x", "y"]])
            votes = np.bincount(true.row[nearest[away < TILE_NEAR]], minlength=1)
            if votes.max() > len(own) / 2:
                matched.add(votes.argmax())
        agreed.append(len(matched) == len(found) == len(true) > 0)
        if not agreed[-1]:
            print(f"{image.image}: {len(found)} rows, and {len(true)} from the true boxes")
    print(f"Tiles whose rows agree with those of the true boxes: {sum(agreed)} of {len(agreed)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="field-rosettes")
    parser.add_argument("--split", choices=("train", "val"), default="val")
    parser.add_argument("--stands", type=int, default=12)
    options = parser.parse_args()
    out, first = options.out / options.split, 1000 if options.split == "val" else 0
    stands(options.data, out, options.model, range(first, first + options.stands))
    any_species(options.data, out, options.model, first)
    tiles(options.data / "stand-count" / options.split, out, options.model)


if __name__ == "__main__":
    main()
