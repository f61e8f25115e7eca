"""The one scoring loop, for `eval`, validation and studies."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from statistics import fmean
from typing import Any, NamedTuple

from plantseg.errors import BadFileError
from plantseg.evaluation.sources import PredictionSource
from plantseg.io.images.read import Size
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.task.base import Task
from plantseg.task.labels import LabelOptions, Sample
from plantseg.task.types import Metrics


class Compared(NamedTuple):
    sample: Sample
    size: Size = (0, 0)
    comparison: Any = None  # for `Evaluator.score`
    error: BadFileError | None = None


def compare_samples(
    task: Task[Any],
    source: PredictionSource,
    samples: Sequence[Sample],
    options: LabelOptions,
    stop: StopRequest,
    inspect: Callable[[Compared, Any, Any], None] | None = None,
) -> Iterator[Compared]:
    """Compare each sample's prediction with its labels, in order, until a stop.

    `inspect` also gets the prediction and the labels, which are too large to keep.
    """

    def compare(sample: Sample) -> Compared:
        try:
            if sample.problem:
                raise BadFileError(sample.problem)
            predicted, size = source(sample)
            true = task.labels.read(sample, size, options)
            compared = Compared(sample, size, task.evaluator.compare(predicted, true))
            if inspect:
                inspect(compared, predicted, true)
        except BadFileError as error:
            return Compared(sample, error=type(error)(str(error)))  # without its frames' arrays
        return compared

    results = source.map(compare, takewhile(lambda _: not stop, samples), len(samples))
    return track(results, len(samples), "Scored")


def mean_metrics(sources: Sequence[Metrics]) -> Metrics:
    """Each metric's mean over the sources that define it."""
    means: Metrics = {}
    for name in dict.fromkeys(name for source in sources for name in source):
        values = [value for source in sources if (value := source.get(name)) is not None]
        means[name] = fmean(values) if values else None
    return means
