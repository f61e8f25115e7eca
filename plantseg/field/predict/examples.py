"""A linear head on each plant's features, fitted to the few plants that a person has marked.

It adds to the default logit, and a Gaussian prior holds it near zero. So examples that agree with
the default change little, and those that contradict it move the plants that are like them.

People tend to mark only mistakes, from which alone it would seem that the default is always wrong.
So the plants that they left unmarked count too, each as a weak example of its default class.
A plant that `review` offered was not chosen for being wrong, so it calls for no such care.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantseg.field.predict.decode import sigmoid
from plantseg.field.result import AREA, COLOUR, EMBEDDING

CROP, WEED, SOIL = "crop", "weed", "soil"  # any other name is a kind of weed
# The prior's deviation in logits, for a unit of each: these scale the features.
OF_EMBEDDING, OF_LOG_AREA, OF_LOG_COLOUR, OF_BIAS = 2.0, 0.7, 3.0, 0.5
OF_DEFAULT = 0.5  # so that examples can discount a default that they contradict
SOIL_LOGIT = -5.0  # the prior that something which the network found is no plant
OF_SOIL = 2.5  # widens the prior, so that a few marks can outweigh that
# The weight of all the unmarked plants, for each example by which the corrections outnumber those
# that agree with the default. `benchmarks/clicked_mistakes.py` shows what it does.
UNMARKED = 3.0


@dataclass(frozen=True)
class Head:
    centre: np.ndarray  # (D,): the examples' mean size and colour
    crop_weights: np.ndarray  # (D + 2,): the last two are a bias, and a weight on the default
    soil_weights: np.ndarray | None  # (D + 1,); None if nothing was marked as soil
    weeds: np.ndarray  # (K, D + 1): the examples of weeds
    kinds: np.ndarray  # (K,) str: each one's own name, or nothing

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        logits: np.ndarray,
        classes: Sequence[str],
        offered: np.ndarray | None = None,
    ) -> Self:
        """From plants' features (N, F), their default logits of crop, and the first M's names.

        The rest are the unmarked plants of the same images. `offered` is (M,) bool.
        """
        chosen = np.ones(len(classes), bool) if offered is None else ~offered
        names, described = np.array(classes), _described(features)
        centre = np.ma.masked_invalid(described[: len(names)]).mean(0).filled(np.nan)
        # Left uncentred, embeddings let marks of one class alone move just the plants like them.
        centre[: features[:, EMBEDDING].shape[1]] = 0
        inputs, is_plant = _inputs(described, centre), names != SOIL
        used = np.r_[is_plant, np.ones(len(inputs) - len(names), bool)]
        with_default = np.column_stack([inputs, logits * OF_DEFAULT])[used]
        crop = _logistic_ridge(
            with_default, names[is_plant] == CROP, chosen[is_plant], logits[used]
        )
        soil = None
        if not is_plant.all():
            # Plants are offered for doubt of their class, which is no fair sample of false finds.
            prior, every = np.full(len(inputs), SOIL_LOGIT), np.ones_like(chosen)
            soil = OF_SOIL * _logistic_ridge(OF_SOIL * inputs, ~is_plant, every, prior)
        is_weed = is_plant & (names != CROP)
        kinds = np.where(names == WEED, "", names)[is_weed]
        return cls(centre, crop, soil, inputs[: len(names)][is_weed], kinds)

    def logits(self, features: np.ndarray, default: np.ndarray) -> np.ndarray:
        """(N,): of crop against weed."""
        inputs = _inputs(_described(features), self.centre)
        return default + np.column_stack([inputs, default * OF_DEFAULT]) @ self.crop_weights

    def is_soil(self, features: np.ndarray) -> np.ndarray:
        if self.soil_weights is None:
            return np.zeros(len(features), bool)
        return SOIL_LOGIT + _inputs(_described(features), self.centre) @ self.soil_weights > 0

    def kind(self, features: np.ndarray) -> np.ndarray:
        """(N,) str: the name of the weed that each plant is most like. It may be empty."""
        if not any(self.kinds):
            return np.full(len(features), "")
        from scipy.spatial import KDTree  # slow to import

        return self.kinds[KDTree(self.weeds).query(_inputs(_described(features), self.centre))[1]]


def _described(features: np.ndarray) -> np.ndarray:
    """(N, D). Colours are ratios, so that shade matters little. A fragment's size is NaN."""
    red, green, blue = np.log(features[:, COLOUR] + 8).T
    tones = np.column_stack([red - green, blue - green]) * OF_LOG_COLOUR
    size = np.log(np.where(features[:, AREA] > 0, features[:, AREA], np.nan)) * OF_LOG_AREA
    return np.column_stack([features[:, EMBEDDING] * OF_EMBEDDING, size, tones])


def _inputs(described: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.column_stack([np.nan_to_num(described - centre), np.full(len(described), OF_BIAS)])


def _logistic_ridge(
    inputs: np.ndarray, marks: np.ndarray, chosen: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """The most probable weights (D,) under a standard normal prior.

    The first M rows have `marks` (M,), and the person picked those that are `chosen` (M,).
    """
    from scipy.optimize import minimize  # slow to import

    marked, unmarked = len(marks), len(inputs) - len(marks)
    corrects = (marks != (offsets[:marked] > 0))[chosen]
    excess = max(2 * int(corrects.sum()) - len(corrects), 0)
    shares = np.r_[np.ones(marked), np.full(unmarked, min(UNMARKED * excess / max(unmarked, 1), 1))]
    targets = np.r_[marks, sigmoid(offsets[marked:])]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = offsets + inputs @ weights
        entropy = shares @ (np.logaddexp(0, logits) - logits * targets)
        gradient = inputs.T @ (shares * (sigmoid(logits) - targets))
        return entropy + weights @ weights / 2, gradient + weights

    return minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
