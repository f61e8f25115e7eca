"""Panoptic quality, from 0 to 100, and the instances that it leaves out."""

import numpy as np

from plantseg.instances.contingency import ContingencyTable


def without_void(
    table: ContingencyTable, found: np.ndarray, true: np.ndarray, void: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both columns of ids less the void rows, as panoptic quality has it (Kirillov et al. 2019).

    A prediction that matches nothing and lies more than half in the void is dropped.
    """
    if not void.any():
        return found, true
    areas, inside = table.areas(found), table.areas(found * void)
    found, true = found * ~void, true * ~void
    matched = {a for a, _ in table.matches(found, true)}
    excused = [a for a, n in inside.items() if 2 * n > areas[a] and a not in matched]
    return found * ~np.isin(found, excused), true


def without_hidden(
    table: ContingencyTable, found: np.ndarray, true: np.ndarray, visibility: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose prediction counts, and those whose truth does.

    An instance that is at most half visible does not, nor a prediction more than half inside one.
    """
    seen = {} if visibility is None else table.majority(true, visibility)
    hidden = {instance for instance, value in seen.items() if value / 255 <= 0.5}
    areas = table.areas(found)
    excused = [a for a, b, n in table.shared(found, true) if a and b in hidden and 2 * n > areas[a]]
    return ~np.isin(found, excused), ~np.isin(true, list(hidden))


def panoptic_quality(table: ContingencyTable, found: np.ndarray, true: np.ndarray) -> float | None:
    instances = len(table.areas(found)) + len(table.areas(true))
    return 200 * sum(table.matches(found, true).values()) / instances if instances else None
