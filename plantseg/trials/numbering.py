"""Number the plots of a grid, and give each its row of the field book."""

import logging
import math
from dataclasses import dataclass, field

import numpy as np

from plantseg.errors import UsageError
from plantseg.io.tables.write import Row
from plantseg.trials.field_book import RANGE, FieldBook, named_like

log = logging.getLogger(__name__)

SERPENTINE, ROW_WISE = NUMBERINGS = ("serpentine", "row-wise")
OWN = ("plot", "range", "column")
NO_PLOT, NO_ROW = "row is not in the grid", "plot is not in the field book"
STEPS = (100, 1000, 10, 10_000)  # from block to block, as in 101 to 112 and 201 to 212
SIZES_TRIED = 8  # of a block, for each step


@dataclass
class Numbered:
    plots: list[Row]  # in order of range, and then of column
    walk: list[int]  # their indices, in the order in which they are numbered
    unmatched: list[Row] = field(default_factory=list)
    misplaced: int = 0  # plots that the book, though joined by number, puts in another range


def number_plots(
    ranges: int, columns: int, numbering: str | None, first: int | None, book: FieldBook | None
) -> Numbered:
    if book and not book.by_place and not numbering and min(ranges, columns) > 1:
        raise UsageError(
            f"{book.path} has no range and column, so say how its plots are numbered: --numbering "
            f"{SERPENTINE} (to and fro), or --numbering {ROW_WISE} (each range from the same side)"
        )
    order = np.arange(ranges * columns).reshape(ranges, columns)
    if numbering != ROW_WISE:
        order[1::2] = order[1::2, ::-1]
    walk = order.ravel().tolist()
    written = book.numbers(book.keys[0]) if book and not book.by_place else []
    numbers = _sequence({n for n in written if n is not None}, len(walk), columns, first)
    by_index = dict(zip(walk, numbers, strict=True))
    plots: list[Row] = [
        {"plot": str(by_index[index]), "range": index // columns + 1, "column": index % columns + 1}
        for index in range(len(walk))
    ]
    if not book:
        return Numbered(plots, walk)
    if book.by_place:
        indices = _by_place(book, plots, ranges, columns)
    else:
        index_of: dict[int | None, int] = {n: index for index, n in by_index.items()}
        indices = [index_of.get(n) for n in written]
    misplaced = sum(
        index is not None and stated not in (None, plots[index]["range"])
        for column in named_like(book.columns, RANGE)[:1] * (not book.by_place)
        for index, stated in zip(indices, book.numbers(column), strict=True)
    )
    return Numbered(plots, walk, _join(plots, book, indices), misplaced)


def _sequence(written: set[int], count: int, columns: int, first: int | None) -> list[int]:
    """The regular run of numbers that holds most of those in the book; the simplest, in a tie.

    Numbers are never just taken in order, as one that is mistyped would then shift the others.
    """
    lowest, steps = min(written, default=1), np.arange(count)
    firsts = [1, (lowest - 1) // 100 * 100 + 1, lowest] if first is None else [first]
    if not written:
        return list(range(firsts[0], firsts[0] + count))
    known, runs = np.array(list(written), int), [steps]
    for step in STEPS:
        fullest = np.unique(known // step, return_counts=True)[1].max()
        sizes = np.arange(2, min(count, step))
        sizes = sizes[(sizes % columns == 0) | (count % sizes == 0)]
        likely = sizes[np.argsort(abs(sizes - fullest), kind="stable")[:SIZES_TRIED]]
        likely = likely[np.lexsort((likely, likely % columns > 0))]
        runs += [steps // size * step + steps % size for size in likely]
    candidates = (start + run for start in firsts for run in runs)
    return list(max(candidates, key=lambda numbers: np.isin(numbers, known).sum()).tolist())


def _by_place(book: FieldBook, plots: list[Row], ranges: int, columns: int) -> list[int | None]:
    """Each row's plot. A trial at ranges 11 to 14, or at rows 1, 3 and 5, takes those numbers."""
    places = [book.numbers(key) for key in book.keys]
    used = [sorted({n for n in numbers if n is not None}) or [1] for numbers in places]
    strides = [math.gcd(*(n - own[0] for n in own)) or 1 for own in used]
    spans = [(own[-1] - own[0]) // stride + 1 for own, stride in zip(used, strides, strict=True)]
    if spans == [columns, ranges] and ranges != columns:
        raise UsageError(
            f"{book.path} has {columns} values of {book.keys[0]} and {ranges} of {book.keys[1]}; "
            "swap --ranges and --columns, or name the two with --field-book-key RANGE,COLUMN"
        )
    for axis, (name, count) in enumerate(zip(OWN[1:], (ranges, columns), strict=True)):
        first, last = used[axis][0], used[axis][-1]
        if spans[axis] == count and (first, last) != (1, count):
            log.info("The %ss are numbered from %d to %d, as in %s.", name, first, last, book.path)
            for plot in plots:
                plot[name] = first + (plot[name] - 1) * strides[axis]
    index_at = {(plot["range"], plot["column"]): index for index, plot in enumerate(plots)}
    return list(map(index_at.get, zip(*places, strict=True)))


def _join(plots: list[Row], book: FieldBook, indices: list[int | None]) -> list[Row]:
    """Add the book's columns to the plots, and return what is left over on either side."""
    found: dict[int, dict[str, str]] = {}
    for index, row in zip(indices, book.rows, strict=True):
        if index is not None and found.setdefault(index, row) != row:
            place = " and ".join(f"{key} {row[key]}" for key in book.keys)
            raise UsageError(
                f"{book.path} has different rows for {place}; keep only those of this site and "
                "season, or name another column, or two as RANGE,COLUMN, with --field-book-key"
            )
    if not found:
        example = ", ".join(f"{key} {book.rows[0][key]!r}" for key in book.keys)
        raise UsageError(
            f"no row of {book.path}, such as {example}, is a plot of the grid; "
            "check --field-book-key and --first-plot"
        )
    for index, plot in enumerate(plots):
        if book.name_column and (name := found.get(index, {}).get(book.name_column)):
            plot["plot"] = name
        elif book.name_column and book.by_place:  # a number of ours might be another plot's
            plot["plot"] = f"R{plot['range']}C{plot['column']}"

    names = _column_names(book, [(plots[index], row) for index, row in found.items()])
    left = [{"problem": NO_ROW} | plot for index, plot in enumerate(plots) if index not in found]
    for index, plot in enumerate(plots):
        plot |= {name: found.get(index, {}).get(column, "") for column, name in names.items()}
    return left + [
        {"problem": NO_PLOT} | {names.get(k, k.casefold()): cell for k, cell in row.items()}
        for index, row in zip(indices, book.rows, strict=True)
        if index is None
    ]


def _column_names(book: FieldBook, joined: list[tuple[Row, dict[str, str]]]) -> dict[str, str]:
    """One of the book's that is named as one of ours is left out, unless it says something else."""
    names, taken = {}, {*OWN, "problem", *map(str.casefold, book.columns)}
    for column in book.columns:
        own, name = column.casefold(), column
        if own in OWN and all(row[column] == str(plot[own]) for plot, row in joined):
            continue
        while own in (*OWN, "problem") and name.casefold() in taken:
            name = f"book_{name}"
        names[column] = name
    return names
