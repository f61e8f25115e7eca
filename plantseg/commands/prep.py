"""`plantseg prep`: from a user's folder, or from nothing, to a checked and split dataset."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from plantseg.commands.arguments import command
from plantseg.datasets.map_points import is_gis_file
from plantseg.datasets.opening import datasets_below
from plantseg.datasets.predictions import predictions_behind
from plantseg.datasets.prepare import prepare
from plantseg.datasets.request import Request
from plantseg.io.text import UTF8
from plantseg.reports.report import Report
from plantseg.tasks import all_tasks, get_task, task_of_data


@command
def prep(
    source: str | Path | None = None,
    *,
    task: str | None = None,
    out: str | Path | None = None,
    synthetic: int | None = None,
    size: int | None = None,
    split: str | None = None,
    seed: int = 0,
    group_by: str | None = None,
    split_from: str | Path | None = None,
    encoding: str = UTF8,
    mm_per_pixel: float | None = None,
    invert_masks: bool | None = None,
    class_map: Mapping[str, str] | Sequence[str] | None = None,
    images: str | Path | None = None,
    coco: bool = False,
    polygons: bool = False,
    one_plant: bool = False,
    crops_only: bool = False,
    no_weeds: bool = False,
    labels_hold: str | None = None,
    bare: str | Sequence[str] | None = None,
    areas: str | Path | None = None,
    areas_layer: str | None = None,
    points_layer: str | None = None,
    bands: str | None = None,
    overwrite: bool = False,
) -> Report:
    """Pair, check and split `source`; or generate `synthetic` images that are `size` high."""
    request = Request.of(locals())
    if request.source and not task and is_gis_file(request.source):
        task = next(own.name for own in all_tasks() if own.mosaics)
    if request.source and not task:
        predicted = predictions_behind(request.source)
        task = (predicted.job or {})["task"] if predicted else task_of_data(request.source)
        task = task or task_of_data(*datasets_below(request.source))
    chosen = get_task(task)
    return prepare(request, chosen, Path(out or f"data/{chosen.name}"))
