"""Whether a job is so long that torch's bf16 repays the seconds that importing torch takes."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from math import prod
from pathlib import Path

from plantseg.errors import BadFileError
from plantseg.io.images.read import Size, image_size

LONG_JOB = 150_000_000  # pixels of the network's input
LEAST_PIXELS = 250_000  # what any image counts as, so that few headers are ever read


def repays_bf16(images: Iterable[Path], box: Size | None) -> bool:
    """`images` are all of a job's, finished or not, so that its runs and shards choose alike."""
    pixels = (prod(box) if box else _pixels(path) for path in images)
    return has_bf16() and any(total >= LONG_JOB for total in accumulate(pixels))


def _pixels(path: Path) -> int:
    with suppress(BadFileError):
        return max(prod(image_size(path)), LEAST_PIXELS)
    return LEAST_PIXELS


def has_bf16() -> bool:
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:  # only Linux has it
        return any("avx512_bf16" in line for line in lines)
    return False
