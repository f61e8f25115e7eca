"""What lies on a sheet besides the plant: labels, barcodes, stamps, packets, rulers and charts."""

import cv2
import numpy as np

from plantseg.imaging.drawing import Colour, curve, stroke, texture

INKS = np.array([(25, 25, 28), (70, 68, 70), (48, 52, 120), (84, 58, 40), (120, 70, 150),
                 (170, 50, 50)])  # fmt: skip
PACKET_COLOURS = np.array([(190, 150, 104), (160, 112, 72), (226, 214, 170), (232, 230, 222),
                           (150, 150, 150), (204, 184, 150)])  # fmt: skip
WORDS = ("HERBARIUM", "Flora of", "Coll.", "Det.", "No. 4127", "12 June 1954", "alt. 850 m",
         "Viola", "Piper", "Poaceae", "wet meadow", "TYPE", "forest edge", "ex herb.")  # fmt: skip


class Furniture:
    """Draws on `canvas` (H, W, 3) in place. Sizes are thousandths of the sheet's height."""

    def __init__(self, rng: np.random.Generator, canvas: np.ndarray) -> None:
        self.rng = rng
        self.canvas = canvas
        self.unit = canvas.shape[0] / 1000

    def label(self) -> None:
        rng = self.rng
        card = self._place(rng.uniform(60, 200), rng.uniform(160, 290), low=True)
        card[:] = np.clip(card.mean((0, 1)) * rng.uniform(0.88, 1.15) + rng.normal(0, 5, 3), 0, 255)
        ink = INKS[rng.integers(4)]
        if rng.random() < 0.4:
            _frame(card, ink, round(self.unit), inset=round(4 * self.unit))
        line = round(rng.uniform(11, 22) * self.unit)
        write = self._type if rng.random() < 0.6 else self._handwrite
        for y in range(line + line // 2, len(card) - line // 2, line):
            write(card, y, line, ink)

    def note(self) -> None:
        """Handwriting straight on the paper: the thing most like a root."""
        line = round(self.rng.uniform(18, 36) * self.unit)
        area = self._place(60, self.rng.uniform(80, 240))
        self._handwrite(area, len(area) // 2, line, INKS[self.rng.integers(4)])

    def barcode(self) -> None:
        card = self._place(self.rng.uniform(28, 48), self.rng.uniform(70, 130))
        card[:] = 245
        margin = len(card) // 5
        bars = np.repeat(self.rng.random(card.shape[1]) < 0.5, max(1, round(self.unit)))
        card[margin : -2 * margin, margin:-margin][:, bars[: card.shape[1] - 2 * margin]] = 30
        self._type(card, len(card) - margin // 2, 2 * margin, INKS[0])

    def stamp(self) -> None:
        area = self._place(self.rng.uniform(55, 95), self.rng.uniform(80, 120))
        ink = self.rng.choice(INKS)
        centre = np.array(area.shape[1::-1]) / 2
        turn = np.linspace(0, 2 * np.pi, 48)
        for radius in (0.92, 0.68):
            ring = centre * (1 + radius * np.column_stack([np.cos(turn), np.sin(turn)]))
            stroke(area, ring, ink, self.rng.uniform(0.7, 2) * self.unit)
        self._type(area, len(area) * 3 // 5, len(area) // 3, ink)

    def packet(self) -> None:
        """A folded envelope for loose fragments, often as brown as a leaf."""
        rng = self.rng
        paper = self._place(rng.uniform(60, 220), rng.uniform(80, 240))
        colour = rng.choice(PACKET_COLOURS) * rng.uniform(0.8, 1.05)
        fibres = texture(rng, paper.shape, {cell: rng.uniform(0, 0.04) for cell in (3, 12, 90)})
        paper[:] = (colour * fibres).clip(0, 255)
        if rng.random() < 0.4:
            self._handwrite(paper, len(paper) * 3 // 4, round(20 * self.unit), INKS[0])
        height, width = paper.shape[:2]
        flap = height * rng.uniform(0.2, 0.7)
        fold = np.array([(0, 0), (width * 0.1, flap), (width * 0.9, flap), (width, 0)])
        stroke(paper, fold, colour * 0.75, self.unit)
        _frame(paper, colour * 0.75, round(self.unit))

    def ruler(self) -> None:
        rng = self.rng
        length, breadth = rng.uniform(150, 600), rng.uniform(22, 50)
        upright = rng.random() < 0.6
        area = self._place(length, breadth) if upright else self._place(breadth, length)
        body, ink = rng.choice([[(24,) * 3, (235,) * 3], [(238,) * 3, (20,) * 3],
                                [(196, 170, 110), (30,) * 3]])  # fmt: skip
        strip = np.full((min(area.shape[:2]), max(area.shape[:2]), 3), body, np.uint8)
        step, depth = max(2, round(2.4 * self.unit)), len(strip)
        strip[: depth // 4, ::step] = ink
        strip[: depth // 2, :: step * 5] = ink
        if rng.random() < 0.5:
            strip[depth * 2 // 3 :, np.arange(strip.shape[1]) // (step * 10) % 2 == 0] = ink
        else:
            self._type(strip, depth * 9 // 10, depth // 2, ink)
        area[:] = np.rot90(strip) if upright else strip

    def colour_chart(self) -> None:
        rng = self.rng
        rows, columns = rng.permutation(rng.choice([(4, 6), (2, 10), (1, 12)]))
        cell = rng.uniform(14, 36)
        area = self._place(rows * cell, columns * cell)
        colours = rng.integers(20, 240, (rows, columns, 3), np.uint8)
        colours[rng.random((rows, columns)) < 0.2] = rng.integers(20, 240)
        height, width = area.shape[:2]
        area[:] = cv2.resize(colours, (width, height), interpolation=cv2.INTER_NEAREST)
        gap = round(rng.uniform(0, 4) * self.unit)
        for y in np.linspace(0, height - gap, rows + 1).astype(int):
            area[y : y + gap] = 28
        for x in np.linspace(0, width - gap, columns + 1).astype(int):
            area[:, x : x + gap] = 28

    def surround(self) -> None:
        """The copy stand or scanner lid that shows beyond the sheet's edges."""
        rng = self.rng
        colour = rng.choice(
            [(8, 8, 8), (30, 30, 32), (110, 110, 112), (92, 62, 38), (170, 130, 90)]
        )
        for turns in range(4):
            np.rot90(self.canvas, turns)[: round(rng.uniform(0, 45) * self.unit)] = colour

    def _place(self, height: float, width: float, low: bool = False) -> np.ndarray:
        """A view of the canvas of that size; near the margins, as curators leave the middle."""
        size = np.minimum(np.array([height, width]) * self.unit, self.canvas.shape[:2]).astype(int)
        share = self.rng.beta(0.35, 0.35, 2)
        if low:
            share[0] = self.rng.beta(2, 0.4)
        y, x = (share * (self.canvas.shape[:2] - size)).astype(int)
        return self.canvas[y : y + size[0], x : x + size[1]]

    def _type(self, area: np.ndarray, y: int, line: int, ink: Colour) -> None:
        text = " ".join(self.rng.choice(WORDS, self.rng.integers(2, 6)))
        font = int(self.rng.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_COMPLEX]))
        colour = [float(c) for c in ink]
        cv2.putText(area, text, (line // 2, y), font, line / 42, colour, max(1, line // 16))

    def _handwrite(self, area: np.ndarray, y: int, line: int, ink: Colour) -> None:
        rng = self.rng
        x = line * rng.uniform(0.5, 2)
        while x < area.shape[1] - line:
            word = curve(rng, np.array([x, y]), 0, line * rng.uniform(1, 4), 0.02, 0.002, steps=90)
            phase = np.cumsum(rng.uniform(0.3, 0.9, len(word)))
            tall = np.convolve(rng.exponential(1, len(word)) ** 2, np.ones(7) / 14, "same")
            word[:, 0] += np.sin(phase + 0.8) * line * 0.12
            word[:, 1] += np.cos(phase) * line * 0.22 * np.minimum(tall, 2.5)
            stroke(area, word, ink, line / 18)
            x = word[-1, 0] + line * 0.6


def _frame(area: np.ndarray, colour: Colour, width: int, inset: int = 0) -> None:
    corner = (area.shape[1] - 1 - inset, area.shape[0] - 1 - inset)
    cv2.rectangle(area, (inset, inset), corner, [float(c) for c in colour], max(1, width))
