"""What earlier releases wrote, in today's terms. No other module knows their formats.

Format 1 is that of plantseg 0.1 and 0.2, and format 2 that of 0.3. Format 3 had room for only one
optional layer, and format 4 did not say at which resolution labels were made. `Upgrade` restates a
folder's job, options and records once. Format 1 left many files unrecorded, and `Legacy` says what
is known of one, when it is asked about.
"""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.geotiff import sidecars
from plantseg.io.images.read import Resolution
from plantseg.runtime.files import (
    BOOKKEEPING,
    JOB_RECORD,
    digest,
    file_digest,
    file_hash,
    json_digest,
    relative,
    stamp,
    write_atomically,
)
from plantseg.store.identity import FileIdentity, identify
from plantseg.store.job import Job, job_key
from plantseg.store.journal import CORRECTION, IMAGE, JOURNALS, Unit, Written
from plantseg.store.misreadings import Tags, was_misread_before_0_3

FORMAT = 5
# It is read first, so that it outranks the old journals until they are deleted.
UPGRADED_JOURNAL = JOURNALS.replace("*", "0-0-upgraded")
ARGUMENTS = f"{BOOKKEEPING}/arguments.json"  # format 2 kept the latest run's options here

# Format 1 named a bundled model by its hash, so that new weights would have made another job.
RELEASED_WEIGHTS = {
    "c82b6d02da71802bf703987ae2185c5abdde560b2821a15190d2b23c586e8dca": "herbarium-sheets",
    "27d831d31df76ad934484ca7fe37d16592a1be324cf6d6e84e031570f910411c": "field-rosettes",
}
MEASUREMENTS = {
    ("herbarium", "predict"): "plant size",
    ("herbarium", "count-leaves"): "leaf count",
    ("phenobench", "predict"): "plants and leaves",
    ("phenobench", "count-leaves"): "plants",
}
# The size of such a file says next to nothing about its content.
UNCOMPRESSED = (".tif", ".tiff", ".bmp", ".ppm", ".pgm")
ROUNDING_ERROR = 1e-15  # in a cover; far less than one pixel of any image
MM_PER_INCH = 25.4
# Format 1 recorded only each image's own files. These are the others that it wrote.
REPORTS = re.compile(
    r"((shards|scores)/.*/)?(report\.(json|html)|(curves|groups)\.png|contact_sheet\.jpg)"
    r"|model\.safetensors|state\.pt|metrics\.json"
)
TABLES = re.compile(
    r"((shards|scores)/.*/)?(images|plants|leaves|plots|groups|history|runs|summary|splits)\.csv"
    r"|coco\.json"
)
DATASET = re.compile(r"(train|val|test)/(images|masks|semantics|\w+_instances|\w+_visibility)/.+")
# `prep` made the first of these before it replaced a dataset, and then renamed it to the second.
SWAPPING, PREPARED = PREP_MARKERS = (f"{BOOKKEEPING}/swapping", f"{BOOKKEEPING}/prepared")

Values = dict[str, Any]


def needs_upgrade(folder: Path, saved: Values) -> bool:
    """`saved` is what job.json holds. Without that file, only the records could tell."""
    if not saved:
        return any((folder / BOOKKEEPING).glob(JOURNALS))
    is_dataset = saved["job"].get("command") == "prep"  # their records have never changed
    return bool(saved["format"] < FORMAT and not (is_dataset and saved["format"] > 1))


class Upgrade:
    """A folder's job and journal in today's format. The folder is unchanged until `install`."""

    def __init__(self, folder: Path, saved: Values, images: Path | None) -> None:
        """`images` is the folder of the images, if the caller knows it."""
        self._folder, self._images = folder, images
        self.saved = self._job_record(saved) if saved else {}
        self._temporary = TemporaryDirectory()
        self.journals = Path(self._temporary.name)
        with (self.journals / UPGRADED_JOURNAL).open("w") as file:
            for values in self._latest_records():
                file.write(json.dumps(values, separators=(",", ":")) + "\n")

    def install(self) -> None:
        """The caller holds the folder's lock. A kill at any point loses nothing."""
        books = self._folder / BOOKKEEPING
        old = set(books.glob(JOURNALS)) - {books / UPGRADED_JOURNAL}
        content = (self.journals / UPGRADED_JOURNAL).read_bytes()
        write_atomically(books / UPGRADED_JOURNAL, content, durable=True)
        if self.saved:
            content = json.dumps(self.saved, indent=2).encode()
            write_atomically(self._folder / JOB_RECORD, content, durable=True)
        for path in (*old, self._folder / ARGUMENTS):
            path.unlink(missing_ok=True)

    def _job_record(self, saved: Values) -> Values:
        if saved["format"] == 1:  # the old job stays, to explain the files that it left
            saved = {"job": _job(saved["job"]), "format_1": saved["job"]}
        job = saved["job"]
        if "inputs" in job and "options" not in saved:
            if not job["inputs"]["relative"] and self._reported_root:
                inputs = {"relative": [relative(self._reported_root, self._folder)]}
                job = job | {"inputs": job["inputs"] | inputs}
            saved = saved | {"job": job, "options": self._options()}
        return saved | {"format": FORMAT}

    def _options(self) -> Values:
        if (self._folder / ARGUMENTS).exists():
            options = json.loads((self._folder / ARGUMENTS).read_bytes())
        else:
            options = dict(self._reported)
            source, mm = options.pop("scale_source", None), options.pop("mm_per_pixel", None)
            if source == "mm-per-pixel":
                options["mm_per_pixel"] = mm
            elif source:
                options["dpi"] = round(MM_PER_INCH / mm, 6) if mm else source
            for name in ("plots", "metadata"):  # they were named from an unknown working folder
                found = options.get(name) and Path(options[name]).exists()
                options[name] = relative(Path(options[name]), self._folder) if found else None
        for name in ("plots", "metadata"):
            options[name] = {"places": [options[name]]} if options.get(name) else None
        options.pop("settings", None)
        return {name: value for name, value in options.items() if value is not None}

    def _latest_records(self) -> Iterator[Values]:
        """Two passes, so that memory holds only each unit's version."""
        latest: dict[tuple[str, ...], int] = {}
        for values in self._lines():
            unit = tuple(values["unit"])
            latest[unit] = max(values["version"], latest.get(unit, 0))
        for values in self._lines():
            if latest.get(unit := tuple(values["unit"])) == values["version"]:
                del latest[unit]
                if unit[0] in (IMAGE, CORRECTION) and (data := values["data"]):
                    if "reading" not in data:
                        data = self._image_data(unit[1], data, values["files"])
                    if "stale_layers" not in data:
                        data = _format_4_data(data)
                    if "resolution" not in data["model"]:
                        data = self._with_tags_read_again(unit[1], _format_5_data(data))
                    values["data"] = data
                yield values | {"version": values["version"] + 1}

    def _lines(self) -> Iterator[Values]:
        for path in sorted((self._folder / BOOKKEEPING).glob(JOURNALS)):
            with path.open("rb") as file:
                for line in file:
                    try:
                        values = json.loads(line)
                        if "unit" not in values:
                            values = _format_2_record(self.saved["format_1"], values)
                    except (ValueError, LookupError, TypeError):  # a kill may leave half a line
                        continue
                    yield values

    def _image_data(self, image: str, data: Values, files: dict[str, Values]) -> Values:
        """From format 2. The labels' records in `files` learn what kind of pixels they hold."""
        row, layers = data["tables"]["images"][0], data["layers"]
        row.pop("corrected", None)
        labels = {layer: files[name] for layer, name in layers.items() if name in files}
        for layer, written in labels.items() if not data["mosaic"] else ():
            written["labels"] = "uint8" if layer == "masks" else "uint16"
        is_edited = any(written.get("edit") for written in labels.values())
        source = self._source(image, data["source"], files, is_edited)
        path = self._path_of(image)

        # Each key of 0 marks what a release got wrong, so that it is done again.
        measurements, reader = dict.fromkeys(data["measurements"], "1"), 1
        if "backend" not in data["model"]:  # predicted before 0.3
            if path and was_misread_before_0_3(path):
                reader = 0
            for name in measurements:  # one speck set a plant's size; a mosaic's collar was soil
                if name == "plant size" or data["mosaic"]:
                    measurements[name] = "0"

        parts = {}
        for table in data.get("long_tables", ()):
            own = digest(f"{image}/{table}".encode(errors="surrogateescape"))
            parts[f"tables/{table}"] = f"{BOOKKEEPING}/tables/{own}.npz"
        resolution = data.get("resolution", 0)
        return {
            "source": vars(source),
            "layers": layers,
            "parts": parts,
            "model": data["model"],
            "reading": {
                "version": reader,
                "own_scale": data.get("own_scale"),
                "allow_coarse": bool(resolution and data["allow_coarse"]),
                "beside": list(map(file_digest, sidecars(path))) if path and data["mosaic"] else [],
            },
            "resolution": resolution,
            "dpi": data["dpi"],
            "optional": data.get("optional"),
            "measurements": measurements,
            "tables": data["tables"],
            "mosaic": data["mosaic"],
            "plots_on_map": data.get("plots_on_map", []),
        }

    def _with_tags_read_again(self, image: str, data: Values) -> Values:
        """From format 4. A reader's version of 0 has the image predicted again."""
        if data["mosaic"] or not (path := self._path_of(image)):
            return data
        job, then = self.saved.get("job", {}), data["dpi"] and tuple(data["dpi"])
        tags, is_field = Tags.of(path, then), job.get("task") == "phenobench"
        if tags.was_turned:  # its labels lie the wrong way, so not even a correction fits it
            source = FileIdentity(data["source"]["stamp"][:1], json_digest(["turned", image]))
            data = data | {"source": vars(source)}
        row = data["tables"]["images"][0]
        # Imagery too coarse or too dark to show a plant passed for bare soil.
        is_bare = is_field and row.get("crops") == row.get("weeds") == 0
        is_coarse = is_field and tags.is_from_high_up and not job.get("scale")
        if is_bare or is_coarse or (job.get("scale") == "file" and tags.dpi != then):
            data = data | {"reading": data["reading"] | {"version": 0}}
        return data | {"dpi": tags.dpi}

    def _path_of(self, image: str) -> Path | None:
        return next((root / image for root in self._roots if (root / image).is_file()), None)

    def _source(
        self, image: str, source: Values, files: dict[str, Values], is_edited: bool
    ) -> FileIdentity:
        if file := source["digest"]:  # of its bytes, by which review.csv lists it
            # With no more than its size, it is looked at again, and its pixels become known.
            is_reviewed = is_edited or file in self._verdicts
            return FileIdentity(source["stamp"][: 1 if is_reviewed else None], file, alias=file)
        with suppress(BadFileError):
            if path := self._format_1_image(image, source["stamp"], files):
                return identify(path)
        return FileIdentity(source["stamp"][:1], json_digest(["unknown", image]))

    def _format_1_image(self, image: str, then: list[int], files: dict[str, Values]) -> Path | None:
        """Format 1 kept only an image's size and time, and a plain copy changes the time."""
        times = [(stamp(self._folder / name) or [])[:2] == w["stamp"] for name, w in files.items()]
        was_copied = bool(times) and not any(times) and not image.lower().endswith(UNCOMPRESSED)
        compared = 1 if was_copied else 2
        for root in self._roots:
            if (stamp(root / image) or [])[:compared] == then[:compared]:
                return root / image
        return self._by_size_and_time.get(tuple(then[:2]))  # it may have been renamed

    @cached_property
    def _by_size_and_time(self) -> dict[tuple[int, ...], Path | None]:
        """None where several files are alike."""
        found: dict[tuple[int, ...], Path | None] = {}
        for path in self._roots[0].rglob("*") if self._roots else ():
            key = tuple((stamp(path) or [])[:2])
            found[key] = None if key in found else path
        return found

    @cached_property
    def _roots(self) -> list[Path]:
        places = self.saved.get("job", {}).get("inputs", {}).get("relative", ())
        recorded = [self._folder / place for place in places[:1]]
        recorded = [place if place.is_dir() else place.parent for place in recorded]
        return [root for root in (self._images, *recorded) if root and root.is_dir()]

    @cached_property
    def _verdicts(self) -> set[str]:
        path = self._folder / "review.csv"
        text = path.read_bytes().replace(b"\0", b"").decode("latin-1") if path.is_file() else ""
        return set(re.findall("[0-9a-f]{32}", text))

    @cached_property
    def _reported(self) -> Values:
        try:
            return dict(json.loads((self._folder / "report.json").read_bytes())["settings"])
        except (OSError, ValueError, LookupError, TypeError):
            return {}

    @property
    def _reported_root(self) -> Path | None:
        """Where format 1's images were. Only the report said so."""
        return Path(self._reported["input_root"]) if "input_root" in self._reported else None


def _format_4_data(data: Values) -> Values:
    optional = [data["optional"]] if data["optional"] else []
    stale = optional if data.pop("optional_is_stale", False) else []
    return data | {"optional": optional, "stale_layers": stale}


def _format_5_data(data: Values) -> Values:
    """A field's rows are mended here, as `count-leaves` has no labels to measure again."""
    resolution = [Resolution.FINE, Resolution.COARSE, Resolution.TOO_COARSE][data["resolution"]]
    made_at = Resolution.TOO_COARSE if data["model"].get("instead") else resolution
    for tables in filter(None, [data["tables"], data.get("predicted")]):
        if 0 < (tables["images"][0].get("weed_cover") or 0) < ROUNDING_ERROR:
            tables["images"][0]["weed_cover"] = 0.0
        for plant in tables.get("plants", ()):
            if plant["class"] != "crop":  # its leaves were never counted
                plant["leaf_count"] = None
    measurements = data["measurements"]
    # A mosaic's plants are in other files, and --allow-coarse raised no flag.
    if data["mosaic"] or data["reading"]["allow_coarse"]:
        measurements = dict.fromkeys(measurements, "0")
    model = data["model"] | {"resolution": made_at}
    return data | {"model": model, "resolution": resolution, "measurements": measurements}


def _job(old: Job) -> Job:
    if "inputs" not in old:
        return old
    job = {key: value for key, value in old.items() if key not in ("layers", "resolution")}
    model = RELEASED_WEIGHTS.get(old["model"], old["model"])
    return job | {"model": model, "inputs": {"relative": [], "absolute": old["inputs"]}}


def _format_2_record(old_job: Job, values: Values) -> Values:
    """From a line of format 1's journal."""
    files, job, survey = values["files"], _job(old_job), values.get("survey")
    layers = {}
    for layer in old_job["layers"]:
        own = [name for name in files if layer == "masks" or name.startswith(f"{layer}/")]
        if own := [name for name in own if name.endswith(".tif" if survey else ".png")]:
            layers[layer] = min(own, key=len)
    for row in (*values["tables"]["images"], *values["tables"].get("plots", ())):
        if row.get("crop_cover") is not None:
            row["plant_cover"] = row["crop_cover"] + row["weed_cover"]
    data = {
        "source": {"digest": None, "stamp": values["source"] or [0, 0]},
        "layers": layers,
        "model": {"name": RELEASED_WEIGHTS.get(old_job["model"], ""), "hash": old_job["model"]},
        "measurements": [MEASUREMENTS[job["task"], job["command"]]],
        "mosaic": survey,
        "tables": values["tables"],
        "dpi": values["dpi"],
    }
    key = job_key(job) if values["tables"]["images"][0]["status"] == "ok" else ""
    unit = [IMAGE, values["image"]]
    return {"unit": unit, "key": key, "files": files, "data": data, "version": values["version"]}


@dataclass(frozen=True)
class Legacy:
    """What format 1 left in a folder without a record. Any other folder has nothing of the kind."""

    folder: Path
    job: Job | None  # as format 1 saved it

    @classmethod
    def of(cls, folder: Path, saved: Values) -> Self:
        """`saved` is what job.json holds, in today's format."""
        return cls(folder, saved.get("format_1"))

    def file(self, name: str) -> Written | None:
        """A table may have been edited since, unless its hash is in one of the kept lists."""
        if not self.job:
            return None
        folder, path = self.folder, self.folder / name
        if DATASET.fullmatch(name) and (folder / PREPARED).exists():
            return Written("", stamp(path), edit="unknown")  # so it is set aside, and never deleted
        if TABLES.fullmatch(name):
            lists = "".join(file.read_text() for file in (folder / BOOKKEEPING).glob("*-hashes"))
            return Written(file_digest(path) if file_hash(path) in lists else "", None)
        if name.endswith(".zip") and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                ours = archive.comment == b"written by plantseg"
            return Written("", None) if ours else None
        return Written(file_digest(path), None) if REPORTS.fullmatch(name) else None

    def has_report(self, name: str, key: str) -> bool:
        """Whether a finished training, or a study's scoring, would give the report this key."""
        if not self.job:
            return False
        try:
            report = json.loads((self.folder / name).read_bytes())
            if report["stopped_by"] or report["counts"]["failed"]:
                return False
            model = report["model"]["hash"]
            own = (
                model if report["command"] == "train" else json_digest([model, report["settings"]])
            )
        except (OSError, ValueError, LookupError, TypeError):
            return False
        return bool(own == key)

    def has_sample(self, paths: Sequence[Path]) -> bool:
        """Whether files are no newer than the dataset, which is all that shows them its own."""
        if not self.job:
            return False
        made, *times = ((stamp(path) or [0, 0])[1] for path in (self.folder / PREPARED, *paths))
        return 0 < max(times) <= made

    def tiles(
        self, mosaic: Path, model: str, cuts: object, units: Iterable[Unit]
    ) -> Iterator[tuple[Unit, Path]]:
        """The finished ones, with their files, which lie in a folder named after their key."""
        if not self.job or self.job.get("model") != model:
            return
        masks = [path for path in sidecars(mosaic) if path.suffix.lower() == ".msk"]
        source, *beside = ((stamp(path) or [])[:2] for path in (mosaic, *masks))
        key = json_digest([source, beside, self.job, cuts])
        for unit in units:
            path = self.folder / unit.name
            if (old := path.parent / key / path.name).exists():
                yield unit, old


def refuse_half_replaced_dataset(folder: Path) -> None:
    if (folder / SWAPPING).exists():
        raise UsageError(
            f"prep was stopped while replacing {folder}; run it again with --overwrite"
        )
