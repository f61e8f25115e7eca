"""A model's review of single blades on real sheets, so these verdicts are model-labelled.

Most blades that touch no other are still torn, folded or eaten, which their contacts cannot show.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import contacts
from plantseg.herbarium.nn.leaves.targets import MUCH_TOUCHING, NEARLY_WHOLE
from plantseg.io.documents import read_yaml

REVIEW = Path(__file__).with_name("verdicts.yaml")
VISIBILITY = {"whole": 255, "part": 192}  # how much of a part is missing is not known


def with_verdicts(sheet: str, labels: SheetMask) -> SheetMask:
    """Say which blades are whole, and make unknown the outlines that are not of one blade."""
    if (leaves := labels.leaves) is None:
        return labels
    visibility = np.full(int(leaves.ids.max()) + 1, NEARLY_WHOLE, np.uint8)
    for leaf, share in contacts(leaves.ids).items():
        if share >= MUCH_TOUCHING:
            visibility[leaf] = VISIBILITY["part"]
    verdicts = _review().get(sheet, {})
    if 2 * len(verdicts.get("wrong", ())) > sum(map(len, verdicts.values())):
        visibility[:] = 0  # the outlines that were not reviewed will be no better
    for verdict, points in verdicts.items():
        visibility[[leaves.ids[y, x] for x, y in points]] = VISIBILITY.get(verdict, 0)
    visibility[0] = 0
    shown = visibility[leaves.ids]
    unknown = (leaves.ids > 0) & (shown == 0)
    if labels.unknown is not None:
        unknown |= labels.unknown
    leaves = replace(leaves, ids=leaves.ids * ~unknown, visibility=shown, unknown=unknown)
    return SheetMask.of(labels.plant > 0, unknown, leaves, labels.organs)


@cache
def _review() -> dict[str, dict[str, list[list[int]]]]:
    return {str(sheet): verdicts for sheet, verdicts in read_yaml(REVIEW).items()}
