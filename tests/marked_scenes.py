"""Flat scenes with a marker, photographed by a pinhole camera. Places and sizes are millimetres."""

import colorsys

import cv2
import numpy as np

from plantseg.scale.marker.chart import PATCHES

PX_PER_MM = 4  # at which a scene is drawn
WIDTH, HEIGHT = 420, 340  # the camera sees about the middle 300 by 225
SIZES = {"aruco": 50, "dots": 150, "square": 50, "disc": 25, "card": 15}
GREEN = (60, 130, 45)


class Scene:
    """The origin is in the middle."""

    def __init__(self, ground=(235, 233, 228)):
        self.pixels = np.empty((HEIGHT * PX_PER_MM, WIDTH * PX_PER_MM, 3), np.uint8)
        self.pixels[:] = ground

    def box(self, x, y, width, height, colour):
        """Its edges must fall on quarters of a millimetre."""
        self.pixels[self._window(x, y, width, height)] = colour
        return self

    def ellipse(self, x, y, length, width, colour=GREEN):
        window = self._window(x, y, length + 2, width + 2)
        down, across = (np.mgrid[window] + 0.5) / PX_PER_MM
        radius = np.hypot((across - WIDTH / 2 - x) / length, (down - HEIGHT / 2 - y) / width)
        share = ((0.5 - radius) * width * PX_PER_MM + 0.5).clip(0, 1)[..., None]
        self.pixels[window] = np.rint(share * colour + (1 - share) * self.pixels[window])
        return self

    def aruco(self, x=-70, y=-40, side=50, dictionary="DICT_4X4_50", number=7):
        codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, dictionary))
        code = cv2.aruco.generateImageMarker(codes, number, side * PX_PER_MM)
        self.box(x, y, side + 12, side + 12, 245)
        return self.box(x, y, side, side, code.clip(20, 245)[..., None])

    def dots(self, side=150):
        for x, y in np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * side / 2:
            self.ellipse(x, y, 6, 6, (25, 25, 25))
        return self

    def square(self, x=-70, y=-40, colour=(200, 30, 35)):
        return self.box(x, y, 50, 50, colour)

    def disc(self, x=-70, y=-40, colour=(175, 145, 60)):
        return self.ellipse(x, y, 25, 25, colour)

    def card(self, x=-65, y=-40):
        self.box(x, y, 97, 67, 25)
        for index in range(24):
            row, column = divmod(index, 6)
            hue = colorsys.hsv_to_rgb(index * 0.38 % 1, 0.7, 140 + index * 47 % 100)
            colour = hue if row < 3 else 240 - 40 * column
            self.box(x + 15 * (column - 2.5), y + 15 * (row - 1.5), 12, 12, colour)
        return self

    def chart(self, x=-65, y=-40, patches=PATCHES):
        self.box(x, y, 97, 67, 25)
        for row, column in np.ndindex(4, 6):
            self.box(x + 15 * (column - 2.5), y + 15 * (row - 1.5), 12, 12, patches[row, column])
        return self

    def photograph(self, tilt=0.0, turn=0.0, width=1200):
        """The picture (0.75 × width, width, 3), and the homography from it to millimetres."""
        focal, distance = width, 300
        rotation = cv2.Rodrigues(np.radians([0.8 * tilt, 0.6 * tilt, 0]))[0]
        rotation = rotation @ cv2.Rodrigues(np.radians([0.0, 0, turn]))[0]
        size = width, width * 3 // 4
        camera = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
        from_mm = camera @ np.column_stack([rotation[:, :2], (0, 0, distance)])
        to_mm = np.eye(3) / [PX_PER_MM, PX_PER_MM, 1]
        to_mm[:2, 2] = 0.5 / PX_PER_MM - np.array([WIDTH, HEIGHT]) / 2
        smooth = cv2.GaussianBlur(self.pixels, (0, 0), 0.7 * max(1, 1200 / width))
        picture = cv2.warpPerspective(
            smooth, from_mm @ to_mm, size, borderMode=cv2.BORDER_REPLICATE
        )
        return picture, np.linalg.inv(from_mm)

    def _window(self, x, y, width, height):
        left, top = (
            round(PX_PER_MM * v) for v in (x + (WIDTH - width) / 2, y + (HEIGHT - height) / 2)
        )
        return np.s_[top : top + round(PX_PER_MM * height), left : left + round(PX_PER_MM * width)]
