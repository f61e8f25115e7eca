"""A job: all that decides a folder's outputs, as JSON values. A folder belongs to one job."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from plantseg.runtime.files import absolute, json_digest, relative

Job = Mapping[str, Any]  # has `command`, and may have `inputs` from `describe_inputs`


def describe_inputs(inputs: Collection[Path | str], folder: Path) -> dict[str, Any]:
    """Inputs are the same if they moved together with the folder, or if only the folder moved.

    Text is an address.
    """
    addresses = {x for x in inputs if isinstance(x, str)}
    places = {str(absolute(x)) for x in inputs if isinstance(x, Path)}
    return {
        "relative": sorted([*addresses, *(relative(Path(place), folder) for place in places)]),
        "absolute": json_digest(sorted(addresses | places)),
    }


def remaining_inputs(job: Job, folder: Path) -> list[Path]:
    """Those that are still where they were, and are not empty folders."""
    places = (absolute(folder / place) for place in job["inputs"]["relative"])
    return [p for p in places if (any(p.iterdir()) if p.is_dir() else os.path.lexists(p))]


def difference(recorded: Job, job: Job) -> str | None:
    """The first key that differs. A key that only one has must be switched off."""
    for key, value in json.loads(json.dumps(dict.fromkeys(recorded) | dict(job))).items():
        theirs = recorded.get(key)
        if key == "inputs" and value and theirs:
            if all(value[way] != theirs[way] for way in value):
                return key
        elif value != theirs and (value or theirs):
            return key
    return None


def job_key(job: Job) -> str:
    """A digest of what a job does to any one input."""
    return json_digest(sorted((k, v) for k, v in job.items() if v and k != "inputs"))
