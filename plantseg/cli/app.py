"""The commands and their options. Nothing heavy is imported until one of them runs.

Each option has the name of the API's parameter, so a command passes its own on as they are.
"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Context, Exit, Option, Typer, echo

import plantseg
from plantseg.cli import options as opt
from plantseg.cli.declared import GIVEN, DeclaredOptions
from plantseg.cli.help import GroupedHelp
from plantseg.cli.json_errors import JsonErrors

app = Typer(
    cls=JsonErrors,
    help="Masks, counts and tables from plant images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
command = partial(app.command, cls=GroupedHelp)
KEPT = (
    "The folder keeps what to measure and write, the scale, the metadata and the plots for later "
    "runs. Any of them can be turned off, as by --no-metadata."
)


def main() -> None:
    app(prog_name="plantseg")


def run(function: str, options: dict[str, Any]) -> None:
    from plantseg.cli import console  # which `--help` can do without

    console.run(function, options)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"plantseg {plantseg.__version__}")
        raise Exit


@app.callback()
def _common(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@command()
def prep(
    source: Annotated[
        Path | None,
        Argument(
            metavar="SOURCE",
            help="A folder or zip of images and labels, one label file, or what predict wrote.",
        ),
    ] = None,
    task: opt.Task = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: data/TASK.")] = None,
    synthetic: Annotated[
        int | None, Option(metavar="N", help="Generate N labelled images instead.")
    ] = None,
    size: Annotated[
        int | None, Option(metavar="PIXELS", help="The height of generated images. Default: 1024.")
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="TRAIN/VAL/TEST", help="Default: the source's own splits, or 60/20/20."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For the split, and for generated images.")] = 0,
    group_by: Annotated[
        str | None,
        Option(metavar="REGEX", help="Keep images in one split if this matches the same text."),
    ] = None,
    split_from: Annotated[
        Path | None, Option(metavar="FILE", help="A table with the columns image and split.")
    ] = None,
    encoding: opt.Encoding = "utf-8",
    mm_per_pixel: Annotated[
        float | None, Option(metavar="N", help="The images' scale, for training and scoring.")
    ] = None,
    invert_masks: opt.InvertMasks = None,
    class_map: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=CLASS",
            help="What a class name, pixel value or #rrggbb colour stands for. May be repeated.",
        ),
    ] = None,
    images: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Where the images are, if not with their labels; for a GIS file, its mosaic.",
        ),
    ] = None,
    coco: Annotated[
        bool, Option("--coco", help="Also write each split's labels as coco.json.")
    ] = False,
    polygons: Annotated[
        bool, Option("--polygons", help="With --coco, write polygons, as Label Studio needs.")
    ] = False,
    one_plant: Annotated[
        bool, Option("--one-plant", help="Each image's labelled leaves are those of one crop.")
    ] = False,
    crops_only: Annotated[
        bool, Option("--crops-only", help="Weeds were not labelled, so the rest is soil or weed.")
    ] = False,
    no_weeds: Annotated[
        bool, Option("--no-weeds", help="No weed was labelled because the images have none.")
    ] = False,
    labels_hold: Annotated[
        str | None,
        Option(metavar="classes|leaves", help="What a field's labels/ or masks/ folder holds."),
    ] = None,
    bare: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN", help="Images with no annotation that show no plant; '*' for all."
        ),
    ] = None,
    areas: Annotated[
        str | None,
        Option(metavar="FILE|all", help="For points from a GIS: where every crop is marked."),
    ] = None,
    areas_layer: Annotated[
        str | None, Option(metavar="NAME", help="The layer of that file, if it has several.")
    ] = None,
    points_layer: Annotated[
        str | None, Option(metavar="NAME", help="The layer of points, if SOURCE has several.")
    ] = None,
    bands: Annotated[
        str | None, Option(metavar="R,G,B", help="The mosaic's bands, as for predict.")
    ] = None,
    overwrite: opt.Overwrite = False,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Pair, check and split labelled images into a dataset."""
    run("prep", locals())


@command()
def train(
    task: opt.Task = None,
    data: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Default: data/TASK. May be repeated.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/TASK-NETWORK.")] = None,
    arch: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For phenobench: mask2former (the paper's, and the default), compact or field. "
            "For herbarium: multikernel (the paper's, and the default), light, leaves, the paper's "
            "comparisons (bottleneck, unet-block, shoaib, kaur, hussein), or a "
            "segmentation-models-pytorch architecture such as unetplusplus.",
        ),
    ] = None,
    backbone: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For phenobench: r50 (the default), swinl, or a timm model; compact and field are "
            "short for that --arch. "
            "For herbarium: the encoder of --arch.",
        ),
    ] = None,
    init: Annotated[
        str | None,
        Option(metavar="MODEL", help="Starting weights: coco, imagenet, none, or any model."),
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A YAML file of settings.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Short for --set seed=N.")] = None,
    max_minutes: Annotated[
        float | None, Option(metavar="N", help="Squeeze the whole schedule into this time.")
    ] = None,
    trainer: Annotated[
        str | None,
        Option(metavar="NAME", help="Whose loop runs: plantseg (the default) or detectron2."),
    ] = None,
    track: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Also log to tensorboard, wandb, mlflow or another tracker."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the run in --out; it needs no other option.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List every setting and check the data; write nothing.")
    ] = False,
    device: opt.Device = "auto",
    precision: opt.Precision = "auto",
    compile: opt.Compile = False,
    overwrite: opt.Overwrite = False,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Train a model on a dataset."""
    run("train", locals())


@command("eval")
def evaluate(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Datasets, or the folders of single splits.")
    ],
    model: opt.OneModel = None,
    predictions: Annotated[
        Path | None, Option(metavar="DIR", help="Score these files instead of a model.")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="MODEL", help="Also score this model, and compare the two.")
    ] = None,
    task: opt.Task = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, val (the default) or test.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/eval/DATA.")] = None,
    fail_under: Annotated[
        list[str] | None, Option(metavar="METRIC=VALUE", help="Exit with 3 below this value.")
    ] = None,
    fail_over: opt.FailOver = None,
    fail_on_regression: Annotated[
        list[str] | None,
        Option(metavar="METRIC=MARGIN", help="Exit with 3 if worse than --baseline by more."),
    ] = None,
    metadata: opt.MetadataFile = None,
    metadata_key: opt.MetadataKey = None,
    encoding: opt.Encoding = "utf-8",
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also score each value of this metadata column.")
    ] = None,
    invert_masks: opt.InvertMasks = None,
    tta: opt.Tta = False,
    settings: opt.PredictSettings = None,
    dpi: Annotated[
        str | None,
        Option(metavar="N", help="The scans' resolution, or `file` to trust their tags."),
    ] = None,
    mm_per_pixel: Annotated[
        str | None, Option(metavar="N", help="The width of one pixel in millimetres.")
    ] = None,
    allow_coarse: opt.AllowCoarse = False,
    tile: opt.Tile = None,
    device: opt.Device = "auto",
    precision: opt.Precision = "auto",
    batch_size: opt.BatchSize = None,
    compile: opt.Compile = False,
    overwrite: opt.Overwrite = False,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Score a model, or saved predictions, against labels."""
    if model and len(model) > 1:
        raise BadParameter("give one model; compare two with --baseline", param_hint="--model")
    run("evaluate", locals() | {"model": model[0] if model else None})


@command(cls=DeclaredOptions, epilog=KEPT)
def predict(
    context: Context,
    inputs: opt.Inputs,
    out: Annotated[Path, Option(metavar="DIR", help="Where masks and tables go.")],
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Write masks and tables for images. Run it again to finish a stopped batch."""
    own = {"inputs": inputs, "out": out, "json": json, "quiet": quiet}
    run("predict", own | context.meta[GIVEN])


@command(cls=DeclaredOptions, epilog=KEPT)
def count_leaves(
    context: Context,
    inputs: opt.Inputs,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: runs/count-leaves/INPUT.")
    ] = None,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Count the leaves in images, writing tables only."""
    own = {"inputs": inputs, "out": out, "json": json, "quiet": quiet}
    run("count_leaves", own | context.meta[GIVEN])


@command()
def plots(
    mosaic: Annotated[Path, Argument(metavar="MOSAIC", help="A mosaic that shows the trial.")],
    corners: Annotated[
        str,
        Option(
            metavar='"X,Y X,Y X,Y X,Y"',
            help="The trial's outer corners, as longitude and latitude or in the mosaic's CRS: "
            "first the one at plot 1, then the one at the other end of range 1. "
            "Or a GeoPackage, GeoJSON, Shapefile, KML or CSV file: one polygon, or four points.",
        ),
    ],
    ranges: Annotated[int, Option(metavar="N", help="How many lines of plots the trial has.")],
    columns: Annotated[int, Option(metavar="N", help="How many plots each range has.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/plots/MOSAIC.")] = None,
    corners_layer: Annotated[
        str | None,
        Option(metavar="NAME", help="The layer of the corners' file, if it has several."),
    ] = None,
    first_range: Annotated[
        str | None,
        Option(
            metavar="SIDE",
            help="Where range 1 lies, such as south; the corners may then come in any order.",
        ),
    ] = None,
    first_column: Annotated[
        str | None, Option(metavar="SIDE", help="Where column 1 lies, such as west.")
    ] = None,
    alley: Annotated[float, Option(metavar="METRES", help="The gap between ranges.")] = 0,
    column_alley: Annotated[float, Option(metavar="METRES", help="The gap between columns.")] = 0,
    buffer: Annotated[
        float, Option(metavar="METRES", help="Leave out this much at every edge of each plot.")
    ] = 0,
    numbering: Annotated[
        str | None,
        Option(
            metavar="serpentine|row-wise",
            help="Whether plot numbers run to and fro, or from the same side in each range.",
        ),
    ] = None,
    first_plot: Annotated[
        int | None,
        Option(metavar="N", help="The first plot's number. Default: 1, or the field book's."),
    ] = None,
    field_book: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A workbook or CSV file, joined by range and column or by plot."
        ),
    ] = None,
    field_book_key: Annotated[
        str | None,
        Option(
            metavar="PLOT|RANGE,COLUMN", help="Its columns to join by, if their names are unusual."
        ),
    ] = None,
    encoding: opt.Encoding = "utf-8",
    bands: opt.Bands = None,
    overwrite: opt.Overwrite = False,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Lay out a trial's grid of plots, for predict --plots."""
    run("plots", locals())


@command()
def review(
    out: Annotated[Path, Argument(metavar="OUT", help="A folder from predict or count-leaves.")],
    port: Annotated[int, Option(metavar="N", help="Default: any free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    images: Annotated[
        Path | None,
        Option(metavar="PATH", help="Where the images are, or the file that lists them, if moved."),
    ] = None,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Check and correct a batch in the browser."""
    run("serve_review", locals() | {"announce": partial(echo, err=json)})


@command()
def study(
    recipe: Annotated[Path, Argument(metavar="RECIPE", help="A YAML file that lists variants.")],
    data: Annotated[Path | None, Option(metavar="DIR", help="Default: data/TASK.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/study/RECIPE.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe. May be repeated."),
    ] = None,
    metadata: opt.MetadataFile = None,
    metadata_key: opt.MetadataKey = None,
    encoding: opt.Encoding = "utf-8",
    shard: opt.Shard = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the recipe and list its trainings; write nothing.")
    ] = False,
    device: opt.Device = "auto",
    precision: opt.Precision = "auto",
    overwrite: opt.Overwrite = False,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Train and compare variants over repeated splits or seeds. Run it again to resume."""
    run("study", locals())


@command()
def export(
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="A run folder, model file, bundled name or hf:OWNER/REPO."),
    ],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    labels: Annotated[
        bool,
        Option("--labels", help="Have a field model return labels and tables, and not logits."),
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace any file at --out. An edited one is set aside.")
    ] = False,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Write a model as ONNX, to use without plantseg."""
    run("export", locals())
