"""A mutation fuzzer for the label formats: a source is read, or refused with a `PlantsegError`.

    python tests/fuzz_labels.py --seconds 600 --seed 1

The formats take turns until each has had that much processor time. A source that raises anything
else, or that takes over two seconds, is kept and named.
"""

import argparse
import copy
import faulthandler
import logging
import random
import shutil
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

import label_files as files
from fuzz import HUNG, SLOW, mutate

from plantseg.datasets.opening import open_source
from plantseg.errors import PlantsegError
from plantseg.task.labels import LabelOptions
from plantseg.tasks import get_task

WRITERS = {writer.__name__: writer for writer in files.GEOMETRIES}
ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 49.99, 50, 1e9, 1e308, 10**400, float("nan"), float("inf")),
    *("", "1", "a.png", "../b", "\0", "\ud800", "background", "unknown", "leaf", "crop_cover"),
    *("circle", "linestrip", "rectangle", "mask", "points", [], [[]], {}, [1, 2], [[3, 4]] * 3),
]


def mutate_document(document, rng):
    """Change one value, which leaves the JSON whole and so reaches further than changing bytes."""
    document = parent = copy.deepcopy(document)
    while parent:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
            parent = parent[key]
            continue
        if rng.random() < 0.15:
            del parent[key]
        elif isinstance(parent, dict) and rng.random() < 0.1:
            parent[rng.choice(["group_id", "iscrowd", "imageData", "rotation", "difficult"])] = 1
        else:
            parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
        break
    return document


def sources(name, seed, folder):
    """Yield a folder with one spoilt label file in it, without end."""
    rng, writer = random.Random(seed), WRITERS[name]
    seeds = {folder / name / geometry: writer(geometry) for geometry in files.GEOMETRIES[writer]}
    for place, content in seeds.items():
        files.write(content, place)
    pictures = set(files.photos().values())
    while True:
        place, content = rng.choice(list(seeds.items()))
        file = rng.choice([n for n, c in content.items() if files.as_bytes(c) not in pictures])
        changed = content[file]
        if isinstance(changed, dict | list) and rng.random() < 0.7:
            for _ in range(rng.choice([1, 1, 2, 5])):
                changed = mutate_document(changed, rng)
        else:
            changed = mutate(files.as_bytes(changed), rng)
        (place / file).unlink()
        files.write({file: changed}, place)
        yield place
        files.write({file: content[file]}, place)


def usable_images(source, task_name):
    """Import as `prep` does, short of writing a dataset."""
    task, usable = get_task(task_name), 0
    is_raster, scratch = (source / "semantics").exists(), source.parent / "image"
    renames = {"crop": "plant", "weed": "plant"} if task_name == "herbarium" else {}
    with suppress(PlantsegError):
        options = LabelOptions(class_map={} if is_raster else renames)
        opened = open_source(source, None, task, options, [], scratch)
        for sample in opened.samples:
            with suppress(PlantsegError):
                if not sample.problem and (labels := opened.fetch(sample, scratch).labels):
                    maps = [a for a in task.labels.encode(labels).values() if a.dtype.kind != "f"]
                    assert all(a.shape == (files.HEIGHT, files.WIDTH) for a in maps)
                    usable += 1
    return usable


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(WRITERS))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.disable()
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    print(f"Working in {folder}", flush=True)
    cases = {name: sources(name, options.seed, folder) for name in options.formats}
    spent, tried, found = dict.fromkeys(cases, 0.0), Counter(), set()
    with suppress(KeyboardInterrupt):
        while spent[name := min(spent, key=spent.get)] < options.seconds:
            start, source, problem = time.process_time(), next(cases[name]), None
            faulthandler.dump_traceback_later(HUNG, exit=True)
            try:
                usable_images(source, "phenobench" if tried[name] % 4 else "herbarium")
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                problem = f"{type(error).__name__} at {place}"
            if (seconds := time.process_time() - start) > SLOW:
                problem = f"{name} {tried[name]} is slow"
            spent[name], tried[name] = spent[name] + seconds, tried[name] + 1
            if problem and problem not in found:
                found.add(problem)
                print(shutil.copytree(source, folder / f"found-{len(found)}"), problem, flush=True)
    for name, seconds in spent.items():
        print(f"{name}: {tried[name]:,} sources in {seconds:.0f} s")
    raise SystemExit(f"{len(found)} problems" if found else 0)


if __name__ == "__main__":
    main()
