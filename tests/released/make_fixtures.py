"""Have a release write a small project, and pack it as VERSION.tar.xz beside this script.

Usage: python tests/released/make_fixtures.py CHECKOUT

It calls the latest release. The commit that added an older archive has the script that made it.

The archive holds:

    project/         the project as the release left it: inputs/, data/, models/ and out/CASE
    calls.json       for each case, the call that goes on with out/CASE
    expected/CASE    the tables, label images and report that the release gave for that call
    networks.json    the settings and tensor layout of networks that are too large to store
"""

import json
import logging
import lzma
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import distance_transform_edt
from torch.optim.optimizer import register_optimizer_step_pre_hook

HERE, CHECKOUT = Path(__file__).resolve().parent, Path(sys.argv[1]).resolve()
sys.path[:0] = map(str, [CHECKOUT, HERE, CHECKOUT / "tests"])
plantseg = import_module("plantseg")
projects = import_module("projects")

VERSION, COMPUTE = plantseg.__version__, projects.COMPUTE
SHEET_MODEL, FIELD_MODEL = "models/sheets.safetensors", "models/fields.safetensors"
ANCHORED_MODEL = "models/anchored.safetensors"  # of the `field` network; the other is `compact`
SHEET_SETTINGS = {"width": 8, "size": [64, 64], "batch_size": 3}
FIELD_SETTINGS = {
    "backbone": "compact",
    "batch_size": 2,
    "augment.patch": 128,
    "augment.camera": False,
    "half_weights": True,
}
NETWORKS = {
    "multikernel": ("herbarium", {"width": 8}),
    "light": ("herbarium", {"arch": "light"}),
    "unet": ("herbarium", {"backbone": "resnet18"}),
    "compact": ("phenobench", {"backbone": "compact"}),
    "r50": ("phenobench", {}),
    "r50 from nothing": ("phenobench", {"init": "none"}),
    "swint": ("phenobench", {"backbone": "swint"}),
    **{
        arch: ("herbarium", {"arch": arch, "width": 8})
        for arch in ("bottleneck", "unet-block", "shoaib", "kaur")
    },
    "hussein": ("herbarium", {"arch": "hussein", "backbone": "resnet18"}),
    "fine edges": ("phenobench", {"backbone": "compact", "fine_edges": True}),
    "field": ("phenobench", {"backbone": "field"}),
}

calls = {}


def run(case, function, **arguments):
    """Run a command into out/CASE, and record it as the call that goes on with that folder."""
    calls[case] = {"function": function, "arguments": arguments}
    return projects.call(case, **calls[case])


def train(case, **arguments):
    return run(case, "train", resume=True, **arguments)


@contextmanager
def pruned(channels):
    """Zero all but the first channels of each layer, so that a training's files compress well.

    A channel with neither inputs nor outputs gets no gradient, and so stays zero.
    """

    def prune(optimiser, *_):
        if optimiser.state:
            return
        for parameter in (p for group in optimiser.param_groups for p in group["params"]):
            for tensor in (x for x in (parameter.data, parameter.grad) if x is not None):
                for axis, length in enumerate(tensor.shape[:2]):
                    if length > 1.5 * channels:
                        tensor.narrow(axis, channels, length - channels).zero_()

    with register_optimizer_step_pre_hook(prune):
        yield


@contextmanager
def stopped_at(*messages):
    """Send SIGTERM once the command has logged each of these messages, in order."""
    waiting, logger = list(messages), logging.getLogger("plantseg")

    class Stopper(logging.Handler):
        def emit(self, record):
            if waiting and waiting[0] in record.getMessage():
                waiting.pop(0)
                if not waiting:
                    signal.raise_signal(signal.SIGTERM)

    logger.setLevel(logging.DEBUG)
    logger.addHandler(stopper := Stopper())
    yield
    logger.removeHandler(stopper)
    assert not waiting, waiting


def generate_inputs():
    from drawn_leaves import scan
    from plantseg.panoptic.synthetic import generate_field

    from plantseg.herbarium.synthetic.sheet import generate_sheet

    rng = np.random.default_rng(7)
    for name in ("sheets/a.jpg", "sheets/b.jpg", "sheets/box/c.jpg"):
        save(name, generate_sheet(rng, 256).image)
    for name in ("fields/a.jpg", "fields/b.jpg"):
        save(name, generate_field(rng, 256)[0])
    write_mosaic(generate_field(rng, projects.MOSAIC_CUTS[-1])[0])
    for name in "abcd":
        save(f"beds/{name}.jpg", generate_field(rng, 384)[0])
    for name, image in {"a": scan(), "b": scan()[::-1], "c": scan()[:, ::-1]}.items():
        save(f"scans/{name}.jpg", image)
    catalogue = "file,species\na.jpg,Salix alba\nb.jpg,Salix caprea\nc.jpg,Populus nigra\n"
    Path("inputs/catalogue.csv").write_text(catalogue)
    Path("inputs/book.csv").write_text("Plot,Variety\n1,Early\n2,Late\n3,Late\n4,Early\n")


def save(name, image):
    path = Path("inputs", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, quality=85)


def write_mosaic(image):
    import geopandas
    import rasterio
    import shapely

    side, east, north, utm = len(image), 357_000, 5_610_000, "EPSG:32632"
    corner = rasterio.Affine(0.001, 0, east, 0, -0.001, north)
    layout = (side, side, 3, utm, corner, "uint8")
    with rasterio.open("inputs/mosaic.tif", "w", "GTiff", *layout, compress="deflate") as file:
        file.write(np.moveaxis(image & 0xF8 | 4, -1, 0))  # five bits a band compress better
    strips = [shapely.box(east + x, north - 0.44, east + x + 0.21, north) for x in (0, 0.22, 0.6)]
    plots = geopandas.GeoDataFrame({"plot": ["101", "102", "103"]}, geometry=strips, crs=utm)
    plots.to_crs("EPSG:4326").to_file("inputs/plots.geojson")


def make_runs():
    plantseg.prep(task="herbarium", synthetic=10, size=128, out="data/sheets")
    plantseg.prep(task="phenobench", synthetic=10, size=160, out="data/fields")
    Path("models").mkdir()

    settings = SHEET_SETTINGS | {"epochs": 8, "epoch_size": 90, "learning_rate": 0.02}
    with pruned(4):
        train("run-sheets", data="data/sheets", settings=settings)
        with stopped_at("step 225"):
            train("run-sheets-stopped", data="data/sheets", settings=settings)
    shutil.copytree("out/run-sheets", "../whole/run-sheets-stopped")
    shutil.copy("out/run-sheets/model.safetensors", SHEET_MODEL)

    settings = FIELD_SETTINGS | {"init": "none", "epochs": 1, "epoch_size": 1200}
    settings |= {"backbone_rate": 1, "learning_rate": 0.005}
    with pruned(12):
        plantseg.train(data="data/fields", out="../fields", settings=settings, **COMPUTE)
    shutil.copy("../fields/model.safetensors", FIELD_MODEL)
    settings = FIELD_SETTINGS | {"init": FIELD_MODEL, "epochs": 2, "epoch_size": 8}
    plantseg.train(
        data="data/fields", out="../whole/run-fields-stopped", settings=settings, **COMPUTE
    )
    with stopped_at("step 5"):
        train("run-fields-stopped", data="data/fields", settings=settings)

    settings = FIELD_SETTINGS | {"backbone": "field", "init": "none", "queries": 50}
    settings |= {"epochs": 1, "epoch_size": 1200, "backbone_rate": 1, "learning_rate": 0.005}
    with pruned(12):
        plantseg.train(data="data/fields", out="../anchored", settings=settings, **COMPUTE)
    shutil.copy("../anchored/model.safetensors", ANCHORED_MODEL)
    settings = {"init": ANCHORED_MODEL, "epochs": 2, "epoch_size": 8, "batch_size": 2}
    settings |= {"augment.patch": 128, "augment.camera": False, "half_weights": True}
    plantseg.train(
        data="data/fields", out="../whole/run-anchored-stopped", settings=settings, **COMPUTE
    )
    with stopped_at("step 5"):
        train("run-anchored-stopped", data="data/fields", settings=settings)


def make_batches():
    sheets = {"inputs": "inputs/sheets", "model": SHEET_MODEL}
    fields = {"inputs": "inputs/fields", "model": FIELD_MODEL}

    # The release has measured the first correction, and has not yet seen the second.
    for mask in projects.CORRECTED:
        run("sheets", "predict", **sheets, cutouts=True, dpi=100)
        with Image.open(f"out/sheets/{mask}") as image:
            image.paste(255, (4, 4, 44, 44))
            image.save(f"out/sheets/{mask}")
    run("sheets-shard", "predict", **sheets, shard="0/2")
    del calls["sheets-shard"]["arguments"]["shard"]
    run("sheets-bundled", "predict", inputs="inputs/sheets")
    run("fields", "predict", **fields, coco=True, submission="out/fields/submission.zip")
    run("counts", "count_leaves", **fields)
    run("eval-sheets", "evaluate", data="data/sheets", model=SHEET_MODEL)
    run("eval-fields", "evaluate", data="data/fields", model=FIELD_MODEL)
    run("eval-anchored", "evaluate", data="data/fields", model=ANCHORED_MODEL)
    run("anchored", "predict", inputs="inputs/fields", model=ANCHORED_MODEL)

    run("fields-bundled", "predict", inputs="inputs/fields", task="phenobench")
    mosaic = {"inputs": "inputs/mosaic.tif", "plots": "inputs/plots.geojson"}
    mosaic |= {"tile": 256, "weed_cell": 0.1}
    run("mosaic", "predict", **mosaic, model=FIELD_MODEL)
    with stopped_at("segmented 2 of"):
        run("mosaic-stopped", "predict", **mosaic, model=FIELD_MODEL)
    with stopped_at("segmented 2 of"):
        run("mosaic-bundled-stopped", "predict", **mosaic)


def review(case, actions):
    """Do on the review page what `actions` lists for each image."""
    from plantseg.review.actions import Actions
    from plantseg.review.session import Session

    session = Session(Path("out", case))
    for entry in session.catalogue.entries:
        if entry.image in actions:
            request = Actions(
                result=session.describe(entry)["result"], actions=actions[entry.image]
            )
            assert not session.act(entry, request)["notices"]
    session.poll(finish=True)


def edit(view, tool, *points, width=1):
    return {"kind": "edit", "view": view, "tool": tool, "points": points, "width": width}


def verdict(word):
    return {"kind": "verdict", "verdict": word}


def add_notes(table):
    header, first, *rest = table.read_text().splitlines()
    lines = [f"{header},note", f"{first},look again", *(f"{line}," for line in rest)]
    table.write_text("\n".join(lines) + "\n")


def inside_largest(path):
    ids = np.asarray(Image.open(path))
    largest = ids == np.bincount(ids[ids > 0]).argmax()
    y, x = np.unravel_index(distance_transform_edt(largest).argmax(), ids.shape)
    return int(x), int(y)


def make_reviewed():
    """Folders of the bundled models, with a person's corrections, verdicts, scales and notes."""
    scale = {"kind": "scale", "mm_per_pixel": 0.25}
    run("beds", "predict", inputs="inputs/beds", task="phenobench", mm_per_pixel=1, rows=True)
    plant = inside_largest("out/beds/plant_instances/a.png")
    weed = edit("plants", "add-weed", (2, 2), (22, 2), (22, 22), (2, 22))
    corrections = [edit("plants", "switch", plant), weed]
    verdicts = {"b.jpg": [verdict("accepted"), scale], "c.jpg": [verdict("rejected")]}
    review("beds", {"a.jpg": corrections} | verdicts)

    options = {"leaves": True, "barcodes": True, "cutouts": True, "dpi": 100}
    options |= {"metadata": "inputs/catalogue.csv", "task": "herbarium"}
    run("scans", "predict", inputs="inputs/scans", **options)
    corrections = [edit("leaves", "delete", inside_largest("out/scans/leaf_instances/a.png"))]
    review("scans", {"a.jpg": corrections, "b.jpg": [verdict("accepted"), scale]})
    for case in ("beds", "scans"):
        add_notes(Path("out", case, "review.csv"))
        add_notes(Path("out", case, "images.csv"))


def make_trial():
    west, east, south, north = 357_000.004, 357_000.444, 5_609_999.556, 5_609_999.996
    corners = [(west, south), (east, south), (east, north), (west, north)]
    book = {"field_book": "inputs/book.csv", "numbering": "serpentine"}
    plantseg.plots("inputs/mosaic.tif", corners, 2, 2, out="inputs/grid", **book)
    options = {"plots": "inputs/grid/plots.gpkg", "rows": True, "treatment": "Variety"}
    options |= {"weed_cell": 0.1, "spray_threshold": 0.01}
    run("trial", "predict", inputs="inputs/mosaic.tif", task="phenobench", **options)


def make_study():
    recipe = {
        "task": "herbarium",
        "repeats": 2,
        "settings": {"init": SHEET_MODEL, "batch_size": 3, "epochs": 2},
        "variants": {"Plain": {}, "With TTA": {"tta": True}},
    }
    Path("inputs/study.yaml").write_text(json.dumps(recipe, indent=2))
    study = {"recipe": "inputs/study.yaml", "data": "data/sheets"}
    run("study", "study", **study)
    with stopped_at("Training 2 of 2", "step 1"):
        run("study-stopped", "study", **study)


def describe_networks():
    from plantseg.tasks import get_task, model_class

    for name, (task, chosen) in NETWORKS.items():
        settings = get_task(task).settings.resolve(chosen)
        tensors = projects.fingerprint(model_class(get_task(task)).build(settings))
        yield name, {"task": task, "settings": settings.model_dump(mode="json"), "tensors": tensors}


def record_expected(folder):
    """Go on with every case. A stopped run is to match the one that was never stopped."""
    skip = shutil.ignore_patterns(".*", "*.html", "*.pt", "*.safetensors", "curves.png")
    for case, call in calls.items():
        assert projects.call(case, **call).exit_code == 0, case
        whole = Path("../whole", case)
        shutil.copytree(whole if whole.exists() else f"out/{case}", folder / case, ignore=skip)


def pack(folder, archive):
    def describe(member):
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        # Journals compare times to the nanosecond, which tarfile's own float would round.
        seconds, fraction = divmod((folder / member.name).stat().st_mtime_ns, 10**9)
        member.pax_headers = {"mtime": f"{seconds}.{fraction:09}"}
        return member

    with lzma.open(archive, "wb", preset=9) as file, tarfile.open(fileobj=file, mode="w") as tar:
        # Like goes beside like, as xz finds a copy only of what is near.
        for path in sorted(folder.rglob("*"), key=lambda path: (path.suffix, path.name, path)):
            tar.add(path, path.relative_to(folder), recursive=False, filter=describe)


def main():
    torch.set_num_threads(1)
    top = projects.origin(VERSION).parent
    top.mkdir()
    try:
        projects.origin(VERSION).mkdir()
        os.chdir(projects.origin(VERSION))
        generate_inputs()
        make_runs()
        make_batches()
        make_reviewed()
        make_trial()
        make_study()
        packed = Path(tempfile.mkdtemp(dir=top))
        shutil.copytree(".", packed / "project")
        record_expected(packed / "expected")
        (packed / "calls.json").write_text(json.dumps(calls, indent=2))
        (packed / "networks.json").write_text(json.dumps(dict(describe_networks()), indent=2))
        pack(packed, HERE / f"{VERSION}.tar.xz")
    finally:
        shutil.rmtree(top)


if __name__ == "__main__":
    main()
