"""`--fail-under` and `--fail-over`: limits on metrics that decide the exit code."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from plantseg.errors import UsageError
from plantseg.io.documents import parse_assignments
from plantseg.reports.report import GateResult
from plantseg.settings import Assignments
from plantseg.task import Metric, Metrics


@dataclass(frozen=True)
class Gate:
    kind: str  # `fail-under` or `fail-over`
    metric: str
    limit: float

    def validate(self, metrics: Mapping[str, Metric]) -> None:
        """Refuse a gate whose outcome no model could change."""
        option = f"--{self.kind} {self.metric}={self.limit:g}"
        if self.metric not in metrics:
            raise UsageError(f"{option}: unknown metric; choose from {', '.join(metrics)}")
        maximum = metrics[self.metric].maximum or math.inf
        if maximum == 100 and 0 < self.limit <= 1:
            raise UsageError(f"{option}: this metric runs to 100; write {self.limit * 100:g}")
        if not (0 <= self.limit <= maximum and math.isfinite(self.limit)):
            raise UsageError(f"{option}: this metric runs from 0 to {maximum:g}")

    def apply(self, scores: Metrics) -> GateResult:
        value = scores[self.metric]
        passed = value is not None and (
            value >= self.limit if self.kind == "fail-under" else value <= self.limit
        )
        return GateResult(
            metric=self.metric, kind=self.kind, limit=self.limit, value=value, passed=passed
        )


def parse_gates(kind: str, limits: Assignments) -> list[Gate]:
    gates = []
    for metric, limit in parse_assignments(limits):
        try:
            gates.append(Gate(kind, metric, float(limit)))
        except (TypeError, ValueError):
            raise UsageError(f"--{kind} {metric}={limit}: the limit must be a number") from None
    return gates
