"""Which epoch a run keeps. One from a trained model needs evidence that it is the better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plantseg.evaluation.intervals import LEVEL, paired_spread
from plantseg.settings import Settings
from plantseg.task.evaluate import Evaluator
from plantseg.training.state import TrainerState
from plantseg.training.validation import Scores

EARLY_LEVEL = 0.01


@dataclass(frozen=True)
class Selection:
    settings: Settings
    evaluator: Evaluator[Any]

    def keeps(self, state: TrainerState, scores: Scores, last: bool) -> bool:
        """Whether an epoch replaces the saved one. With nothing to judge by, the later does."""
        key, rival = self.settings.best, state.saved_row
        if key == "last" and state.must_improve:
            key, rival = self.deciding_score(scores.mean), state.start_scores
        best = rival.get(key) if rival else None
        if best is None or not math.isfinite(best):
            return True
        if (score := scores.mean.get(key)) is None or not self._gain(key, score, best) > 0:
            return False
        if not (state.must_improve and state.start_scores and state.start_jackknife is not None):
            return True
        # Each look is a chance to be misled, so those before the last share a stricter level.
        looks = math.ceil(self.settings.epochs / self.settings.val_interval)
        level = LEVEL if last or state.saved_epoch else EARLY_LEVEL / looks
        margin = paired_spread(key, [scores.jackknife or {}], [state.start_jackknife]).margin(level)
        return margin is not None and self._gain(key, score, state.start_scores[key]) > margin

    def deciding_score(self, scores: Mapping[str, Any]) -> str:
        """The name of the score by which an epoch is compared with the starting model."""
        if self.settings.best != "last":
            return self.settings.best
        names = [self.evaluator.overall, *self.evaluator.ranked_by]
        return next((name for name in names if name and scores.get(name) is not None), "last")

    def _gain(self, key: str, score: float, rival: float) -> float:
        metric = self.evaluator.metrics.get(key)
        return score - rival if metric and metric.higher_is_better else rival - score
