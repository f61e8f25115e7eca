"""Write examples as an ordinary plantseg dataset."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from plantseg.datasets.replacing import TABLE_NAME
from plantseg.io.tables.write import ok_row, write_table
from plantseg.task.base import Task
from plantseg.task.labels import IMAGES

JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


@dataclass(frozen=True)
class Example:
    name: str  # without an extension
    split: str
    pixels: np.ndarray  # (H, W, 3) uint8 RGB
    labels: Any  # the task's result type
    facts: Mapping[str, Any] = field(default_factory=dict)  # more columns of images.csv
    file: Path | None = None  # that holds just these pixels, and is copied as it is


def write_dataset(out: Path, task: Task[Any], examples: Iterable[Example]) -> int:
    """Return the number of images. The folder appears only when it is whole."""
    draft = out.with_name(f".{out.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    rows = [_write(draft, task, example) for example in examples]
    write_table(draft / TABLE_NAME, list(dict.fromkeys(key for row in rows for key in row)), rows)
    draft.rename(out)
    return len(rows)


def _write(root: Path, task: Task[Any], example: Example) -> dict[str, Any]:
    name = example.name + (example.file.suffix if example.file else ".jpg")
    if example.file:
        files = {f"{IMAGES}/{name}": example.file.read_bytes()}
    else:
        files = {
            f"{IMAGES}/{name}": cv2.imencode(".jpg", example.pixels[..., ::-1], JPEG)[1].tobytes()
        }
    arrays = task.labels.encode(example.labels)
    for layer in task.labels.layers:
        if layer.name in arrays and not _says_all_visible(task, layer.name, arrays[layer.name]):
            files[f"{layer.name}/{example.name}{layer.suffix}"] = layer.to_bytes(arrays[layer.name])
    for relative, content in files.items():
        (path := root / example.split / relative).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return ok_row(name, example.pixels.shape) | {"split": example.split, **example.facts}


def _says_all_visible(task: Task[Any], layer: str, values: np.ndarray) -> bool:
    """In a field, no file means the same, and each draw would spend time on reading it."""
    is_visibility = task.name == "phenobench" and layer.endswith("_visibility")
    return is_visibility and not ((values > 0) & (values < 255)).any()
