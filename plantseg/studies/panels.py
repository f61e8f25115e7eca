"""The panels of a study's figures, from any task's labels and predictions."""

from typing import Any

import cv2
import numpy as np

from plantseg.reports.overlays import shrunk_like
from plantseg.reports.picture_grid import Panel
from plantseg.task.base import Task

# True negative, false positive, false negative and true positive, as the herbarium paper has them.
OUTCOME_COLOURS = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 0), (255, 255, 255)], np.uint8)
GREY = (128, 128, 128)
ZOOM = 3
Box = tuple[int, int, int]  # left, top and side


def pixel_outcomes(task: Task[Any], predicted: Any, true: Any, picture: np.ndarray) -> np.ndarray:
    """Plant against the rest, at the size of `picture` (h, w, 3). Unsure labels are grey."""
    found, wanted = (shrunk_like(task.labels.foreground(r), picture) > 0 for r in (predicted, true))
    drawn, maps = OUTCOME_COLOURS[found + 2 * wanted], task.evaluator.maps(true)
    if maps.classes is not None:
        classes = task.evaluator.class_of[shrunk_like(maps.classes, picture)]
        drawn[classes >= len(task.evaluator.classes)] = GREY
    if maps.void is not None:
        drawn[shrunk_like(maps.void, picture)] = GREY
    return drawn


def busiest_square(foreground: np.ndarray, picture: np.ndarray) -> Box:
    """The part of `picture` that holds the most plant."""
    side = max(1, min(picture.shape[:2]) // ZOOM)
    sums = cv2.integral((shrunk_like(foreground, picture) > 0).view(np.uint8))
    inside = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
    top, left = np.unravel_index(inside.argmax(), inside.shape)
    return int(left), int(top), side


def instance_panels(task: Task[Any], result: Any, picture: np.ndarray, box: Box) -> list[Panel]:
    """A panel for each of the task's views of the result, then the last one's `box` enlarged."""
    encoded = task.labels.encode(result)
    views = task.editor.views_of(encoded)
    maps = {layer.name for layer in task.labels.predicted if layer.suffix == ".png"}
    layers = {name: shrunk_like(encoded[name], picture) for name in maps & encoded.keys()}
    panels = []
    for view in views:
        paint = np.array([(0, 0, 0, 0), *view.palette])[view.paint(layers)]
        opacity = np.sqrt(paint[..., 3:] / 255)  # stronger than for editing
        blend = picture * (1 - opacity) + paint[..., :3] * opacity
        panels.append(Panel(view.name.capitalize(), blend.astype(np.uint8)))
    if panels:
        (left, top, side), last = box, panels[-1].picture
        panels.append(Panel("The grey square", last[top : top + side, left : left + side].copy()))
        cv2.rectangle(last, (left, top), (left + side, top + side), (200, 200, 200), 3)
    return panels
