"""What a batch is asked to do: its own options, and those that its tasks declare."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, cast

from pydantic import create_model, field_validator, model_validator

from plantseg.errors import UsageError
from plantseg.io.text import UTF8
from plantseg.series.options import SeriesOptions
from plantseg.settings import Assignments
from plantseg.task.options import Option, Options
from plantseg.tasks import all_tasks
from plantseg.trials.flight_options import FlightOptions
from plantseg.trials.options import TrialOptions

MODEL, UNITS, MOSAICS = "Task, model and settings", "Real units", "Mosaics"
COLUMNS, CHECKS, HARDWARE = "Your own columns", "Checks", "Hardware"
ELSEWHERE = "Images that are fetched"


class Request(SeriesOptions, FlightOptions, TrialOptions):
    """The options that both commands have. `request_type` adds the rest."""

    command: ClassVar[str]

    # These make the job, so a run that lacks them is another job.
    model: Annotated[
        str | Path | None,
        Option(
            "A run folder, model file, bundled name or hf:OWNER/REPO. Default: the bundled model.",
            "MODEL",
            MODEL,
            kept=False,
        ),
    ] = None
    task: Annotated[
        str | None,
        Option("herbarium or phenobench, if the model does not say.", "TASK", MODEL, kept=False),
    ] = None
    tta: Annotated[
        bool, Option("Merge the answers for flipped views; slower.", group=MODEL, kept=False)
    ] = False
    settings: Annotated[
        Assignments,
        Option(
            "Change a threshold of the model. May be repeated.",
            "KEY=VALUE",
            MODEL,
            kept=False,
            flag="set",
        ),
    ] = None
    tile: Annotated[
        int | None,
        Option(
            "The longest side of a field image to take in one pass.", "PIXELS", HARDWARE, kept=False
        ),
    ] = None

    dpi: Annotated[
        float | str | None,
        Option(
            "The scans' resolution, column:NAME of --metadata, or `file` to trust their tags.",
            "N",
            UNITS,
        ),
    ] = None
    mm_per_pixel: Annotated[
        float | str | None,
        Option("The width of one pixel in millimetres, or column:NAME of --metadata.", "N", UNITS),
    ] = None
    allow_coarse: Annotated[
        bool,
        Option(
            "Look for plants even in imagery so coarse that it would get only its cover.",
            group=UNITS,
        ),
    ] = False
    bands: Annotated[
        str | Sequence[int | str] | None,
        Option(
            "The red, green, blue and any infrared bands, by name or by number from 1.",
            "R,G,B",
            MOSAICS,
        ),
    ] = None
    ignore_georeference: Annotated[
        bool, Option("Read GeoTIFFs as plain images.", group=MOSAICS)
    ] = False
    metadata: Annotated[
        Path | list[Path] | None,
        Option(
            "A CSV file, workbook or Darwin Core Archive, joined by file name or barcode. "
            "May be repeated.",
            "FILE",
            COLUMNS,
        ),
    ] = None
    metadata_key: Annotated[
        str | None,
        Option(
            "The column to join by. Default: the one that fits most images.",
            "COLUMN",
            COLUMNS,
            needs="metadata",
        ),
    ] = None
    encoding: Annotated[
        str,
        Option(
            "The encoding of --metadata, such as cp1252, if it is not UTF-8.",
            "NAME",
            COLUMNS,
            needs="metadata",
        ),
    ] = UTF8
    by: Annotated[
        str | None,
        Option(
            "Also write groups.csv: the means by these columns of the metadata, such as species.",
            "COLUMN,...",
            COLUMNS,
        ),
    ] = None
    darwin_core: Annotated[
        bool,
        Option(
            "Also write measurementorfact.csv: each sheet's figures, by its occurrenceID.",
            group=COLUMNS,
        ),
    ] = False
    force: Annotated[
        bool,
        Option("Also take images that are black, out of focus or of the wrong kind.", group=CHECKS),
    ] = False

    # These concern one run.
    allow_host: Annotated[
        str | list[str] | None,
        Option(
            "A host on this machine or a private network that a table or an archive may name. "
            "May be repeated.",
            "HOST",
            ELSEWHERE,
            kept=False,
        ),
    ] = None
    url_column: Annotated[
        str | None,
        Option(
            "The column of a table that has the images' addresses, if several might.",
            "COLUMN",
            ELSEWHERE,
            kept=False,
        ),
    ] = None
    connections: Annotated[
        int | None,
        Option(
            "Requests to each host at once. Default: 4, or 16 to a bucket.",
            "N",
            ELSEWHERE,
            kept=False,
        ),
    ] = None
    fail_over: Annotated[
        Assignments, Option("Exit with 3 above this value.", "METRIC=VALUE", CHECKS, kept=False)
    ] = None
    device: Annotated[
        str,
        Option(
            "auto, cpu, mps, cuda, cuda:N, or several as cuda:0,1.", "NAME", HARDWARE, kept=False
        ),
    ] = "auto"
    precision: Annotated[str, Option("auto, fp32, bf16 or fp16.", "NAME", HARDWARE, kept=False)] = (
        "auto"
    )
    batch_size: Annotated[
        int | None,
        Option("Images per pass of the network. Default: 8 on a GPU.", "N", HARDWARE, kept=False),
    ] = None
    compile: Annotated[
        bool,
        Option(
            "Use torch.compile: a slow start, then faster. For long jobs.",
            group=HARDWARE,
            kept=False,
        ),
    ] = False
    shard: Annotated[
        str | None,
        Option(
            "Do only this share, I from 0. A last run without it merges the reports.",
            "I/N",
            HARDWARE,
            kept=False,
        ),
    ] = None
    overwrite: Annotated[
        bool,
        Option("Start again in --out. Corrections and notes are kept.", group="Output", kept=False),
    ] = False

    @property
    def exports(self) -> "Exports":
        """`count-leaves` has no labels to export."""
        return self if isinstance(self, Exports) else Exports()

    @property
    def band_list(self) -> str | None:
        return None if self.bands is None else str(self.bands)

    def lacks_need(self, name: str) -> bool:
        """Whether an option qualifies others, which are all off."""
        needed = self.about(name).needs_one_of
        return bool(needed) and all(is_off(getattr(self, other)) for other in needed)

    @field_validator("bands")
    @classmethod
    def _bands_as_text(cls, bands: str | Sequence[int | str] | None) -> str | None:
        if bands is None:
            return None
        text = bands if isinstance(bands, str) else ",".join(map(str, bands))
        if len(text.split(",")) not in (3, 4):
            raise UsageError(
                f"--bands takes red, green and blue, as 3,2,1, and then any infrared; not {text}"
            )
        return text

    @field_validator("metadata")
    @classmethod
    def _one_file_stands_alone(cls, files: Path | list[Path] | None) -> Path | list[Path] | None:
        return files[0] if isinstance(files, list) and len(files) == 1 else files or None

    @model_validator(mode="after")
    def _each_has_what_it_needs(self) -> Self:
        for name, field in type(self).model_fields.items():
            if getattr(self, name) != field.default and self.lacks_need(name):
                needed = " or ".join(map(self.flag, self.about(name).needs_one_of))
                raise UsageError(f"{self.flag(name)} needs {needed}")
        return self


def is_off(value: object) -> bool:
    return value is None or value is False


class Exports(Options):
    cutouts: Annotated[bool, Option("Also write each image's plants on white, in cutouts/.")] = (
        False
    )
    coco: Annotated[bool, Option("Also write coco.json, with boxes and scores.")] = False
    polygons: Annotated[
        bool, Option("Write coco.json with polygons, as Label Studio needs.", needs="coco")
    ] = False
    submission: Annotated[
        Path | None, Option("Also pack the labels for PhenoBench's server.", "FILE.zip", kept=False)
    ] = None


@cache
def request_type(command: str) -> type[Request]:
    """The model of all the options of `predict` or `count-leaves`."""
    declared = dict.fromkeys(own for task in all_tasks() for own in task.options(command))
    bases: Any = (Request, *([Exports] if command == "predict" else []), *declared)
    model = cast(type[Request], create_model("Request", __base__=bases))
    model.command = command
    return model
