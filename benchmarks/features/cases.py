"""Each feature's command, and what its floor reads.

An option that a finished folder can gain is timed on one, so that the network's time does not hide
its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from floors import check, find_barcodes, read
from inputs import FINISHED, FORMATS

NETWORK = (
    "plantseg.inference.backends.onnx.OnnxBackend.forward",
    "plantseg.inference.backends.onnx.OnnxBackend.__init__",
    "plantseg.inference.backends.pytorch.TorchBackend.forward",
    "plantseg.inference.screening.guess_task",
)
TRAINING = (*NETWORK, "plantseg.training.step.TrainStep.__call__")
ONNX, GEO, TORCH = ("onnxruntime",), ("rasterio", "geopandas"), ("torch", "accelerate")
POSITIONAL = {"predict": "inputs", "count_leaves": "inputs", "prep": "source", "evaluate": "data"}
POSITIONAL |= {"plots": "mosaic", "study": "recipe", "export": "model"}
THUMBNAIL = 400
SHEET = 1500  # pixels; the longer side that a sheet's ruler and outline need
LABELS = ("out/semantics/*", "out/plant_instances/*", "out/leaf_instances/*")


@dataclass(frozen=True)
class Case:
    command: str
    arguments: dict[str, Any]
    needs: list[str]  # of the inputs
    reading: Callable[[], object]
    libraries: tuple[str, ...] = ()
    after: str | None = None  # a finished folder, a copy of which is the output folder
    essential: tuple[str, ...] = NETWORK  # functions whose own time is part of the floor
    only: str | None = None  # the one size that it has

    def command_line(self) -> list[str]:
        words = [{"evaluate": "eval"}.get(self.command, self.command.replace("_", "-"))]
        for name, value in self.arguments.items():
            option = f"--{name.replace('_', '-')}"
            if name == "settings":
                words += [f"--set={key}={setting}" for key, setting in value.items()]
            elif name == POSITIONAL.get(self.command):
                words.append(value)
            else:
                words += [option] if value is True else [option, str(value)]
        return words


def batch(source: str, command: str = "predict", **options: Any) -> Case:
    reading = partial(read, f"{source}/*", side=SHEET if source == "sheets" else None)
    arguments = {"inputs": source, "out": "out", **FINISHED[source], **options}
    return Case(command, arguments, [source], reading, ONNX + GEO * (source == "mosaic"))


def again(source: str, *reads: Callable[[], object], **options: Any) -> Case:
    def reading() -> None:
        for work in (partial(check, f"{source}/*"), *reads):
            work()

    files = [value.split("/")[0] for value in options.values() if "/" in str(value)]
    needs = [f"{source}-done", *(name for name in files if name != "out")]
    arguments = batch(source, **options).arguments
    return Case("predict", arguments, needs, reading, GEO * (source == "mosaic"), needs[0])


def of(*patterns: str, side: int | None = None) -> Callable[[], None]:
    return partial(read, *patterns, side=side)


def prep(source: str, **options: Any) -> Case:
    arguments = {"source": source, "task": "phenobench", "out": "out", **options}
    return Case("prep", arguments, [source], of(f"{source}/**/*", side=THUMBNAIL))


def training(command: str, needs: list[str], **arguments: Any) -> Case:
    arguments |= {"data": "dataset", "out": "out"}
    reading = of(*["dataset/train/*/*", "dataset/val/*/*"] * (8 if command == "study" else 2))
    libraries = (*TORCH, "matplotlib.figure")
    return Case(command, arguments, ["dataset", *needs], reading, libraries, essential=TRAINING)


PLOTS = {"plots": "trial/plots.gpkg"}
CASES = {
    "sheets": batch("sheets"),
    "sheets-tta": batch("sheets", tta=True),
    "sheets-count": batch("sheets", "count_leaves"),
    "sheets-rerun": again("sheets"),
    "sheets-cutouts": again("sheets", of("sheets/*", "out/*.png"), cutouts=True),
    "sheets-coco": again("sheets", of("out/*.png"), coco=True),
    "sheets-barcodes": again("sheets", partial(find_barcodes, "sheets/*"), barcodes=True),
    "sheets-leaves": batch("sheets", leaves=True),
    "many": batch("many"),
    "many-rerun": again("many"),
    "many-metadata": again("many", of("metadata/*"), metadata="metadata/all.csv"),
    "fields": batch("fields"),
    "fields-count": batch("fields", "count_leaves"),
    "fields-rerun": again("fields"),
    "fields-cutouts": again("fields", of("fields/*", LABELS[0]), cutouts=True),
    "fields-coco": again("fields", of(*LABELS), coco=True),
    "fields-rows": again("fields", rows=True),
    "fields-submission": again("fields", of(*LABELS), submission="out/labels.zip"),
    "photos": batch("photos"),
    "photos-tta": Case(**vars(batch("photos", tta=True)) | {"only": "small"}),
    "mosaic": batch("mosaic"),
    "mosaic-rerun": again("mosaic"),
    "mosaic-plots": again("mosaic", of("mosaic/*", "trial/plots.gpkg", *LABELS), **PLOTS),
    "mosaic-rows": again("mosaic", of(*LABELS), rows=True),
    "plots": Case(
        "plots",
        {"mosaic": "mosaic/0.tif", "corners": "trial/corners.gpkg", "out": "out"}
        | {"ranges": 20, "columns": 20, "first_range": "north", "first_column": "west"},
        ["mosaic", "trial"],
        of("mosaic/*", "trial/corners.gpkg"),
        GEO,
    ),
    **{f"prep-{name}": prep(name) for name in FORMATS},
    "prep-to-coco": prep("label-images", coco=True),
    "prep-predictions": Case(
        "prep",
        {"source": "sheets-accepted", "out": "out", "split": "100/0/0"},
        ["sheets-accepted"],
        of("sheets/*", "sheets-accepted/*.png", side=THUMBNAIL),
    ),
    "eval-predictions": Case(
        "evaluate",
        {"data": "truth", "predictions": "fields-done", "out": "out"},
        ["fields-done"],
        of("truth/*/*", "fields-done/*/*.png", side=THUMBNAIL),
    ),
    "eval-model": Case(
        "evaluate", {"data": "truth", "out": "out"}, ["fields"], of("truth/*/*"), ONNX
    ),
    "train-and-validate": training(
        "train", [], init="herbarium-sheets", settings={"epochs": 2, "epoch_size": 8}
    ),
    "study": Case(
        **vars(training("study", ["recipe"], recipe="recipe/study.yaml")) | {"only": "large"}
    ),
    "export": Case(
        "export",
        {"model": "herbarium-sheets", "out": "out/model.onnx"},
        [],
        lambda: None,
        ("torch", "onnxscript", "onnxruntime"),
        essential=("torch.onnx.export",),
        only="large",
    ),
}
