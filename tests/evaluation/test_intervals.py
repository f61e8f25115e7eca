"""With no true difference, each interval and test is wrong in at most 7% of seeded trials."""

from functools import partial
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest

from plantseg.evaluation.baseline import paired_differences
from plantseg.evaluation.intervals import Spread, jackknife
from plantseg.studies.runs import Outcome
from plantseg.studies.statistics import _p_value
from plantseg.task.evaluate import Metric
from plantseg.training.selection import Selection
from plantseg.training.state import TrainerState
from plantseg.training.validation import Scores

TRIALS, MOST_WRONG = 300, 0.07
# Two models' scores on so many images, with equal expected values.
SCORES = {
    "normal": lambda rng, n: rng.normal(size=(2, n)),
    "both skewed": lambda rng, n: rng.beta(8, 1, (2, n)),
    "one skewed": lambda rng, n: np.array([rng.exponential(size=n), np.ones(n)]),
    "other skewed": lambda rng, n: np.array([np.zeros(n), 1 - rng.exponential(size=n)]),
    "counts": lambda rng, n: rng.poisson(1, (2, n)),
}


def mean(values):
    known = [value for value in values if value is not None]
    return {"m": fmean(known) if known else None}


EVALUATOR = SimpleNamespace(metrics={"m": Metric()}, score=mean, overall="m", ranked_by=[])


def compare(own, other, groups=None, evaluator=EVALUATOR):
    sides = (dict(enumerate(side)) for side in (own, other))
    return paired_differences(evaluator, *sides, groups)[0]


def excludes_zero(row):
    return row["low"] is not None and not row["low"] <= 0 <= row["high"]


def share_wrong(trial):
    rng = np.random.default_rng(0)
    return fmean(trial(rng) for _ in range(TRIALS))


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize(("images", "copies"), [(3, 1), (5, 1), (12, 1), (4, 5)])
def test_evals_interval_holds_its_level(kind, images, copies):
    groups = {index: index // copies for index in range(images * copies)}

    def trial(rng):
        return excludes_zero(compare(*SCORES[kind](rng, images).repeat(copies, 1).tolist(), groups))

    assert share_wrong(trial) <= MOST_WRONG


@pytest.mark.parametrize("images", [3, 5, 8, 12, 20, 100])
def test_it_holds_for_lognormal_differences(images):
    differences = np.random.default_rng(0).lognormal(size=(50_000, images)) - np.exp(0.5)
    errors = differences.std(1, ddof=1) / np.sqrt(images)
    margins = Spread(1, images, images - 1).margin() * errors
    assert np.mean(abs(differences.mean(1)) > margins) <= MOST_WRONG


def test_it_holds_for_a_ratio_that_a_few_large_images_rule():
    def pooled(pairs):
        return {"m": sum(part for part, _ in pairs) / sum(whole for _, whole in pairs)}

    def trial(rng):
        sizes = rng.lognormal(0, 1.5, 6)
        sides = (zip(side * sizes, sizes, strict=True) for side in rng.beta(8, 1, (2, 6)))
        evaluator = SimpleNamespace(metrics={"m": Metric()}, score=pooled)
        return excludes_zero(compare(*sides, evaluator=evaluator))

    assert share_wrong(trial) <= MOST_WRONG


def test_a_true_difference_is_found():
    assert share_wrong(lambda rng: compare(rng.normal(1, 1, 20), [0] * 20)["low"] > 0) > 0.9
    assert compare([0.88, 0.93, 0.9], [0.02, 0.01, 0.04])["low"] > 0
    assert compare([1] * 8, [0] * 8)["low"] == 1


def test_an_interval_with_too_little_behind_it_is_empty():
    assert compare([1], [0])["low"] is None
    assert compare([1, 2, 4], [0, 0, 0], dict.fromkeys(range(3), "a video"))["low"] is None
    assert compare([1, 1, 1], [0, 0, 0])["low"] is None
    assert compare([1, 2, 4, None, None], [0, 0, 0, None, None])["groups"] == 3


def scores_of(values, copies=1):
    groups = np.arange(len(values)).repeat(copies).tolist()
    values = np.repeat(values, copies).tolist()
    return Scores(mean(values), {}, jackknife(mean, values, groups))


@pytest.mark.parametrize("kind", ["normal", "one skewed", "other skewed"])
@pytest.mark.parametrize(("images", "copies"), [(3, 1), (8, 1), (3, 4)])
def test_ten_epochs_no_better_than_their_start_are_seldom_kept(kind, images, copies):
    selection = Selection(SimpleNamespace(best="m", epochs=10, val_interval=1), EVALUATOR)

    def trial(rng):
        start = scores_of(SCORES[kind](rng, images)[0], copies)
        state = TrainerState(saved_epoch=0, start_scores=start.mean, must_improve=True)
        state.start_jackknife = start.jackknife
        epochs = (scores_of(SCORES[kind](rng, images)[1], copies) for _ in range(10))
        return any(selection.keeps(state, own, last=n == 9) for n, own in enumerate(epochs))

    assert share_wrong(trial) <= MOST_WRONG


def study_is_wrong(rng, kind, images, repeats, share):
    """Each image favours a variant by chance, and each training adds a little noise of its own."""
    scores, outcomes = SCORES[kind](rng, images), []
    for repeat in range(repeats):
        scored = rng.permutation(images)[: round(share * images)] if share < 1 else range(images)
        for variant, own in zip("ab", scores[:, scored] + rng.normal(0, 0.02, (2, 1)), strict=True):
            metrics, moves = mean(own.tolist()), scores_of(own).jackknife if share == 1 else {}
            facts = {"images": len(own)}
            outcomes.append(Outcome(variant, repeat, facts, metrics, {}, False, jackknife=moves))
    first, other = outcomes[::2], outcomes[1::2]
    differences = [b.metrics["m"] - a.metrics["m"] for a, b in zip(first, other, strict=True)]
    p = _p_value(np.array(differences), share, "m", other, first)
    return p is not None and p < 0.05


@pytest.mark.parametrize("kind", ["normal", "one skewed"])
@pytest.mark.parametrize(
    ("images", "repeats", "share"),
    [(15, 3, 0.2), (15, 20, 0.2), (60, 10, 0.2), (3, 10, 1), (12, 5, 1)],
)
def test_a_studys_test_holds_its_level(kind, images, repeats, share):
    trial = partial(study_is_wrong, kind=kind, images=images, repeats=repeats, share=share)
    assert share_wrong(trial) <= MOST_WRONG
