"""Number the plots of a grid, and give each its row of the field book."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from plantseg.errors import UsageError
from plantseg.io.tables.write import Row
from plantseg.trials.field_book import RANGE, TREATMENT, FieldBook, named_like
from plantseg.trials.plot_numbers import place_numbers, plot_numbers

log = logging.getLogger(__name__)

SERPENTINE, ROW_WISE = NUMBERINGS = ("serpentine", "row-wise")
OWN = ("plot", "range", "column")
NO_PLOT, NO_ROW = "row is not in the grid", "plot is not in the field book"

Cells = dict[str, str]  # a row of the book


@dataclass
class Numbered:
    plots: list[Row]  # in order of range, and then of column
    walk: list[int]  # their indices, in the order in which they are numbered
    unmatched: list[Row] = field(default_factory=list)
    misplaced: int = 0  # plots that the book, though joined by number, puts in another range


def number_plots(
    ranges: int, columns: int, numbering: str | None, first: int | None, book: FieldBook | None
) -> Numbered:
    order = np.arange(ranges * columns).reshape(ranges, columns)
    if numbering != ROW_WISE:
        order[1::2] = order[1::2, ::-1]
    walk = order.ravel().tolist()
    written = book.numbers(book.keys[0]) if book and not book.by_place else []
    numbers = plot_numbers([n for n in written if n is not None], len(walk), columns, first)
    if numbers is None:
        assert book
        raise _unclear_numbers(book, written, len(walk), first)
    by_index = dict(zip(walk, numbers, strict=True))
    plots: list[Row] = [
        {"plot": str(by_index[index]), "range": index // columns + 1, "column": index % columns + 1}
        for index in range(len(walk))
    ]
    if not book:
        return Numbered(plots, walk)
    if book.by_place:
        return Numbered(plots, walk, _join(plots, book, _by_place(book, plots, ranges, columns)))

    index_of: dict[int | None, int] = {n: index for index, n in by_index.items()}
    indices = [index_of.get(n) for n in written]
    if min(ranges, columns) > 1:
        _check_path(book, indices, ranges, columns, numbering)
    pairs = [
        (plots[index]["range"], stated)
        for column in named_like(book.columns, RANGE)[:1]
        for index, stated in zip(indices, book.numbers(column), strict=True)
        if index is not None and stated is not None
    ]
    if len(set(pairs)) > ranges + 1 and not book.is_key_named:  # one more may be a slip
        raise UsageError(
            f"{book.path} groups its plots into other ranges than the grid does; check --ranges, "
            f'--columns and --first-plot, or insist with --field-book-key "{book.keys[0]}"'
        )
    misplaced = sum(ours != stated for ours, stated in pairs)
    return Numbered(plots, walk, _join(plots, book, indices), misplaced)


def _unclear_numbers(
    book: FieldBook, written: list[int | None], count: int, first: int | None
) -> UsageError:
    known = sorted({n for n in written if n is not None})
    advice = "add each plot's range and column to it"
    if first is None:
        advice = f"give the number at the first corner with --first-plot, or {advice}"
    return UsageError(
        f"the numbers under {book.keys[0]} in {book.path}, {len(known):,} from {known[0]} to "
        f"{known[-1]}, could lie on {count:,} plots in more than one way; {advice}"
    )


def _check_path(
    book: FieldBook, indices: list[int | None], ranges: int, columns: int, numbering: str | None
) -> None:
    """A book that is joined by number needs a path, which its own columns must not contradict."""
    pairs = [] if book.is_key_named else book.grid_columns(ranges, columns)

    def follows(across: str) -> bool:
        """Whether the plots in each column of the grid share their value, but for one slip."""
        steps = zip(indices, book.numbers(across), strict=True)
        return len({(i % columns, value) for i, value in steps if i is not None}) <= columns + 1

    if pairs and not (numbering and any(follows(across) for _, across in pairs)):
        along, across = pairs[0]
        raise UsageError(
            f"{along} and {across} in {book.path} look like each plot's range and column; join by "
            f'them with --field-book-key "{along},{across}", or by number with '
            f'--field-book-key "{book.keys[0]}" and --numbering'
        )
    if not numbering:
        raise UsageError(
            f"{book.path} has no range and column, so say how its plots are numbered: --numbering "
            f"{SERPENTINE} (to and fro), or --numbering {ROW_WISE} (each range from the same side)"
        )


def _by_place(book: FieldBook, plots: list[Row], ranges: int, columns: int) -> list[int | None]:
    """Each row's plot. A trial at ranges 11 to 14, or at rows 1, 3 and 5, takes those numbers."""
    places = [book.numbers(key) for key in book.keys]
    written = [[n for n in numbers if n is not None] for numbers in places]

    def rows_held(*counts: int) -> int:
        ranked = (Counter(x).most_common(n) for x, n in zip(written, counts, strict=True))
        return sum(times for own in ranked for _, times in own)

    if rows_held(columns, ranges) > rows_held(ranges, columns):
        found = " and ".join(f"{len(set(written[i]))} values of {book.keys[i]}" for i in (0, 1))
        raise UsageError(
            f"{book.path} has {found}; "
            "swap --ranges and --columns, or name the two with --field-book-key RANGE,COLUMN"
        )
    for name, count, key, own in zip(OWN[1:], (ranges, columns), book.keys, written, strict=True):
        if not own or not (numbers := place_numbers(own, count)):
            cells = ", ".join(dict.fromkeys(row[key] for row in book.rows))
            raise UsageError(
                f"cannot tell which of the grid's {count} {name}s is meant by each {key} in "
                f"{book.path} ({cells:.100}); check --{name}s, or number them from 1 to {count}"
            )
        if (numbers[0], numbers[-1]) != (1, count):
            message = "The %ss are numbered from %d to %d, as in %s."
            log.info(message, name, numbers[0], numbers[-1], book.path)
        for plot in plots:
            plot[name] = numbers[plot[name] - 1]
    index_at = {(plot["range"], plot["column"]): index for index, plot in enumerate(plots)}
    return list(map(index_at.get, zip(*places, strict=True)))


def _join(plots: list[Row], book: FieldBook, indices: list[int | None]) -> list[Row]:
    """Add the book's columns to the plots, and return what is left over on either side."""
    found = _one_row_each(book, indices)
    if not found:
        example = ", ".join(f"{key} {book.rows[0][key]!r}" for key in book.keys)
        advice = "--ranges and --columns" if book.by_place else "--first-plot"
        raise UsageError(
            f"no row of {book.path}, such as {example}, is a plot of the grid; "
            f"check --field-book-key and {advice}"
        )
    for index, plot in enumerate(plots):
        if book.name_column and (name := found.get(index, {}).get(book.name_column)):
            plot["plot"] = name
        elif book.name_column and book.by_place:  # a number of ours might be another plot's
            plot["plot"] = f"R{plot['range']}C{plot['column']}"

    names = _column_names([(plots[index], row) for index, row in found.items()])
    left = [{"problem": NO_ROW} | plot for index, plot in enumerate(plots) if index not in found]
    for index, plot in enumerate(plots):
        plot |= {name: found.get(index, {}).get(column, "") for column, name in names.items()}
    return left + [
        {"problem": NO_PLOT} | {names.get(k, k.casefold()): cell for k, cell in row.items()}
        for index, row in zip(indices, book.rows, strict=True)
        if index is None
    ]


def _one_row_each(book: FieldBook, indices: list[int | None]) -> dict[int, Cells]:
    """By plot. A book may have a row for each trait, which then agree on what the plot is."""
    grouped: dict[int, list[Cells]] = defaultdict(list)
    for index, row in zip(indices, book.rows, strict=True):
        if index is not None:
            grouped[index].append(row)
    several = [rows for rows in grouped.values() if any(row != rows[0] for row in rows)]
    identifying = {book.name_column, *named_like(book.columns, TREATMENT)}
    differing: Counter[str] = Counter()  # by column, in how many plots
    for rows in several:
        columns = [name for name in book.columns if len(_values(rows, name)) > 1]
        # Where it is the only such plot, another plot's number was mistyped as its own.
        if len(several) == 1 or identifying.intersection(columns):
            place = " and ".join(f"{key} {rows[-1][key]}" for key in book.keys)
            raise UsageError(
                f"{book.path} has different rows for {place}; correct any slip, keep only one "
                "site and season, or name other columns to join by with --field-book-key"
            )
        differing.update(columns)
    if differing:
        message = "%s has several rows for a plot. What differs among them is left out: %s."
        log.warning(message, book.path, ", ".join(differing))
    kept = [name for name in book.columns if differing[name] <= 1]  # one slip costs one cell
    return {
        index: {name: own.pop() if len(own := _values(rows, name)) == 1 else "" for name in kept}
        for index, rows in grouped.items()
    }


def _values(rows: list[Cells], column: str) -> set[str]:
    return {row[column] for row in rows} - {""}


def _column_names(joined: list[tuple[Row, Cells]]) -> dict[str, str]:
    """One of the book's that is named as one of ours is left out, unless it says something else."""
    columns = list(joined[0][1])
    names, taken = {}, {*OWN, "problem", *map(str.casefold, columns)}
    slips = 1 if len(joined) > 2 else 0
    for column in columns:
        own, name = column.casefold(), column
        if own in OWN and sum(row[column] != str(plot[own]) for plot, row in joined) <= slips:
            continue
        while own in (*OWN, "problem") and name.casefold() in taken:
            name = f"book_{name}"
        names[column] = name
    return names
