"""Read users' JSON and YAML, within limits. Any failure is a `UsageError` that names the file."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from plantseg.errors import UsageError
from plantseg.io.text import decode, read_bytes
from plantseg.settings import Assignments

MAX_DEPTH = 64
MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 50_000  # with every alias written out
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"
NOT_JSON_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """YAML 1.1 reads `010` as 8 and `10:01` as 601. Here they are 10, and text."""

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        if ":" in node.value:
            return node.value
        if node.tag.endswith("float"):
            return self.construct_yaml_float(node)
        return int(node.value) if node.value.isdigit() else self.construct_yaml_int(node)


for _kind in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.construct_number)


def read_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        text = content.decode(json.detect_encoding(content))
        if _json_depth(text) > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        return json.loads(text)
    except UnicodeError as error:
        raise UsageError(f"cannot read {path}: JSON must be saved as UTF-8") from error
    except ValueError as error:
        cause = error if content else "the file is empty"
        raise UsageError(f"cannot read {path}: {cause}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    content = read_bytes(path, MAX_YAML_BYTES + 1)
    if len(content) > MAX_YAML_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_YAML_BYTES // 10**6} MB for YAML")
    values = _parse_yaml(decode(content, path), str(path))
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
        if not equals or key.count(".") > MAX_DEPTH:
            raise UsageError(f"expected KEY=VALUE, not {assignment[:80]!r}")
        values.append((key.strip(), _parse_yaml(text, f"the value in {assignment[:80]!r}")))
    return values


def _json_depth(text: str) -> int:
    """The deepest nesting of brackets outside strings, found without parsing."""
    marks = re.sub(rb"\\.", b"", text.encode()).translate(None, NOT_JSON_STRUCTURE)
    brackets = np.frombuffer(re.sub(rb'"[^"]*"', b"", marks), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _parse_yaml(text: str, name: str) -> Any:
    try:
        _check_size(text)
        seen = set()
        for key, line in _dotted_keys(yaml.compose(text, _Loader)):
            if key in seen:
                raise ValueError(f"the key {key!r} is given again on line {line}; keep one")
            seen.add(key)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        where = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        cause = TOO_DEEP if "nesting depth" in cause else cause  # libyaml looks further ahead
        raise UsageError(f"cannot read {name}: {cause}{where}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"cannot read {name}: {' '.join(str(error).split())}") from error
    except (AttributeError, LookupError, TypeError) as error:  # PyYAML trusts a tag such as !!bool
        raise UsageError(f"cannot read {name}: a value does not fit its `!!` tag") from error


def _check_size(text: str) -> None:
    """Measure the document with its aliases expanded, from parser events, so building nothing."""
    anchors: dict[str | None, tuple[int, int]] = {}  # each one's count of values, and its height
    parents: list[tuple[str | None, int]] = []  # their anchors, and the count where they began
    heights = [0]  # of the tallest child so far, for the document and each parent
    count = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            parents.append((event.anchor, count))
            heights.append(0)
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), height = parents.pop(), heights.pop() + 1
            anchors[anchor] = count - start, height
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in parents):
                raise ValueError(f"the alias *{event.anchor} is inside its own anchor")
            size, height = anchors.get(event.anchor, (1, 0))
            count += size
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 100  # a long text costs as much as many values
            anchors[event.anchor] = size, 0
            count += size
        if len(parents) + heights[-1] > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if count > MAX_YAML_VALUES:
            raise ValueError(f"it is over the limit of {MAX_YAML_VALUES:,} values, with aliases")


def _dotted_keys(node: yaml.Node | None, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Every key's dotted path and line. A repeat would silently replace the earlier value."""
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _dotted_keys(item, f"{prefix}{index}.")
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value.count(".") > MAX_DEPTH:
                    raise ValueError(TOO_DEEP)
                yield prefix + key.value, key.start_mark.line + 1
                yield from _dotted_keys(value, f"{prefix}{key.value}.")
