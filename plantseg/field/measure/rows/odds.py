"""The odds that a plant was sown, and the likeliest run of sown plants along each line."""

import numpy as np

from plantseg.field.measure.rows.groups import spread
from plantseg.field.measure.rows.spacing import Sowing

LOOK_BACK = 6  # plants on the line, among which the last sown one is sought
AFTER_GAP = np.log(0.01)  # the density of an interval is never taken as less than this
RUN = 2000  # plants of one line at a time, so that a long line takes no more steps
SAMPLE = 20_000  # plants, to calibrate on


def crop_odds(
    probabilities: np.ndarray, diameters: np.ndarray, sown: np.ndarray, between: np.ndarray
) -> np.ndarray:
    """(N,): the log odds of crop, from each plant's class and size alone.

    The plants that seem `sown` and those `between` the rows show how far the model can be trusted
    in this field. A logistic regression learns that, and keeps to the model where they are few.
    """
    logits = np.log((probabilities + 0.003) / (1.003 - probabilities))
    size = np.log(diameters / np.median(diameters[sown])).clip(-2, 2)
    features = np.column_stack([np.ones(len(size)), logits, size.clip(max=0), size.clip(0)])
    known = np.flatnonzero(sown | between)
    known = known[:: len(known) // SAMPLE + 1]
    inputs, prior, firmness = features[known], np.array([0.0, 1, 0, 0]), np.diag([0.3, 3, 1, 1])
    weights = np.zeros(4)
    for _ in range(12):
        chances = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        slope = inputs.T @ (sown[known] - chances) - firmness @ (weights - prior)
        weights += np.linalg.solve((inputs.T * chances * (1 - chances)) @ inputs + firmness, slope)
    return features @ weights


def sown_plants(
    row: np.ndarray, along: np.ndarray, gains: np.ndarray, sowing: Sowing
) -> np.ndarray:
    """(N,) bool: the likeliest crops, by the Viterbi algorithm, on all lines at once.

    The plants are in order, with `along` in spacings. `gains` are their log odds of being sown.
    """
    starts = np.flatnonzero(spread(np.bincount(row))[1] % RUN == 0)
    sizes = np.diff(starts, append=len(row))
    starts, sizes = starts[np.argsort(-sizes)], -np.sort(-sizes)
    score, previous = np.empty(len(row)), np.empty(len(row), int)
    best, last = np.zeros(len(starts)), np.full(len(starts), -1)  # so far, in each run
    for step in range(sizes[0]):
        active = np.searchsorted(-sizes, -step)
        now = starts[:active] + step
        earlier = now[:, None] - np.arange(1, min(step, LOOK_BACK) + 1)
        fits = np.log(sowing.density(along[now, None] - along[earlier]) + 1e-9)
        jump = np.where(last[:active] < 0, AFTER_GAP / 2, best[:active] + AFTER_GAP)
        options = np.column_stack([jump, score[earlier] + fits])
        choice = np.arange(active), options.argmax(1)
        score[now] = options[choice] + gains[now]
        previous[now] = np.column_stack([last[:active], earlier])[choice]
        better = np.flatnonzero(score[now] > best[:active])
        best[better], last[better] = score[now[better]], now[better]
    sown = np.zeros(len(row), bool)
    while len(last := last[last >= 0]):
        sown[last], last = True, previous[last]
    return sown
