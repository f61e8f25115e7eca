"""Ellipses and quadrilaterals in a picture, with their edges placed to a fraction of a pixel.

Points are complex numbers, x + iy.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from plantseg.scale.ruler.marks import vertex

SEARCH_SIDE = 1400  # pixels; a larger picture is halved for the search
LEVEL_STEPS = (16, 10, 10)  # between the thresholds of L*, a* and b*, each out of 255
SMALLEST = 7  # pixels across, in the search
LEAST_CONTRAST = 30  # levels of red, green and blue, between a shape and what is around it
MOST_ELONGATED = 1.6  # as a circle is from 50 degrees off the vertical
SQUASHED = 1.02  # times as long as it is wide, beyond which a marker is surely seen aslant
ROUGHNESS = 0.35, 0.006  # the most that an edge may stray: pixels, and a share of the shape's size
PASSES = 3  # of fitting an edge, each from the last
SETTLED = 0.5  # pixels that the last pass may move a corner
RING = np.exp(2j * np.pi * np.arange(48) / 48)
SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


class Shape(NamedTuple):
    """An ellipse is given by the corners of the rectangle around it."""

    corners: np.ndarray  # (4,), clockwise on the screen
    roughness: float = 0  # the pixels that three quarters of its edge lie within

    @property
    def centre(self) -> complex:
        """Where the diagonals cross, which a slant does not move."""
        a, b, c, d = self.corners
        return _crossing(a, c - a, b, d - b)

    @property
    def size(self) -> float:
        return float(abs(self.corners - np.roll(self.corners, 1)).mean())

    @property
    def axes(self) -> tuple[complex, complex]:
        """From one side to the opposite one, each way."""
        a, b, c, d = self.corners
        return (b - a + c - d) / 2, (d - a + c - b) / 2

    @property
    def elongation(self) -> float:
        longer, shorter = np.linalg.svd(pairs(np.array(self.axes)), compute_uv=False)
        return float(longer / max(shorter, 1e-9))

    def at(self, places: np.ndarray) -> np.ndarray:
        """The points at `places` in the shape's own frame, in which it spans SQUARE."""
        across, down = self.axes
        return self.centre + places.real * across + places.imag * down

    def inside(self, pixels: np.ndarray) -> np.ndarray:
        """Colours (N, 3) from within it."""
        return colours_at(pixels, self.at(RING * np.array([[0.1], [0.2], [0.3], [0.38]]))).reshape(
            -1, 3
        )

    def around(self, pixels: np.ndarray) -> np.ndarray:
        """Colours (N, 3) from just beyond it."""
        ring = RING / np.maximum(abs(RING.real), abs(RING.imag))
        return colours_at(pixels, self.at(ring * (0.55 + 2 / self.size)))

    def contrast(self, pixels: np.ndarray) -> float:
        """With what is around it. A ring that is stamped on paper has none."""
        inside, around = (np.median(own, 0) for own in (self.inside(pixels), self.around(pixels)))
        return float(np.linalg.norm(inside - around))


def pairs(points: np.ndarray) -> np.ndarray:
    """(...) complex -> (..., 2) float32, as OpenCV takes points."""
    return np.stack([points.real, points.imag], -1).astype(np.float32)


def points_of(array: np.ndarray) -> np.ndarray:
    """(..., 2) -> (N,) complex."""
    return np.asarray(array, float).reshape(-1, 2) @ np.array([1, 1j])


def colours_at(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N,) or (N, M) -> the same by 3, float32."""
    where = pairs(np.atleast_2d(points))
    found = cv2.remap(pixels, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return found.reshape(*points.shape, 3).astype(np.float32)


def ellipses(pixels: np.ndarray) -> list[Shape]:
    """In a picture (H, W, 3) uint8, the largest first. Of concentric ones, only the outermost."""
    return _shapes(pixels, _rough_ellipse, _fitted_ellipse)


def quadrilaterals(pixels: np.ndarray) -> list[Shape]:
    """As `ellipses`."""
    return _shapes(pixels, _rough_quadrilateral, fitted_quadrilateral)


def fitted_quadrilateral(pixels: np.ndarray, rough: Shape) -> Shape | None:
    """None unless it settles on four straight edges near the rough ones."""
    corners = rough.corners
    for _ in range(PASSES):
        starts, sides = corners[:, None], (np.roll(corners, -1) - corners)[:, None]
        along = starts + sides * np.linspace(0.15, 0.85, 32)  # corners are rounded by blur
        edges = _edges(pixels, along, np.broadcast_to(sides * -1j, along.shape), rough.size)
        fits = (cv2.fitLine(pairs(edge), cv2.DIST_HUBER, 0.3, 0.001, 1e-4) for edge in edges)
        ways, points = np.array([points_of(fit) for fit in fits]).T
        lines = list(zip(points, ways, strict=True))
        corners = np.array([_crossing(*lines[i - 1], *lines[i]) for i in range(4)])
        if not abs(corners - rough.corners).max() < rough.size / 4:
            return None
    if abs(corners - starts[:, 0]).max() > SETTLED:
        return None
    strays = ((edges - points[:, None]) / ways[:, None]).imag
    return _if_smooth(Shape(corners), np.percentile(abs(strays), 75, axis=1).max())


def edge_of_coin(pixels: np.ndarray, ellipse: Shape) -> Shape:
    """The outermost sharp circle, as by Daugman's integro-differential operator.

    The `ellipse` may take in the coin's shadow, or follow only its raised rim. It stands if it is
    oval and sharper than any circle, as the coin is then seen at a slant.
    """
    step = max(0.5, ellipse.size / 200)
    radii = np.arange(0.42 * ellipse.size, 0.75 * ellipse.size, step)

    def sharpness(centres: np.ndarray, ring: np.ndarray) -> np.ndarray:
        """(centres, radii - 1): the median change of colour across each ring."""
        rays = (centres[:, None, None] + ring[:, None] * radii).reshape(-1, len(radii))
        profiles = cv2.GaussianBlur(colours_at(pixels, rays), (9, 1), 1.6)
        slopes = np.linalg.norm(np.diff(profiles, axis=1), axis=2)
        return np.asarray(np.median(slopes.reshape(len(centres), len(ring), -1), axis=1))

    shifts = np.linspace(-0.03, 0.03, 9) * ellipse.size
    centres = ellipse.centre + (shifts + 1j * shifts[:, None]).ravel()
    circles = sharpness(centres, RING)
    oval = sharpness(np.array([ellipse.centre]), (ellipse.at(RING) - ellipse.centre) / ellipse.size)
    if ellipse.elongation > SQUASHED and oval.max() > circles.max():
        return ellipse
    best = circles.max(1).argmax()
    own = circles[best] - np.median(circles[best, -len(radii) // 3 :])  # less the ground's texture
    is_peak = (own[1:-1] >= np.maximum(own[:-2], own[2:])) & (own[1:-1] > 0.75 * own.max())
    if not is_peak.any():
        return ellipse
    last = np.flatnonzero(is_peak)[-1]
    radius = radii[last + 1] + step * (0.5 + vertex(*own[last : last + 3]))
    return Shape(centres[best] + SQUARE * 2 * radius)


def _fitted_ellipse(pixels: np.ndarray, rough: Shape) -> Shape | None:
    shape = rough
    for _ in range(PASSES):
        rim = shape.at(RING / 2)
        edge = _edges(pixels, rim[None], rim[None] - shape.centre, shape.size)[0]
        shape = _ellipse_through(pairs(edge))
        nearest = abs(_strays(edge, shape)).argsort()[: len(edge) * 7 // 8]  # past a glint
        shape = _ellipse_through(pairs(edge[nearest]))
        if not abs(shape.size / rough.size - 1) < 0.25:
            return None
    return _if_smooth(shape, float(np.percentile(abs(_strays(edge, shape)), 75)))


def _shapes(
    pixels: np.ndarray,
    guess: Callable[[np.ndarray], Shape | None],
    fit: Callable[[np.ndarray, Shape], Shape | None],
) -> list[Shape]:
    zoom = 2 if max(pixels.shape) > SEARCH_SIDE else 1
    small = cv2.pyrDown(pixels) if zoom == 2 else cv2.GaussianBlur(pixels, (3, 3), 0)
    guesses = filter(None, map(guess, _outlines(cv2.cvtColor(small, cv2.COLOR_RGB2LAB))))
    found: list[Shape] = []
    centres = np.empty(0, complex)
    for rough in sorted((Shape(own.corners * zoom) for own in guesses), key=lambda s: -s.size):
        if (
            rough.elongation > MOST_ELONGATED
            or (abs(centres - rough.centre) < rough.size / 4).any()
        ):
            continue
        if rough.contrast(pixels) > LEAST_CONTRAST and (shape := fit(pixels, rough)):
            found.append(shape)
            centres = np.append(centres, shape.centre)
    return found


def _outlines(lab: np.ndarray) -> Iterator[np.ndarray]:
    """The nearly convex contours (N, 1, 2) of every channel at many thresholds."""
    height, width = lab.shape[:2]
    for channel, step in zip(cv2.split(lab), LEVEL_STEPS, strict=True):
        for level in range(int(channel.min()) + step // 2, int(channel.max()), step):
            above = (channel > level).view(np.uint8)
            for outline in cv2.findContours(above, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
                if len(outline) < 2.5 * SMALLEST:
                    continue
                x, y, across, down = cv2.boundingRect(outline)
                is_whole = 0 < x < width - across and 0 < y < height - down
                if (
                    not is_whole
                    or min(across, down) < SMALLEST
                    or len(outline) > 2.4 * (across + down)
                ):
                    continue
                if cv2.contourArea(outline) > 0.9 * cv2.contourArea(cv2.convexHull(outline)):
                    yield outline


def _rough_ellipse(outline: np.ndarray) -> Shape | None:
    shape = _ellipse_through(outline)
    is_round = abs(_strays(points_of(outline), shape)).mean() < 0.3 + 0.022 * shape.size
    return shape if is_round else None


def _rough_quadrilateral(outline: np.ndarray) -> Shape | None:
    hull = cv2.convexHull(outline)  # which runs clockwise on the screen
    if len(hull) < 4:
        return None
    corners = cv2.approxPolyN(hull.astype(np.float32), 4)
    fills = cv2.contourArea(outline) > 0.88 * cv2.contourArea(corners)  # a circle fills 0.79
    return clockwise(points_of(corners)) if fills else None


def clockwise(corners: np.ndarray) -> Shape:
    return Shape(corners[np.angle(corners - corners.mean()).argsort()])


def _ellipse_through(points: np.ndarray) -> Shape:
    (x, y), (width, height), degrees = cv2.fitEllipseDirect(points)
    upright = SQUARE.real * width + 1j * SQUARE.imag * height
    return Shape(complex(x, y) + upright * np.exp(1j * np.radians(degrees)))


def _strays(points: np.ndarray, ellipse: Shape) -> np.ndarray:
    """About how many pixels each point lies outside an ellipse."""
    across, down = ((points - ellipse.corners.mean()) / axis for axis in ellipse.axes)
    return (np.hypot(across.real, down.real) - 0.5) * ellipse.size


def _if_smooth(shape: Shape, roughness: float) -> Shape | None:
    is_smooth = roughness < ROUGHNESS[0] + ROUGHNESS[1] * shape.size
    return Shape(shape.corners, float(roughness)) if is_smooth else None


def _edges(pixels: np.ndarray, points: np.ndarray, normals: np.ndarray, size: float) -> np.ndarray:
    """Move each point (lines, N) along its outward normal, to where the colour changes fastest.

    What follows once the colour has changed is left out, as soil has strong edges of its own.
    """
    reach = 2.5 + 0.025 * size
    steps, step = np.linspace(-reach, reach, 2 * round(2 * reach) + 1, retstep=True)
    ways, third = (normals / abs(normals)).reshape(-1, 1), len(steps) // 3
    profiles = cv2.GaussianBlur(
        colours_at(pixels, points.reshape(-1, 1) + ways * steps), (9, 1), 1.6
    )
    change = np.linalg.norm(profiles - profiles[:, :1], axis=2)
    is_past = np.maximum.accumulate(change, 1) > 0.8 * change[:, -third:].mean(1, keepdims=True)
    slopes = np.linalg.norm(np.diff(profiles, axis=1), axis=2)
    steepest = (slopes * ~is_past[:, :-1]).argmax(1)[:, None]
    # The middle of that peak, as its very top would cling to the grid of pixels.
    near = abs(np.arange(slopes.shape[1]) - steepest) <= 5
    weights = near * (slopes - 0.3 * np.take_along_axis(slopes, steepest, 1)).clip(0) + 1e-6
    moves = (weights @ (steps[1:] - step / 2) / weights.sum(1))[:, None]
    return points + (ways * moves).reshape(points.shape)


def _crossing(a: complex, along_a: complex, b: complex, along_b: complex) -> complex:
    """Of two lines, each through a point. Parallel ones cross very far away."""
    return a + along_a * ((b - a) / along_b).imag / ((along_a / along_b).imag or 1e-9)
