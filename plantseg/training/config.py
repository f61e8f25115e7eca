"""config.yaml: a run's settings, written so that `--config` repeats the run."""

import math
from typing import Any

import yaml

from plantseg.settings import flatten
from plantseg.training.model_init import ModelInit
from plantseg.training.options import RunOptions

CONFIG_NAME = "config.yaml"
SPARE_NAME = "config.resolved.yaml"  # for when config.yaml is the user's own file


def config_lines(start: ModelInit, options: RunOptions, has_val: bool) -> list[str]:
    """Every setting. One that `--config` would refuse, or take for a demand, is a comment."""
    remarks = {key: f"no effect {reason}" for key, reason in start.unused(has_val).items()}
    if start.chosen.get("best") == "last":
        remarks.pop("best", None)
    elif start.is_trained and start.settings.best == "last":
        remarks.setdefault("best", "of the epochs that beat the starting model")
    given = options.given()
    del given["track"]  # a copy must report to nobody
    values = {"task": start.task.name, **given, **flatten(start.settings.model_dump(mode="json"))}
    return [
        f"# {key}: {_inline(value)} ({remarks[key]})"
        if key in remarks
        else f"{key}: {_inline(value)}"
        for key, value in values.items()
    ]


def _inline(value: Any) -> str:
    listed = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf)
    return listed.strip()[1:-1]
