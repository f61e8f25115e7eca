"""Find the images that are near copies, which must share a split and count as one in a test."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from plantseg.errors import BadFileError, UsageError
from plantseg.instances.components import components
from plantseg.io.images.read import read_image
from plantseg.io.names import matched_text, natural_key, without_extension
from plantseg.reports.overlays import THUMBNAIL_SIDE
from plantseg.runtime.pipeline import prefetch_map
from plantseg.task.labels import GROUP_COLUMN, Sample

log = logging.getLogger(__name__)

ROBOFLOW_COPY = re.compile(r"\.rf\.\w+$")  # how it tells one picture's augmented copies apart
VIDEO_FRAME = re.compile(r"(?i)(?<![a-z])frame[-_ ]?\d+.*")
SIDE = 64  # of a texture
# Different sheets from one herbarium correlate by up to 0.57, and most copies by over 0.65.
ALIKE = 0.6
# Images from one rig can all be alike, and then only the closest are copies.
STRICTER = (0.8, 0.95, np.inf)
LARGEST_GROUP = 0.8  # of the images; a larger one leaves too few to score on
CANDIDATES = 5  # the most similar spectra, for each image
Link = tuple[int, int]


def texture_of(picture: np.ndarray) -> np.ndarray:
    """(h, w, 3) -> (SIDE, SIDE) int8: its fine detail, clipped so that bold edges do not rule."""
    whole = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = cv2.resize(whole, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 1.4)
    return (detail * 254).clip(-127, 127).astype(np.int8)


def group_names(names: Sequence[str], pattern: str | None) -> list[str]:
    """What the pattern matches in each name."""
    if pattern is None:
        return [ROBOFLOW_COPY.sub("", without_extension(name)) for name in names]
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise UsageError(f"--group-by {pattern!r} is not a regular expression: {error}") from error
    groups = []
    for name in names:
        if (text := matched_text(regex, name)) is None:
            raise UsageError(f"--group-by {pattern!r} does not match {name}")
        groups.append(text)
    return groups


def read_groups(
    samples: Sequence[Sample], pattern: str | None = None, to_split: bool = False
) -> list[str]:
    """Those that the dataset's images.csv gives, or else those that its images show."""
    if not samples or (pattern is None and all(GROUP_COLUMN in x.facts for x in samples)):
        return [sample.group or sample.name for sample in samples]

    def read(sample: Sample) -> np.ndarray:
        try:
            return texture_of(read_image(sample.image, fit=(THUMBNAIL_SIDE,) * 2).pixels)
        except BadFileError:  # it comes again when the image is used
            return np.zeros((SIDE, SIDE), np.int8)

    return find_groups(samples, list(prefetch_map(read, samples)), pattern, to_split)


def find_groups(
    samples: Sequence[Sample], textures: Sequence[np.ndarray], pattern: str | None, to_split: bool
) -> list[str]:
    """For each sample, the name of the first in its group.

    A `pattern` takes the place of the samples' own groups, and of the videos in their names. With
    `to_split`, the weaker signs are dropped if they would put nearly all the images in one group.
    """
    names = [sample.name for sample in samples]
    stated, videos = _sharing(group_names(names, pattern)), []
    if pattern is None:
        stated += _sharing([sample.group or sample.name for sample in samples])
        videos = _sharing([VIDEO_FRAME.sub("", name) for name in names])
    likeness = {
        (a, b): _correlation(textures[a], textures[b]) for a, b in _candidates(names, textures)
    }

    def joined(links: Sequence[Link], least: float) -> list[str]:
        links = [*stated, *links, *(link for link, value in likeness.items() if value > least)]
        first: dict[int, str] = {}
        numbers = components(len(names), *np.array(links, int).reshape(-1, 2).T).tolist()
        return [first.setdefault(n, name) for n, name in zip(numbers, names, strict=True)]

    groups = widest = joined(videos, ALIKE)
    for least in (ALIKE, *STRICTER):
        if to_split and max(Counter(groups).values()) > LARGEST_GROUP * len(names):
            groups = joined([], least)
    if groups != widest:
        log.warning(
            "Nearly all the images look alike or are frames of one video, so they cannot all "
            "share a split. Scores will hold only for more images of that scene."
        )
    return groups


def _sharing(keys: Sequence[str]) -> list[Link]:
    first: dict[str, int] = {}
    return [(first.setdefault(key, index), index) for index, key in enumerate(keys)]


def _candidates(names: Sequence[str], textures: Sequence[np.ndarray]) -> Iterator[Link]:
    """Neighbours by name, and by amplitude spectrum, which a shift does not change."""
    yield from pairwise(sorted(range(len(names)), key=lambda index: natural_key(names[index])))
    if len(names) < 3:
        return
    low = np.s_[np.r_[-SIDE // 4 : SIDE // 4], : SIDE // 4]
    spectra = np.array([np.abs(np.fft.rfft2(own))[low].ravel() for own in textures], np.float32)
    spectra -= spectra.mean(0)
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-6
    count, block = min(CANDIDATES + 1, len(names)), 256
    for start in range(0, len(names), block):
        nearest = np.argpartition(spectra[start : start + block] @ spectra.T, -count)[:, -count:]
        for index, others in enumerate(nearest.tolist(), start):
            yield from ((index, other) for other in others if other != index)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    """The greatest over all shifts, to a third of a pixel. It falls with the images' overlap."""
    by_shift = np.fft.irfft2(np.fft.rfft2(one) * np.fft.rfft2(other).conj())
    finer = cv2.resize(np.fft.fftshift(by_shift), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    return float(finer.max() / max(float(np.linalg.norm(one) * np.linalg.norm(other)), 1))
