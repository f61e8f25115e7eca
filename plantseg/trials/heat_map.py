"""A trial's plots, each in the colour of one of its figures.

The colours are a small picture, so that the page does not grow with the plots. Names and values are
text over it, where they fit.
"""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from plantseg.trials.axes import Axis, metre_axis, place_axis

WIDTH, HEIGHT = 1200, 760  # the most that the picture has, in pixels
SHADES = 64
# The picture's palette is the shades of viridis, and then these.
NOTHING, EMPTY, STRIPE = range(SHADES, SHADES + 3)
_SHADES = cv2.applyColorMap(np.linspace(0, 255, SHADES).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
PALETTE = [*_SHADES.reshape(-1, 3)[:, ::-1].tolist(), [0, 0, 0], [200, 200, 200], [255, 255, 255]]
MAX_LABELS, SMALLEST_TEXT, LARGEST_TEXT = 1000, 10, 24
LETTER = 0.6  # of the text's size, on average
LONGEST_NAME = 14


class ColourScale(NamedTuple):
    low: float
    high: float
    decimals: int  # of the values as they are written

    @classmethod
    def of(cls, values: Sequence[float]) -> "ColourScale":
        """The largest value gets three significant figures, unless all are whole numbers."""
        low, high = min(values), max(values)
        if all(value % 1 == 0 for value in values):
            return cls(low, high, 0)
        return cls(low, high, min(max(2 - math.floor(math.log10(max(-low, high))), 0), 6))


class Label(NamedTuple):
    x: int
    y: int
    lines: list[str]
    dark: bool  # whether its plot is


@dataclass(frozen=True)
class Panel:
    picture: bytes
    labels: Sequence[Label]
    text_size: float


class TrialMap:
    on_ground, largest = True, (WIDTH, HEIGHT)

    def __init__(
        self,
        rings: Sequence[tuple[int, np.ndarray]],
        names: Sequence[str],
        columns: Mapping[str, Sequence[str]],
    ) -> None:
        """Each ring is a plot's number from 1, and points (N, 2) in metres east and north.

        `columns` are the plots' own, among which may be their ranges and columns.
        """
        points = np.concatenate([ring for _, ring in rings])
        points, ends = points - points.mean(0), np.cumsum([len(ring) for _, ring in rings])
        # It is turned as little as will square it with the page.
        angle = np.radians((cv2.minAreaRect(points.astype(np.float32))[2] + 45) % 90 - 45)
        angle *= self.on_ground
        self.north = round(float(np.degrees(angle)))  # degrees clockwise from the top
        points = points @ [[np.cos(angle), np.sin(angle)], [np.sin(angle), -np.cos(angle)]]
        points -= points.min(0)
        per_metre = float((np.subtract(self.largest, 1) / points.max(0).clip(1e-9)).min())
        points *= per_metre
        self.width, self.height = (points.max(0).round().astype(int) + 1).tolist()

        outlines = np.split(points.round().astype(np.int32), ends[:-1])
        boxes = np.array([cv2.boundingRect(outline) for outline in outlines])
        self._numbers = np.zeros((self.height, self.width), np.int32)
        self._centres: dict[int, list[int]] = {}
        self.outlines: list[tuple[int, str]] = []  # each a plot's number, and an SVG path
        for index in np.argsort(-boxes[:, 2] * boxes[:, 3], kind="stable"):  # the small on top
            cv2.fillPoly(self._numbers, [outlines[index]], rings[index][0])
            self.outlines.append((rings[index][0], _path(outlines[index])))
            centre = boxes[index, :2] + boxes[index, 2:] // 2
            self._centres.setdefault(rings[index][0], centre.tolist())
        usual = np.median(boxes[:, 2:], axis=0)
        if usual.min() >= 6:
            cv2.polylines(self._numbers, outlines, True, 0, 1 + int(usual.min() >= 30))
        self.axes = [
            place_axis(side, {n: x[side] for n, x in self._centres.items()}, usual[side], columns)
            or metre_axis(pixels, per_metre)
            for side, pixels in enumerate((self.width, self.height))
        ]
        self.upright = bool(usual[1] > 1.5 * usual[0] and usual[0] < 80)  # the text runs upwards
        self._room = (usual[::-1] if self.upright else usual) * 0.85
        self._names = [name[-LONGEST_NAME:] for name in names]
        self._stripes = np.add.outer(np.arange(self.height), np.arange(self.width)) % 12 < 2

    def draw(
        self, values: Mapping[int, float], partial: Sequence[int], scale: ColourScale
    ) -> Panel:
        """`values` are by plot. Those in `partial` are striped, and plots with none are grey."""
        shades = np.full(len(self._names) + 1, EMPTY, np.uint8)
        low, high, decimals = scale
        shares = (np.array(list(values.values())) - low) / (high - low) if high > low else 0.5
        shades[0], shades[list(values)] = NOTHING, np.round(np.clip(shares, 0, 1) * (SHADES - 1))
        pixels = shades.take(self._numbers)
        if partial:
            striped = np.isin(np.arange(len(shades)), partial).take(self._numbers)
            pixels[striped & self._stripes] = STRIPE
        image, content = Image.fromarray(pixels), io.BytesIO()
        image.putpalette(np.array(PALETTE, np.uint8).tobytes())
        image.save(content, "png", transparency=NOTHING, compress_level=3)

        size, lines = self._text(values, decimals)
        labels = [
            Label(self._centres[n][0], self._centres[n][1], own, bool(shades[n] < 0.6 * SHADES))
            for n, own in lines.items()
        ]
        return Panel(content.getvalue(), labels, size)

    def _text(
        self, values: Mapping[int, float], decimals: int
    ) -> tuple[float, dict[int, list[str]]]:
        """The size and lines of the fullest labels that fit: name and value, or one of them."""
        if len(self._centres) > MAX_LABELS:
            return 0, {}
        pairs = {n: [self._names[n - 1], spelt(values.get(n), decimals)] for n in self._centres}
        in_one_line = {n: [": ".join(pair)] for n, pair in pairs.items()}
        names, figures = ({n: [pair[part]] for n, pair in pairs.items()} for part in (0, 1))
        for lines in (pairs, in_one_line, names, figures):
            across = LETTER * max(len(line) for own in lines.values() for line in own)
            size = (self._room / (across, 1.15 * max(map(len, lines.values())))).min()
            if size >= SMALLEST_TEXT:
                return round(min(float(size), LARGEST_TEXT), 1), lines
        return 0, {}


class TrayMap(TrialMap):
    """Pots as a photograph shows them. Those of further trays are numbered on, and lie alike."""

    on_ground, largest = False, (720, 480)

    def __init__(
        self, rings: Sequence[Sequence[np.ndarray]], names: Sequence[str], trays: int
    ) -> None:
        """`rings` are by pot, each (N, 2) as x and y."""
        numbered = [(n, ring * (1, -1)) for n, own in enumerate(rings, 1) for ring in own]
        super().__init__(numbered, names, {})
        self.axes = [Axis("", [])] * 2
        self.outlines = [
            (tray * len(names) + n, path) for tray in range(trays) for n, path in self.outlines
        ]

    def draw(
        self, values: Mapping[int, float], partial: Sequence[int], scale: ColourScale
    ) -> Panel:
        def pot(number: int) -> int:
            return (number - 1) % len(self._names) + 1

        return super().draw({pot(n): x for n, x in values.items()}, [*map(pot, partial)], scale)


def _path(outline: np.ndarray) -> str:
    """A closed ring (N, 2) of pixels, less the points that would not show."""
    corners = cv2.approxPolyDP(outline, 0.5, closed=True).ravel().tolist()
    return f"M{' '.join(map(str, corners))}z"


def spelt(value: float | None, decimals: int) -> str:
    return "—" if value is None else f"{round(value, decimals) + 0:,.{decimals}f}"
