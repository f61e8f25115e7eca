"""Read users' JSON and YAML. A file that cannot be read is a `UsageError` that names it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from plantseg.errors import UsageError
from plantseg.settings import Assignments


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UsageError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict):
        raise UsageError(f"{path} must hold `key: value` lines")
    return values


def parse_assignments(assignments: Assignments) -> list[tuple[str, Any]]:
    """Keys and values from a mapping, or from `KEY=VALUE` texts whose values are read as YAML."""
    if isinstance(assignments, Mapping):
        return list(assignments.items())
    values = []
    for assignment in [assignments] if isinstance(assignments, str) else assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"expected KEY=VALUE, not {assignment!r}")
        try:
            values.append((key.strip(), yaml.safe_load(text)))
        except (ValueError, yaml.YAMLError) as error:
            raise UsageError(f"cannot read the value in {assignment!r}") from error
    return values
