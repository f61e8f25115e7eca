"""Each image's true count against its predicted one.

It is drawn with Pillow, since matplotlib takes longer to start than the rest of `eval` does.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE, LEFT, TOP, AXIS = 720, 170, 70, 520  # of a panel, in pixels; it is halved to smooth it
POINT, RADIUS = (31, 119, 180, 128), 8
MAX_TICKS = 4


def plot_counts(path: Path, counts: Mapping[str, Sequence[tuple[int, int]]]) -> None:
    """One panel for each thing that is counted, with a point for each image."""
    figure = Image.new("RGB", (SIDE * len(counts), SIDE))
    for index, (name, pairs) in enumerate(counts.items()):
        figure.paste(_panel(name.capitalize(), pairs), (SIDE * index, 0))
    figure.reduce(2).save(path, "png")


def _panel(title: str, pairs: Sequence[tuple[int, int]]) -> Image.Image:
    panel, font = Image.new("RGB", (SIDE, SIDE), "white"), ImageFont.load_default(26)
    draw, top = ImageDraw.Draw(panel, "RGBA"), max(np.max(pairs), 1) * 1.06
    right, bottom, scale = LEFT + AXIS, TOP + AXIS, AXIS / top
    draw.text((SIDE - TOP - AXIS / 2, 36), "Predicted", "black", font, "mm")
    panel = panel.rotate(90)  # which leaves that label running up the left side
    draw = ImageDraw.Draw(panel, "RGBA")
    draw.text((LEFT + AXIS / 2, TOP / 2), title, "black", ImageFont.load_default(32), "mm")
    draw.text((LEFT + AXIS / 2, bottom + 80), "True", "black", font, "mm")
    draw.line((LEFT, bottom, right, TOP), "grey", 2)
    draw.rectangle((LEFT, TOP, right, bottom), outline="black", width=2)
    steps = (digit * 10**power for power in range(19) for digit in (1, 2, 5))
    for tick in range(0, int(top) + 1, next(step for step in steps if top / step < MAX_TICKS)):
        x, y, label = LEFT + tick * scale, bottom - tick * scale, _short(tick)
        draw.line((x, bottom, x, bottom + 10), "black", 2)
        draw.line((LEFT - 10, y, LEFT, y), "black", 2)
        draw.text((x, bottom + 20), label, "black", font, "mt")
        draw.text((LEFT - 18, y), label, "black", font, "rm")
    for true, predicted in pairs:
        draw.circle((LEFT + true * scale, bottom - predicted * scale), RADIUS, POINT)
    return panel


def _short(count: int) -> str:
    return f"{count / 1e6:g} M" if count >= 1e6 else f"{count:,}"
