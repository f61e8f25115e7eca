"""The numbers that a trial's plots, ranges and columns have in its field book.

A book's numbers are never just taken in order, as one that is mistyped would shift the others.
They are matched with regular runs, and a run is taken only if no single slip could have made it
the best fit.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

STEPS = (100, 1000, 10, 10_000)  # from block to block, as in 101 to 112 and 201 to 212
SIZES_TRIED = 8  # of a block, for each step
ENDS_TRIED = 4  # of the lowest numbers and of the highest, which may be slips or border plots
NEAR = (-1, 0, 1)
NEARLY_ALL = 0.8  # of the plots must be in a book that has an unusual start
LEAD = 3  # one slip takes a row from one run and may give it to another


class Run(NamedTuple):
    start: int
    offsets: np.ndarray  # (plots,), rising from 0
    usual: bool  # it starts where the user said, or at 1, 101, 1001 or the like
    held: int  # how many of the book's numbers it has

    @property
    def numbers(self) -> np.ndarray:
        return self.start + self.offsets


def plot_numbers(
    written: Sequence[int], count: int, columns: int, first: int | None
) -> list[int] | None:
    """The numbers of `count` plots, in the order of their path. None if the book leaves doubt."""
    if not written:
        start = 1 if first is None else first
        return list(range(start, start + count))
    listed = np.array(list(dict.fromkeys(written)))
    known = np.sort(listed)
    runs = list(_runs(known, count, columns, first))
    most = max(run.held for run in runs)
    best = [run for run in runs if run.held == most]
    if usual := [run.numbers for run in best if run.usual]:
        # From one start, a book that stops early is likelier than one with holes.
        if len(listed) < count - 1 and len({numbers[0] for numbers in usual}) == 1:
            usual = [x for x in usual if np.array_equal(x[: len(listed)], known)] or usual
        return usual[0].tolist() if len({_places(known, x) for x in usual}) == 1 else None

    # Plots 25 to 36, with 25 typed as 37, differ from plots 26 to 37 only in the order of the rows.
    ordered = [run.numbers for run in best if _is_in_order(listed[np.isin(listed, run.numbers)])]
    rival = max(run.held for run in runs if run.usual)
    if len(ordered) != 1 or most - rival < min(LEAD, count) or most < NEARLY_ALL * count:
        return None
    return ordered[0].tolist() if np.isin(ordered[0][[0, -1]], listed).all() else None


def place_numbers(written: Sequence[int], count: int) -> list[int] | None:
    """The numbers of `count` ranges or columns, such as 11 to 14, or 1, 3 and 5; or else None."""
    rows, plain = Counter(written), list(range(1, count + 1))
    if set(rows) <= set(plain) or all(rows[number] > 1 for number in plain):
        return plain
    ranked = rows.most_common()
    most = sum(times for _, times in ranked[:count])
    gaps = Counter(b - a for a, b in pairwise(sorted(rows)))
    runs = {
        range(start, start + count * stride, stride)
        for stride in {1, *(gap for gap, _ in gaps.most_common(2))}
        for end in (*sorted(rows)[:ENDS_TRIED], *sorted(rows)[-ENDS_TRIED:])
        for start in (end, end - (count - 1) * stride)
    }
    fitting = [list(run) for run in runs if sum(rows[number] for number in run) == most]
    if not fitting:  # as where the columns skip the letter I
        repeated = sorted(number for number in rows if rows[number] >= LEAD)
        return repeated if len(repeated) == count else None
    if count > 1 and ranked[0][1] == 1:  # in a single line of plots, no row confirms another
        if plain in fitting and len(fitting) == 1:
            return plain
        is_clear = list(written) in fitting and len(set(written) - set(plain)) > 1
        return list(written) if is_clear else None
    return fitting[0] if len(fitting) == 1 else None


def _runs(known: np.ndarray, count: int, columns: int, first: int | None) -> Iterator[Run]:
    """`known` are the book's numbers, sorted. The simplest runs come first."""
    # A slip may have taken the number at either end of the run, or added one beside it.
    lowest = {int(n) + x for n in known[~np.isin(known - 1, known)][:ENDS_TRIED] for x in NEAR}
    highest = {int(n) + x for n in known[~np.isin(known + 1, known)][-ENDS_TRIED:] for x in NEAR}
    rounded = {(number - 1) // 100 * 100 + 1 for number in lowest}
    for step, size in _blocks(known, count, columns):
        offsets = np.arange(count) // size * step + np.arange(count) % size
        if first is not None:
            usual = starts = {first}
        else:
            if step == 10:  # only as in 11, 12, 21, 22, where the digits are range and column
                usual = {11} if size == columns else set()
            else:
                usual = {step + 1, *(start for start in rounded if start > step)}
            starts = usual | {*lowest, *(end - int(offsets[-1]) for end in highest)}
        for start in sorted(starts):
            block, place = np.divmod(known - start, step or count)
            held = (block >= 0) & (place < size) & (block * size + place < count)
            yield Run(start, offsets, start in usual, int(held.sum()))


def _blocks(known: np.ndarray, count: int, columns: int) -> Iterator[tuple[int, int]]:
    """The likely steps from block to block, each with the number of plots in a block."""
    yield 0, count
    for step in STEPS:
        fullest = np.unique(known // step, return_counts=True)[1].max()
        sizes = np.arange(2, min(count, step))
        sizes = sizes[(sizes % columns == 0) | (count % sizes == 0)]
        likely = sizes[np.argsort(abs(sizes - fullest), kind="stable")[:SIZES_TRIED]]
        for size in likely[np.lexsort((likely, likely % columns > 0))]:
            yield step, int(size)


def _places(known: np.ndarray, numbers: np.ndarray) -> bytes:
    """Where a run puts each of the book's numbers, in a form that can be compared."""
    return np.where(np.isin(known, numbers), numbers.searchsorted(known), -1).tobytes()


def _is_in_order(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())
