"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Inputs = Annotated[
    list[str],
    Argument(
        metavar="INPUT",
        help="Images, or folders to search recursively. Or URLs, s3:// or gs:// prefixes, "
        "tables of URLs or Darwin Core Archives, whose images are fetched.",
    ),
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
OneModel = Annotated[list[str] | None, _MODEL]  # a list, so that a second one can be refused
Tta = Annotated[bool, Option("--tta", help="Merge the answers for flipped views; slower.")]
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
AllowCoarse = Annotated[
    bool,
    Option(
        "--allow-coarse",
        help="Look for plants even in imagery so coarse that it would get only its cover.",
    ),
]
Bands = Annotated[
    str | None,
    Option(
        metavar="R,G,B",
        help="The red, green, blue and any infrared bands, by name or by number from 1.",
    ),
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
    list[Path] | None,
    Option(
        "--metadata",
        metavar="FILE",
        help="A CSV file, workbook or Darwin Core Archive, joined by file name or barcode. "
        "May be repeated.",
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
