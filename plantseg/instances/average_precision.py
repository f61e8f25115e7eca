"""COCO's average precision of masks, from 0 to 100, as pycocotools computes it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regions import SURE

THRESHOLDS = np.linspace(0.5, 0.95, 10)  # of IoU
RECALLS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100  # of one class in one image


class Detections(NamedTuple):
    """One image's predictions of one class, the surest first. Each array is (N,)."""

    scores: np.ndarray
    ious: np.ndarray  # with the true instance that each matches, or 0
    in_crowd: np.ndarray  # the share of each that lies where instances were not labelled
    true: int  # how many there are to find

    @classmethod
    def of(
        cls,
        table: ContingencyTable,
        found: np.ndarray,
        true: np.ndarray,
        crowd: np.ndarray,
        scores: Mapping[int, float],
    ) -> "Detections":
        """From columns of the table: two of ids, and one that is true on a crowd."""
        areas, inside = table.areas(found), table.areas(found * crowd)
        ranked = sorted(areas, key=lambda own: -scores.get(own, SURE))[:MAX_DETECTIONS]
        # Masks in one map do not overlap, so two can claim a third only at an IoU of just a half.
        matches = {a: (b, iou) for (a, b), iou in table.ious(found, true).items() if iou >= 0.5}
        rows, taken = [], set()
        for own in ranked:
            match, iou = matches.get(own, (0, 0))
            share = inside.get(own, 0) / areas[own]
            rows.append((scores.get(own, SURE), 0 if match in taken else iou, share))
            taken.add(match)
        columns = np.array(rows, float).reshape(-1, 3).T
        return cls(columns[0], columns[1], columns[2], len(table.areas(true)))


def average_precision(images: Iterable[Mapping[str, Detections]]) -> dict[str, float]:
    """`ap`, `ap50` and each `ap_CLASS`. A class that has no true instance is left out."""
    by_class = defaultdict(list)
    for image in images:
        for name, detections in image.items():
            by_class[name].append(detections)
    known = {k: _by_threshold(own) for k, own in by_class.items() if any(x.true for x in own)}
    if not known:
        return {}
    mean = np.mean(list(known.values()), 0)
    each = {f"ap_{name}": float(own.mean()) for name, own in known.items()}
    return {"ap": float(mean.mean()), "ap50": float(mean[0]), **each}


def _by_threshold(images: Sequence[Detections]) -> np.ndarray:
    """(10,): the area under the curve of precision against recall, at each of the THRESHOLDS."""
    *columns, counts = zip(*images, strict=True)
    scores, ious, in_crowd = map(np.concatenate, columns)
    order, total = np.argsort(-scores, kind="stable"), sum(counts)
    ious, in_crowd = ious[order], in_crowd[order]
    precisions = np.zeros((len(THRESHOLDS), total + 1))  # by the number that has been found
    for row, threshold in zip(precisions, THRESHOLDS, strict=True):
        hits = ious >= threshold
        ranks = np.flatnonzero(hits[hits | (in_crowd < threshold)]) + 1
        row[1 : len(ranks) + 1] = np.arange(1, len(ranks) + 1) / ranks
    envelope = np.maximum.accumulate(precisions[:, ::-1], 1)[:, ::-1]
    return 100 * envelope[:, np.searchsorted(np.arange(total + 1) / total, RECALLS)].mean(1)
