"""A picture of a ruler with the span that was measured, for a person to check."""

import cv2
import numpy as np

from plantseg.io.images.read import LoadedImage
from plantseg.scale.ruler.reading import SIDE, Span

WIDTH, HEIGHT = 544, 128
COLOUR = (230, 80, 0)


def draw_span(image: LoadedImage, span: Span) -> np.ndarray:
    """The ruler laid level (HEIGHT, WIDTH, 3), with a stroke towards each measured centimetre."""
    grey = image.grey(SIDE)
    zoom = max(grey.shape) / max(image.size)
    first, last = complex(span.x0, span.y0), complex(span.x1, span.y1)
    if last.real < first.real:
        first, last = last, first
    step = WIDTH / (span.cm + 2)
    along = (last - first) / span.cm / step * zoom
    corner = (first + 0.5 + 0.5j) * zoom - (0.5 + 0.5j) - complex(step, HEIGHT / 2) * along
    terms = np.array([along, 1j * along, corner])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    level = cv2.warpAffine(grey, np.array([terms.real, terms.imag]), (WIDTH, HEIGHT), flags=flags)
    picture = cv2.cvtColor(level, cv2.COLOR_GRAY2RGB)
    places = [round(step * (mark + 1)) for mark in range(span.cm + 1)]
    y = HEIGHT // 2 - round(0.6 * min(step, HEIGHT / 2))  # clear of the marks themselves
    cv2.line(picture, (places[0], y), (places[-1], y), COLOUR, 2)
    for x in places:
        cv2.line(picture, (x, y), (x, (y + HEIGHT // 2) // 2), COLOUR, 2)
    return picture
