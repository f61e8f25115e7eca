"""The columns that a user gives plots or pots, and the names and treatments that follow."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from plantseg.io.tables.user_table import find_column
from plantseg.trials.field_book import PLOT_NAME, TREATMENT, named_like
from plantseg.trials.levels import levels_of

PLOT_COLUMN = "plot"  # of plants.csv
Cells = dict[str, str]  # one plot's, by column


def as_cells(rows: Iterable[Mapping[str, Any]]) -> list[Cells]:
    return [{name: _text(value) for name, value in row.items()} for row in rows]


def plot_names(rows: Sequence[Cells], headings: Sequence[str] = PLOT_NAME) -> list[str]:
    """What the plots are called: by a column named so, or by one in which they all differ."""
    cells = _by_column(rows)
    named = [name for name in named_like(cells, *headings) if any(cells[name])]
    if PLOT_COLUMN in named:  # as `plantseg plots` writes it
        return cells[PLOT_COLUMN]
    distinct = [name for name, own in cells.items() if len(set(own) - {""}) == len(rows)]
    distinct = [name for name in distinct if not any("." in cell for cell in cells[name])]
    chosen = next(iter([name for name in named if name in distinct] or named or distinct), None)
    return cells[chosen] if chosen else [str(index + 1) for index in range(len(rows))]


class PlotAttributes:
    def __init__(
        self,
        names: list[str],
        rows: Sequence[Cells],
        ours: Collection[str],
        treatment: str | None,
        source: object,
    ) -> None:
        """`ours` are the other columns of plots.csv, and `source` is the rows' file."""
        self.names, self.attributes, self._taken = names, rows, ours
        self.factors = self._factors(treatment, str(source))  # the columns that make a treatment

    @cached_property
    def cells(self) -> dict[str, list[str]]:
        return _by_column(self.attributes)

    @cached_property
    def own_names(self) -> dict[str, str]:
        """The name in plots.csv of each of the user's columns."""
        own = {name: name for name in self.attributes[0]}
        for name in own:
            while own[name].casefold() in self._taken or (own[name] != name and own[name] in own):
                own[name] = f"plot_{own[name]}"
        return own

    def treatments(self) -> dict[int, tuple[str, ...]]:
        """By plot, for those that have one."""
        found = zip(*(levels_of(name, self.cells[name]) for name in self.factors), strict=True)
        return {index: own for index, own in enumerate(found, 1) if any(own)}

    def _factors(self, named: str | None, source: str) -> list[str]:
        rows = self.attributes
        if not named:
            return [x for x in named_like(rows[0], TREATMENT) if any(row[x] for row in rows)]
        names = [named] if named in rows[0] else [name.strip() for name in named.split(",")]
        return list(dict.fromkeys(find_column(rows, name, source) for name in names))


def _by_column(rows: Sequence[Cells]) -> dict[str, list[str]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)
