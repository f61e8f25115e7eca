"""Decide crop or weed once for each plant, after stitching.

The network's own logit is only the start. The plants that stand in rows, and those that are like
them, are the crop; and the user's examples outrank both.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantseg.field.predict.context import MAX_LOGIT, Context, context_of
from plantseg.field.predict.decode import sigmoid
from plantseg.field.predict.examples import Head
from plantseg.field.result import AREA, CROP, CROP_LOGIT, WEED, PanopticResult

# In logits. They were set on validation images.
USUAL_IN_ROWS = 2.0  # where the network gives the plants in rows less, all near them are raised
IN_ROW = 1.0  # gained in a row, and lost beside one
OWN, BIAS, LARGER, OTHER_COLOUR = 0.89, 0.13, -0.57, -0.43  # from a logistic regression
SIMILAR, USUAL_SIMILARITY = 3.0, 0.85  # for each unit of the cosine, and where that adds nothing
SCRAP = 0.04  # of the usual crop's area; a smaller piece comes and goes as the image shifts


@dataclass(frozen=True)
class Classification:
    """What was decided for the plants with the ids from 1 to N."""

    probabilities: np.ndarray  # (N,): of being a crop
    scraps: np.ndarray  # (N,) bool: crops that are too small beside their neighbours to count
    fragments: np.ndarray  # (N,) bool: foliage that was not parted into plants
    logits: np.ndarray  # (N,): the default's, which `Head.fit` takes as its prior
    soil: np.ndarray  # (N,) bool: what the examples show to be no plant
    kinds: np.ndarray  # (N,) str: the name of a weed, where the examples give one

    @classmethod
    def of(cls, features: np.ndarray, head: Head | None = None, no_weeds: bool = False) -> Self:
        """From plant features (N, F). An id that is not in use has none, and gets 0."""
        used, is_plant = features.any(1), features[:, AREA] > 0
        default, usual_areas = features[:, CROP_LOGIT].astype(float), np.zeros(len(features))
        context = context_of(features[is_plant])
        default[is_plant] = default_logits(features[is_plant], context)
        usual_areas[is_plant] = context.usual_area
        probabilities = sigmoid(head.logits(features, default) if head else default) * used
        # Without weeds, a small plant that would have been one is a crop like any other.
        scraps = (probabilities > 0.5) & (features[:, AREA] < SCRAP * usual_areas)
        if no_weeds:
            probabilities = used.astype(float)
        soil = head.is_soil(features) & used if head else np.zeros_like(used)
        is_crop = probabilities > 0.5
        kinds = np.where(is_crop, "", head.kind(features) if head else "")
        return cls(probabilities, scraps, used & ~is_plant, default, soil, kinds)

    def apply(self, result: PanopticResult) -> PanopticResult:
        """Give each plant its class. Weeds lose their leaves; scraps and fragments, their ids."""
        semantics, plants, leaves = result.known_semantics, result.plants, result.leaves
        if plants is not None:
            classes = np.r_[0, np.where(self.probabilities > 0.5, CROP, WEED)].astype(np.uint8)
            semantics = np.where(plants > 0, classes.take(plants), semantics)
            if self.soil.any():
                semantics = semantics * np.r_[True, ~self.soil].take(plants)
            if (dropped := self.scraps | self.soil).any():
                counted = np.r_[True, ~dropped].take(plants)
                plants, leaves = plants * counted, None if leaves is None else leaves * counted
            plants = plants * np.r_[True, ~self.fragments].take(plants)
        return replace(
            result,
            semantics=semantics,
            plants=plants,
            leaves=None if leaves is None else leaves * (semantics != WEED),
            crop_probabilities=self.probabilities,
        )


def own_logits(features: np.ndarray) -> np.ndarray:
    """(N,): of crop against weed, by each plant's looks alone."""
    return OWN * features[:, CROP_LOGIT].clip(-MAX_LOGIT, MAX_LOGIT) + BIAS


def default_logits(features: np.ndarray, context: Context) -> np.ndarray:
    """(N,): of crop against weed, from the network's own logits and the plants around."""
    trust = context.votes / (context.votes + 1)
    larger = np.log(features[:, AREA] / context.usual_area.clip(1)).clip(0, 3)
    terms = (
        own_logits(features),
        context.rows_around * np.maximum(USUAL_IN_ROWS - context.logit_of_rows, 0),
        IN_ROW * np.where(context.in_row, 1, -context.rows_around),
        context.collinearity,
        LARGER * trust * np.minimum(context.votes / 5, 1) * larger,
        OTHER_COLOUR * trust * context.colour_distance,
        SIMILAR * trust * np.nan_to_num(context.similarity - USUAL_SIMILARITY),
    )
    return np.sum(terms, axis=0)
