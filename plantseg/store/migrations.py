"""Read the output folders of format 1, which plantseg 0.1 and 0.2 wrote, as format 2."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any

from plantseg.errors import UsageError
from plantseg.runtime.files import BOOKKEEPING, file_digest, file_hash, json_digest, stamp
from plantseg.store.job import Job, job_key
from plantseg.store.journal import Written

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


def migrate(saved: dict[str, Any]) -> dict[str, Any]:
    """Upgrade the content of job.json. The old job stays in it, to explain the old records."""
    if saved["format"] > 1:
        return saved
    return {"format": 2, "job": _job(saved["job"]), "format_1": saved["job"]}


def migrate_record(old_job: Job | None, values: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a line of a journal."""
    if "unit" in values or old_job is None:
        return values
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
    unit = ["image", values["image"]]
    return {"unit": unit, "key": key, "files": files, "data": data, "version": values["version"]}


def unrecorded_file(folder: Path, name: str) -> Written | None:
    """What is known of a file that format 1 wrote without a record.

    A table may have been edited since, unless its hash is in one of the lists that were kept.
    """
    path = folder / name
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


def report_key(path: Path) -> str | None:
    """The key that a finished training, or a study's scoring, would give this report today."""
    try:
        report = json.loads(path.read_bytes())
        if report["stopped_by"] or report["counts"]["failed"]:
            return None
        model = report["model"]["hash"]
        return model if report["command"] == "train" else json_digest([model, report["settings"]])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def format_1_input_root(folder: Path) -> Path | None:
    """Where the images were. Only the report said so."""
    try:
        return Path(json.loads((folder / "report.json").read_bytes())["settings"]["input_root"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def predates_format_1_dataset(folder: Path, paths: list[Path]) -> bool:
    """Whether files are no newer than the dataset, which is all that shows them to be its own."""
    made, *times = ((stamp(path) or [0, 0])[1] for path in (folder / PREPARED, *paths))
    return 0 < max(times) <= made


def refuse_half_replaced_dataset(folder: Path) -> None:
    if (folder / SWAPPING).exists():
        raise UsageError(
            f"prep was stopped while replacing {folder}; run it again with --overwrite"
        )


def format_1_tile_key(
    old_job: Job | None, model: str, mosaic: Path, masks: list[Path], cuts: object
) -> str | None:
    """The folder in which format 1 would have put a mosaic's tiles, if this model made them."""
    if old_job is None or old_job.get("model") != model:
        return None
    source, *beside = ((stamp(path) or [])[:2] for path in (mosaic, *masks))
    return json_digest([source, beside, old_job, cuts])


def _job(old: Job) -> Job:
    if "inputs" not in old:
        return old
    job = {key: value for key, value in old.items() if key not in ("layers", "resolution")}
    model = RELEASED_WEIGHTS.get(old["model"], old["model"])
    return job | {"model": model, "inputs": {"relative": [], "absolute": old["inputs"]}}
