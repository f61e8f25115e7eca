"""The learning rate, as a function of how much of the run is done."""

import math

from plantseg.settings import Settings

STEP_POINTS = (0.9, 0.95)  # the `steps` schedule divides the rate by ten at each


def rate_factor(settings: Settings, progress: float) -> float:
    """The share of `learning_rate` to use at `progress`, which runs from 0 to 1."""
    if settings.schedule == "steps":
        factor = 0.1 ** sum(progress >= point for point in STEP_POINTS)
    else:
        if settings.schedule == "wsd":  # warm-up, stable, decay
            height = min(1, (1 - progress) / settings.cooldown)
        else:
            height = (1 + math.cos(math.pi * progress)) / 2
        floor = settings.final_learning_rate / settings.learning_rate
        factor = floor + (1 - floor) * height
    if progress < settings.warmup:
        factor *= 0.02 + 0.98 * progress / settings.warmup
    return factor
