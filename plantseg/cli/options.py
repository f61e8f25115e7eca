"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Inputs = Annotated[
    list[Path], Argument(metavar="INPUT", help="Images, or folders to search recursively.")
]
Task = Annotated[
    str | None,
    Option(metavar="TASK", help="herbarium or phenobench, if the model or data does not say."),
]
_MODEL = Option(
    "--model",
    metavar="MODEL",
    help="A run folder, model file, bundled name or hf:OWNER/REPO. Default: the bundled model.",
)
ModelName = Annotated[str | None, _MODEL]
OneModel = Annotated[list[str] | None, _MODEL]  # a list, so that a second one can be refused
Tta = Annotated[bool, Option("--tta", help="Merge the answers for flipped views; slower.")]
Force = Annotated[
    bool,
    Option("--force", help="Also take images that are black, out of focus or of the wrong kind."),
]
FailOver = Annotated[
    list[str] | None, Option(metavar="METRIC=VALUE", help="Exit with 3 above this value.")
]
InvertMasks = Annotated[
    bool | None,
    Option(
        "--invert-masks/--no-invert-masks",
        help="Whether masks are black on white. Without either, those that look it are refused.",
    ),
]
Dpi = Annotated[
    str | None,
    Option(
        metavar="N",
        help="The scans' resolution, column:NAME of --metadata, or `file` to trust their tags.",
    ),
]
MmPerPixel = Annotated[
    str | None,
    Option(
        metavar="N", help="The width of one pixel in millimetres, or column:NAME of --metadata."
    ),
]
Ruler = Annotated[
    bool,
    Option("--ruler/--no-ruler", help="Read each sheet's scale from its ruler."),
]
Leaves = Annotated[bool, Option("--leaves", help="Find and measure each leaf on a sheet.")]
Barcodes = Annotated[
    bool, Option("--barcodes", help="Read each sheet's barcode, which --metadata can join on.")
]
Rows = Annotated[
    bool, Option("--rows", help="Find crop rows, with their spacing, gaps and missing plants.")
]
AllowCoarse = Annotated[
    bool,
    Option(
        "--allow-coarse",
        help="Look for plants even in imagery so coarse that it would get only its cover.",
    ),
]
Plots = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Plots to sum up in plots.csv: a GeoPackage, GeoJSON or Shapefile, in any CRS.",
    ),
]
PlotsLayer = Annotated[
    str | None,
    Option(metavar="NAME", help="The layer of the plots' file, if it has several."),
]
Treatment = Annotated[
    str | None,
    Option(
        metavar="COLUMN,...",
        help="The plots' columns to take means by. Default: those named like treatment or variety.",
    ),
]
SprayThreshold = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Also write spray zones: the cells with more weed cover than this, such as 0.02.",
    ),
]
SprayBuffer = Annotated[
    float,
    Option(metavar="METRES", help="How far the spray zones reach beyond the weedy cells."),
]
WeedCell = Annotated[
    float,
    Option(metavar="METRES", help="The side of a cell of the weed map."),
]
Bands = Annotated[
    str | None,
    Option(
        metavar="R,G,B",
        help="The red, green, blue and any infrared bands, by name or by number from 1.",
    ),
]
IgnoreGeoreference = Annotated[
    bool,
    Option("--ignore-georeference", help="Read GeoTIFFs as plain images."),
]
Tile = Annotated[
    int | None,
    Option(metavar="PIXELS", help="The longest side of a field image to take in one pass."),
]
PredictSettings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a threshold of the model. May be repeated."),
]
Device = Annotated[
    str,
    Option(metavar="NAME", help="auto, cpu, mps, cuda, cuda:N, or several as cuda:0,1."),
]
Precision = Annotated[str, Option(metavar="NAME", help="auto, fp32, bf16 or fp16.")]
BatchSize = Annotated[
    int | None,
    Option(metavar="N", help="Images per pass of the network. Default: 8 on a GPU."),
]
Compile = Annotated[
    bool,
    Option("--compile", help="Use torch.compile: a slow start, then faster. For long jobs."),
]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Start again in --out. Corrections and notes are kept."),
]
Json = Annotated[bool, Option("--json", help="Print report.json on standard output.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]
MetadataFile = Annotated[
    Path | None,
    Option(
        "--metadata",
        metavar="FILE",
        help="A CSV file, workbook or Darwin Core Archive, joined by file name or barcode.",
    ),
]
MetadataKey = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column to join by. Default: the one that fits most images."),
]
Encoding = Annotated[
    str,
    Option(metavar="NAME", help="The encoding of your CSV files, such as cp1252 or cp1250."),
]
Shard = Annotated[
    str | None,
    Option(
        metavar="I/N",
        help="Do only this share, I from 0. A last run without it merges the reports.",
    ),
]
