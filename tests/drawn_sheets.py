"""Sheets of a known scale, with rulers, barcodes and things that look like rulers."""

import cv2
import numpy as np
import zxingcpp
from PIL import Image

from plantseg.herbarium.synthetic.furniture import Furniture

FINE = 120  # pixels to a centimetre, at which everything is drawn before it is laid on a sheet
INCH = 2.54


class Strip:
    """Dark ink on a light card. Lengths are centimetres, from the card's first mark."""

    def __init__(self, length, breadth):
        self.length = length
        self.pixels = np.full((round(breadth * FINE), round((length + 1) * FINE)), 235, np.uint8)

    def box(self, left, right, top, bottom, level=25):
        x0, x1, y0, y1 = (round(FINE * v) for v in (left + 0.5, right + 0.5, top, bottom))
        self.pixels[y0:y1, x0:x1] = level
        return self

    def ticks(self, depths, top=0.0, width=0.025):
        """`depths` gives how far the ticks of each spacing reach; upwards if negative."""
        for spacing, depth in depths.items():
            for x in np.arange(0, self.length + 1e-6, spacing):
                self.box(x - width / 2, x + width / 2, *sorted([top, top + depth]))
        return self

    def blocks(self, size, top, bottom, first=0):
        for x in np.arange(first * size, self.length - size / 2, 2 * size):
            self.box(x, x + size, top, bottom)
        return self

    def numerals(self, spacing, y):
        for number, x in enumerate(np.arange(0, self.length + 1e-6, spacing)):
            place = round(FINE * (x + 0.5 - 0.1 * len(str(number)))), round(FINE * y)
            cv2.putText(self.pixels, str(number), place, cv2.FONT_HERSHEY_SIMPLEX, 1.3, 25, 3)
        return self

    def patches(self, size, top, bottom, gap=0.0):
        for i, x in enumerate(np.arange(0, self.length - size, size)):
            self.box(x, x + size - gap, top, bottom, level=30 + i * 83 % 190)
        return self


METRIC = {0.1: 0.25, 0.5: 0.4, 1: 0.55}
SIXTEENTHS = {INCH / 16: 0.2, INCH / 8: 0.3, INCH / 4: 0.4, INCH / 2: 0.5, INCH: 0.65}
UPWARDS = {spacing: -depth for spacing, depth in SIXTEENTHS.items()}


def _digital_bar():
    """As New York prints beside its sheets."""
    strip = Strip(10, 1.4).ticks({1: 0.45}, 0.2, 0.04).box(0, 10, 0.63, 0.67).numerals(1, 1.1)
    for x in np.arange(0, 1, 0.1):
        strip.box(x - 0.02, x + 0.02, 0.2, 0.65)
    return strip


def _colour_strip(metric, inches):
    """After Kodak's: inches above a line, centimetres below it, and no millimetres."""
    strip = Strip(19.5, 5.5).box(0, 19.5, 0.69, 0.71).ticks(inches, 0.7).ticks(metric, 0.7)
    return strip.numerals(1, 1.55).patches(2.2, 2.5, 5.3)


RULERS = {
    "ticks": lambda: Strip(15, 1.5).ticks(METRIC).numerals(1, 1),
    "short ticks": lambda: Strip(6, 1).ticks(METRIC),
    "no half marks": lambda: Strip(10, 1.2).ticks({0.1: 0.25, 1: 0.5}).numerals(1, 1),
    "half millimetres": lambda: Strip(12, 1.5).ticks(METRIC | {0.05: 0.12}, width=0.018),
    "half centimetres": lambda: Strip(10, 1.2).ticks({0.5: 0.3, 1: 0.55}, width=0.04),
    "beside inches": lambda: Strip(15, 2.4).ticks(METRIC).numerals(1, 1).ticks(UPWARDS, 2.4),
    "blocks": lambda: Strip(10, 1.3).blocks(1, 0.2, 0.6).numerals(1, 1.1),
    "short blocks": lambda: Strip(5, 0.9).blocks(1, 0.2, 0.7),
    "chequered": lambda: Strip(8, 1.2).blocks(1, 0.2, 0.6).blocks(1, 0.6, 1, first=1),
    "blocks beside inches": lambda: Strip(10, 2).blocks(1, 0.1, 0.8).blocks(INCH, 1.2, 1.9),
    "first centimetre divided": _digital_bar,
    "colour strip": lambda: _colour_strip({1: 0.5}, {INCH / 8: -0.2, INCH / 2: -0.3, INCH: -0.5}),
    "colour strip with halves": lambda: _colour_strip(
        {0.5: 0.2, 1: 0.5}, {INCH / 4: -0.25, INCH: -0.5}
    ),
    "on a chart": lambda: Strip(20, 3.5).ticks(METRIC).patches(2.2, 1, 3.3).numerals(1, 0.9),
}


def _leaflets():
    strip = Strip(14, 3).box(0, 14, 1.47, 1.53)
    for i, x in enumerate(np.arange(0.5, 13.5, 0.5)):
        middle = round(FINE * (x + 0.5)), round(FINE * (1.5 + 0.5 * (-1) ** i))
        cv2.ellipse(strip.pixels, middle, (FINE // 6, FINE * 2 // 3), 0, 0, 360, 70, cv2.FILLED)
    return strip


DECOYS = {
    "sixteenths": lambda: Strip(15, 1.5).ticks(SIXTEENTHS).numerals(INCH, 1.1),
    "eighths": lambda: Strip(15, 1.5).ticks({INCH / 8: 0.3, INCH / 2: 0.5, INCH: 0.65}),
    "tenths of inches": lambda: Strip(15, 1.5).ticks({INCH / 10: 0.3, INCH / 2: 0.5, INCH: 0.65}),
    "twentieths": lambda: Strip(15, 1.5).ticks({INCH / 20: 0.2, INCH / 10: 0.35, INCH / 2: 0.5}),
    "half-inch blocks": lambda: Strip(12.7, 1).blocks(INCH / 2, 0.2, 0.7),
    "centimetre ticks alone": lambda: Strip(10, 1.2).ticks({1: 0.5}, width=0.04),
    "long tenths": lambda: Strip(15.3, 2).ticks({INCH / 10: 0.4, INCH / 2: 0.7, INCH: 1}),
    "squared": lambda: Strip(15.3, 12).ticks({INCH / 10: 12}).ticks({INCH: 12}, width=0.08),
    "quarter-inch blocks": lambda: Strip(10, 1).blocks(INCH / 4, 0.2, 0.7),
    "even ticks": lambda: Strip(12, 1).ticks({0.11: 0.5}, width=0.04),
    "ruled label": lambda: Strip(10, 8).ticks({0.9: 8}),
    "ruled form": lambda: Strip(10, 8).ticks({0.45: 5, 0.9: 8}),
    "patches": lambda: Strip(14, 1.5).patches(1.1, 0.2, 1.3, gap=0.15),
    "leaflets": _leaflets,
}


def paper(rng, px_per_cm):
    """A sheet (H, W) uint8 of 43 by 29 cm, with a label, a stamp, some bars and a colour chart."""
    canvas = np.full((round(43 * px_per_cm), round(29 * px_per_cm), 3), 215, np.uint8)
    furniture = Furniture(rng, canvas)
    for draw in (furniture.label, furniture.stamp, furniture.barcode, furniture.colour_chart):
        draw()
    return cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY)


def lay(sheet, pixels, zoom, degrees=0.0, place=(0.5, 0.05)):
    """Return the sheet with `pixels` on it. `place` shares out the room across and down."""
    turned = Image.fromarray(pixels).convert("LA")
    turned = turned.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    size = [int(side * zoom) for side in turned.size]
    small = turned.resize(size, Image.Resampling.LANCZOS, (0, 0, size[0] / zoom, size[1] / zoom))
    canvas = Image.fromarray(sheet)
    corner = np.multiply(place, np.subtract(canvas.size, size)).astype(int).tolist()
    canvas.paste(small.convert("L"), tuple(corner), small.getchannel("A"))
    return np.asarray(canvas)


def ruled_sheet(design="ticks", px_per_cm=30, seed=0, degrees=0.0, place=(0.5, 0.05)):
    sheet = paper(np.random.default_rng(seed), px_per_cm)
    return lay(sheet, (RULERS | DECOYS)[design]().pixels, px_per_cm / FINE, degrees, place)


def with_barcode(sheet, text, kind="Code39", module=2.0, degrees=0.0, place=(0.5, 0.5)):
    """`module` is the width of the narrowest bar, in pixels of the sheet."""
    code = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, kind))
    pixels = np.pad(np.asarray(code.to_image(scale=6)), 18, constant_values=255)
    return lay(sheet, pixels, module / 6, degrees, place)
