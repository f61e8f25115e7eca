"""report.html: one file that opens offline, and grows only by the names that it lists."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from plantseg.reports.gallery import Card

MAX_ROWS = 50  # of any table; the CSV files have them all


class NameList(NamedTuple):
    """All the images or plots that have one flag or verdict."""

    word: str  # as the tables have it
    reason: str
    names: Sequence[str]
    advice: str = ""


class Section(NamedTuple):
    """A part of the page that has a template of its own."""

    html: str = ""  # from `render_template`
    script: str = ""

    @property
    def script_hash(self) -> str:
        """By which the page's policy lets this script run, and no other."""
        return base64.b64encode(hashlib.sha256(self.script.encode()).digest()).decode()


@dataclass(frozen=True)
class Page:
    """What a command shows besides its report."""

    heading: str = ""
    cards: Sequence[Card] = ()
    legend: Mapping[str, Sequence[int]] = field(default_factory=dict)  # RGB by meaning
    figures: Mapping[str, float] = field(default_factory=dict)  # beside the report's metrics
    tables: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)  # by title
    notes: Mapping[str, str] = field(default_factory=dict)  # under the table of that title
    maps: Sequence[Card] = ()  # shown large, before all else
    findings: Sequence[str] = ()  # sentences, above the figures
    plots: Sequence[Card] = ()  # under the tables
    galleries: Mapping[str, Sequence[Card]] = field(default_factory=dict)  # last, by heading
    lists: Mapping[str, Sequence[NameList]] = field(default_factory=dict)  # by heading
    section: Section = field(default_factory=Section)  # above the maps
    units: Mapping[str, str] = field(default_factory=dict)  # by metric, wherever one is named
    settings: Mapping[str, Any] | None = None  # in place of the report's
    models: Sequence[str] = ()  # those that ran, in place of the one that was asked for
    counted: str = "images"
    scores: bool = True  # whether the report's metrics stand beside the figures
    wide: bool = False  # one card to a row
    large: bool = False  # two

    def render(self, report: Mapping[str, Any]) -> bytes:
        template = Path(__file__).with_name("report.html.jinja")
        html = render_template(template, report=report, page=self, max_rows=MAX_ROWS)
        return html.encode(errors="backslashreplace")


def in_use(options: Mapping[str, Any]) -> dict[str, Any]:
    """Less those that are off, or were not given."""
    return {name: x for name, x in options.items() if x is not None and x is not False}


def render_template(path: Path, **values: object) -> str:
    """Fill a Jinja template. Every value is escaped."""
    return _template(path).render(values)


@cache
def _template(path: Path) -> Template:
    environment = Environment(
        loader=FileSystemLoader(path.parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"figure": _figure, "data_url": _data_url}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(path.name)


def _figure(value: object) -> str:
    if value is None:
        return "—"
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return ", ".join(value)
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def _data_url(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
