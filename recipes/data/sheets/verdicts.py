"""A model's review of single blades on real sheets, so these verdicts are model-labelled.

Most blades that touch no other are still torn, folded or eaten, which their contacts cannot show.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves, contacts
from plantseg.herbarium.nn.leaves.targets import MUCH_TOUCHING, NEARLY_WHOLE
from plantseg.imaging.morphology import filled_hull
from plantseg.io.documents import read_yaml

REVIEW = Path(__file__).with_name("verdicts.yaml")
VISIBILITY = {"whole": 255, "part": 192}  # how much of a part is missing is not known
Points = Sequence[int]  # x, y, x, y and so on, with one point on each piece of a leaf


def with_verdicts(sheet: str, labels: SheetMask, is_simple: bool = True) -> SheetMask:
    """Join the pieces of each leaf, say which are whole, and make unknown what is not one blade.

    Unless the foliage `is_simple`, an outline that was not reviewed may be a leaflet.
    """
    assert labels.leaves
    verdicts, plant = _review().get(sheet, {}), labels.plant > 0
    listed = {verdict: verdicts.get(verdict, []) for verdict in ("wrong", *VISIBILITY)}
    ids = _joined(labels.leaves.ids, plant, [*listed["whole"], *listed["part"]])
    ids[np.isin(ids, [ids[y, x] for x, y in verdicts.get("other", ())])] = 0

    visibility = np.zeros(int(ids.max()) + 1, np.uint8)
    # Where most are wrong, the outlines that were not reviewed will be no better.
    if is_simple and 2 * len(listed["wrong"]) <= sum(map(len, listed.values())):
        for leaf, share in contacts(ids).items():
            visibility[leaf] = VISIBILITY["part"] if share >= MUCH_TOUCHING else NEARLY_WHOLE
    for verdict, leaves in listed.items():
        visibility[[ids[y, x] for x, y, *_ in leaves]] = VISIBILITY.get(verdict, 0)
    visibility[0] = 0
    shown = visibility[ids]

    doubtful = ids > 0
    if verdicts.get("missed"):
        doubtful |= plant if labels.organs is None else plant & (labels.organs.ids == 0)
    unknown = doubtful & (shown == 0)
    if labels.unknown is not None:
        unknown |= labels.unknown & (ids == 0)
    return SheetMask.of(plant, unknown, Leaves(ids * ~unknown, shown, unknown), labels.organs)


def _joined(ids: np.ndarray, plant: np.ndarray, leaves: Iterable[Points]) -> np.ndarray:
    """Give each leaf's pieces one id, with the stalks between them, as in the other datasets."""
    ids = ids.copy()
    for points in leaves:
        pieces = np.setdiff1d(ids[points[1::2], points[::2]], 0)
        if len(pieces) > 1:
            leaf = np.isin(ids, pieces)
            ids[leaf | (filled_hull(leaf) & plant & (ids == 0))] = pieces[0]
    return ids


@cache
def _review() -> dict[str, dict[str, Any]]:
    return {str(sheet): verdicts for sheet, verdicts in read_yaml(REVIEW).items()}
