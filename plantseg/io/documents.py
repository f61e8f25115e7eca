"""Read users' JSON, XML and YAML. Any failure is a `UsageError` that names the file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import yaml
from defusedxml import DTDForbidden, ElementTree

from plantseg.errors import UsageError
from plantseg.io.text import decode, read_whole
from plantseg.settings import Assignments

MAX_YAML_BYTES = 1_000_000
MAX_DOTS = 64  # in a key, each of which becomes a level of nesting
TOO_DEEP = "it is nested too deeply"


class _Loader(yaml.SafeLoader):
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
    content = read_whole(path)
    try:
        return json.loads(content)
    except RecursionError:
        raise UsageError(f"cannot read {path}: {TOO_DEEP}") from None
    except UnicodeError as error:
        raise UsageError(f"cannot read {path}: JSON must be saved as UTF-8") from error
    except ValueError as error:
        cause = error if content else "the file is empty"
        raise UsageError(f"cannot read {path}: {cause}") from error


def read_xml(path: Path) -> Element:
    return parse_xml(read_whole(path), path)


def parse_xml(content: bytes, path: Path) -> Element:
    """No labelling tool writes a DOCTYPE, and a few lines of one can expand to gigabytes."""
    try:
        return ElementTree.fromstring(content.lstrip(), forbid_dtd=True)
    except DTDForbidden as error:
        raise UsageError(f"cannot read {path}: a DOCTYPE may hold entities; delete it") from error
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    values = _parse_yaml(decode(read_whole(path, MAX_YAML_BYTES), path), str(path))
    if not isinstance(values, dict):
        raise UsageError(f"{path} must hold `key: value` lines")
    return values


def parse_assignments(assignments: Assignments) -> list[tuple[str, Any]]:
    """Keys and values from a mapping, or from `KEY=VALUE` texts whose values are read as YAML."""
    if isinstance(assignments, Mapping):
        return list(assignments.items())
    if isinstance(assignments, str):
        assignments = [assignments]
    values = []
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals or key.count(".") > MAX_DOTS:
            raise UsageError(f"expected KEY=VALUE, not {assignment[:80]!r}")
        values.append((key.strip(), _parse_yaml(text, f"the value in {assignment[:80]!r}")))
    return values


def _parse_yaml(text: str, name: str) -> Any:
    try:
        _check_keys(yaml.compose(text, _Loader))
        return yaml.load(text, _Loader)
    except RecursionError:
        raise UsageError(f"cannot read {name}: {TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        where = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise UsageError(f"cannot read {name}: {cause}{where}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"cannot read {name}: {' '.join(str(error).split())}") from error
    except (AttributeError, LookupError, TypeError) as error:  # PyYAML trusts a tag such as !!bool
        raise UsageError(f"cannot read {name}: a value does not fit its `!!` tag") from error


def _check_keys(root: yaml.Node | None) -> None:
    """Refuse a repeated key, which would silently replace a value, and aliases that explode."""
    seen, size, pending = set(), 0, [("", root)]
    while pending:
        prefix, node = pending.pop()
        size += len(prefix)
        if isinstance(node, yaml.ScalarNode):
            size += len(node.value)
        elif isinstance(node, yaml.SequenceNode):
            pending += [(f"{prefix}{index}.", item) for index, item in enumerate(node.value)]
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value.count(".") > MAX_DOTS:
                    raise ValueError(f"the key on line {key.start_mark.line + 1} is not a name")
                if (dotted := prefix + key.value) in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f"the key {dotted!r} is given again on line {line}; keep one")
                seen.add(dotted)
                pending.append((f"{dotted}.", value))
        if size > MAX_YAML_BYTES:
            raise ValueError("with its keys and aliases written out, it is over the limit of 1 MB")
