"""The papers' qualitative figures, drawn from one repeat's models on images that it scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plantseg.inference.models import find_model
from plantseg.io.images.read import read_image
from plantseg.reports.gallery import Card
from plantseg.reports.picture_grid import Panel, plot_grid
from plantseg.studies.examples import choose_examples, typical
from plantseg.studies.panels import busiest_square, instance_panels, pixel_outcomes
from plantseg.studies.runs import Outcome, Runs
from plantseg.task.labels import LabelOptions, Sample
from plantseg.tasks import get_task

CAPTIONS = {
    "examples.png": "Images that were drawn at random from those that were scored.",
    "errors.png": "White is plant found, red is plant missed, and green is false plant.",
    "feature_maps.png": "The mean feature maps that enter the last decoder stage, each on its own "
    "scale, and the probability of plant.",
    "instances.png": "A typical image's labels, above the best variant's prediction.",
}
EXAMPLES, ERRORS, FEATURE_MAPS, INSTANCES = FIGURE_FILES = tuple(CAPTIONS)
SMALL, LARGE = (512, 512), (1024, 1024)
Rows = list[tuple[str, list[Panel]]]


def write_figures(runs: Runs, outcomes: Sequence[Outcome]) -> list[Card]:
    """Each figure that the task and its networks allow. An earlier run's others are removed."""
    fullest = max(runs.datasets, key=[outcome.repeat for outcome in outcomes].count)
    own = {outcome.variant: outcome for outcome in outcomes if outcome.repeat == fullest}
    figures = _Figures.of(runs, fullest, {v: own[v] for v in runs.recipe.variants if v in own})
    drawn, cards = figures.draw() if figures else {}, []
    for name, caption in CAPTIONS.items():
        if drawn.get(name):
            runs.store.write_bytes(name, picture := plot_grid(drawn[name]))
            cards.append(Card(name, caption, picture))
        else:
            runs.store.remove(name)
    return cards


@dataclass(frozen=True)
class _Figures:
    runs: Runs
    samples: dict[str, Sample]
    metric: str
    scores: pd.DataFrame  # by image and variant
    outcomes: dict[str, Outcome]  # by variant

    @classmethod
    def of(cls, runs: Runs, repeat: int, outcomes: dict[str, Outcome]) -> "_Figures | None":
        """None unless some image has a score from every variant."""
        dataset = runs.datasets[repeat]
        samples = {s.name: s for s in dataset.mark_verified(dataset.split(runs.recipe.score_on))}
        tables = {variant: runs.image_scores(outcome) for variant, outcome in outcomes.items()}
        for metric in get_task(runs.recipe.task).evaluator.ranked_by:
            scores = pd.DataFrame({v: table.get(metric) for v, table in tables.items()}, [*samples])
            if not (scores := scores.apply(pd.to_numeric, errors="coerce").dropna()).empty:
                return cls(runs, samples, metric, scores, outcomes)
        return None

    def draw(self) -> dict[str, Rows]:
        task, by = get_task(self.runs.recipe.task), self.runs.by
        scores = self.scores * (1 if task.evaluator.metrics[self.metric].higher_is_better else -1)
        groups = {n: (by and self.runs.metadata.of(n).get(by)) or n for n in scores.index}
        names = choose_examples(groups, self.runs.recipe.seed)
        examples, errors = self._side_by_side(names, groups)
        figures = {EXAMPLES: examples, ERRORS: errors, FEATURE_MAPS: self._maps(names[0])}
        return figures | {INSTANCES: self._instances(typical(scores), str(scores.mean().idxmax()))}

    def _read(self, name: str, box: tuple[int, int]) -> tuple[np.ndarray, Any]:
        """A picture of the image, and its labels."""
        sample = self.samples[name]
        image, labels = read_image(sample.image, box), get_task(self.runs.recipe.task).labels
        return image.pixels, labels.read(sample, image.size, LabelOptions())

    def _side_by_side(self, names: Sequence[str], groups: dict[str, str]) -> tuple[Rows, Rows]:
        task, read = get_task(self.runs.recipe.task), {n: self._read(n, SMALL) for n in names}
        examples = {n: [Panel("Labels", task.labels.draw(t, p))] for n, (p, t) in read.items()}
        errors = {name: [Panel("Image", picture)] for name, (picture, _) in read.items()}
        for variant, outcome in self.outcomes.items():
            predictor = self.runs.predictor(outcome.model, outcome.tta)
            for name, (picture, true) in read.items():
                predicted = predictor(self.samples[name].image).result
                title = f"{variant[:22]}\n{self.metric} {self.scores.loc[name, variant]:.3g}"
                examples[name].append(Panel(title, task.labels.draw(predicted, picture)))
                errors[name].append(Panel(title, pixel_outcomes(task, predicted, true, picture)))
        return [(groups[n], examples[n]) for n in names], [(groups[n], errors[n]) for n in names]

    def _maps(self, name: str) -> Rows:
        rows = []
        for variant, outcome in self.outcomes.items():
            predictor = self.runs.predictor(outcome.model, tta=False)
            image = predictor.read(self.samples[name].image)
            network, (height, width) = find_model(outcome.model).load(), image.pixels.shape[:2]
            if not (maps := network.feature_maps(predictor.processor.preprocess(image))):
                break
            panels = [Panel(title, values[:height, :width]) for title, values in maps.items()]
            rows.append((variant, [Panel("Image", image.pixels), *panels]))
        return rows

    def _instances(self, name: str, variant: str) -> Rows:
        task, outcome = get_task(self.runs.recipe.task), self.outcomes[variant]
        picture, true = self._read(name, LARGE)
        optional = {layer.name for layer in task.labels.layers if layer.optional}
        absent = optional - task.labels.encode(true).keys()
        if sum(view.needs not in absent for view in task.editor.views) < 2:
            return []  # the examples show all that there is
        predictor = self.runs.predictor(outcome.model, outcome.tta)
        predicted = predictor(self.samples[name].image).result
        box = busiest_square(task.labels.foreground(true), picture)
        results = (("Labels", true), (variant, predicted))
        rows = [(label, instance_panels(task, result, picture, box)) for label, result in results]
        return [row for row in rows if row[1]]
