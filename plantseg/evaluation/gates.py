"""Gates: limits on metrics that decide the exit code."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from plantseg.errors import UsageError
from plantseg.io.documents import parse_assignments
from plantseg.io.tables.write import Row
from plantseg.reports.report import GateResult
from plantseg.settings import Assignments
from plantseg.task.evaluate import Metric
from plantseg.task.types import Metrics

UNDER, OVER, REGRESSION = "fail-under", "fail-over", "fail-on-regression"


@dataclass(frozen=True)
class Gate:
    kind: str
    metric: str
    limit: float

    def validate(self, metrics: Mapping[str, Metric]) -> None:
        """Refuse a gate that no model could miss, or that only a good one would."""
        option = f"--{self.kind} {self.metric}={self.limit:g}"
        if self.metric not in metrics:
            raise UsageError(f"{option}: unknown metric; choose from {', '.join(metrics)}")
        maximum = metrics[self.metric].maximum or math.inf
        better, right = (
            ("higher", UNDER) if metrics[self.metric].higher_is_better else ("lower", OVER)
        )
        if self.kind not in (right, REGRESSION):
            raise UsageError(f"{option}: {better} is better for this metric, so use --{right}")
        if maximum == 100 and 0 < self.limit <= 1 and self.kind != REGRESSION:
            raise UsageError(f"{option}: this metric runs to 100; write {self.limit * 100:g}")
        if not (0 <= self.limit <= maximum and math.isfinite(self.limit)):
            raise UsageError(f"{option}: this metric runs from 0 to {maximum:g}")

    def apply(self, scores: Metrics) -> GateResult:
        """For REGRESSION, `scores` say by how much each metric is worse than the baseline's."""
        value = scores.get(self.metric)
        passed = value is not None and (
            value >= self.limit if self.kind == UNDER else value <= self.limit
        )
        return GateResult(
            metric=self.metric, kind=self.kind, limit=self.limit, value=value, passed=passed
        )


def regressions(metrics: Mapping[str, Metric], differences: Sequence[Row]) -> Metrics:
    signs = {name: -1 if metric.higher_is_better else 1 for name, metric in metrics.items()}
    return {row["metric"]: signs[row["metric"]] * row["difference"] for row in differences}


def parse_gates(kind: str, limits: Assignments) -> list[Gate]:
    gates = []
    for metric, limit in parse_assignments(limits):
        try:
            gates.append(Gate(kind, metric, float(limit)))
        except (TypeError, ValueError):
            raise UsageError(f"--{kind} {metric}={limit}: the limit must be a number") from None
    return gates
