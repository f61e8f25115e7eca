"""The words for every flag that a task's images and plots may have. Each stands beside its flag."""

from typing import Any

from plantseg.batch import rows
from plantseg.imaging import scale
from plantseg.inference import screening
from plantseg.series import experiment
from plantseg.task.base import Task
from plantseg.trials.alignment import shifts


def reasons(task: Task[Any]) -> dict[str, str]:
    """By flag: what is in doubt, in whole sentences."""
    offered = (measurement for own in task.measurements.values() for measurement in own)
    measured = {flag: reason for own in offered for flag, reason in own.flags.items()}
    return (
        screening.REASONS
        | scale.REASONS
        | rows.REASONS
        | shifts.REASONS
        | experiment.REASONS
        | measured
    )
