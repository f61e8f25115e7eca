"""What a photograph's tags say of its orientation, scale and time. A damaged tag says nothing."""

import math
from contextlib import suppress
from datetime import datetime

from PIL import ExifTags, Image

Dpi = tuple[float, float] | None

EXIF_KEYS = ("exif", "Raw profile type exif")
PER_INCH = {2: 1, 3: 2.54}  # by the value of ResolutionUnit
PHOTOSHOP_RESOLUTION = 0x03ED
DEFAULTS = (72, 96)  # what programs write where they know no resolution
ROUNDING = 0.01  # JFIF holds whole numbers


def orientation(file: Image.Image) -> int:
    """EXIF's alone. Pillow would take XMP's too, but browsers and OpenCV do not."""
    with suppress(Exception):
        return int(exif_of(file).get(ExifTags.Base.Orientation, 1))
    return 1


def tagged_dpi(file: Image.Image) -> Dpi:
    """A tag that was left at a default gives way to one that was set. Otherwise all must agree."""
    stated = []
    with suppress(Exception):
        # Without a tag in the header, Pillow reports 72 dpi for a JPEG.
        if file.format not in ("JPEG", "MPO") or file.info.get("jfif_unit") in (1, 2):
            across, down = file.info["dpi"]
            stated.append((float(across), float(down)))
    with suppress(Exception):
        exif = exif_of(file)
        across = exif[ExifTags.Base.XResolution]
        down = exif.get(ExifTags.Base.YResolution, across)
        per_inch = PER_INCH[exif.get(ExifTags.Base.ResolutionUnit, 2)]
        stated.append((per_inch * float(across), per_inch * float(down)))
    with suppress(Exception):
        block = file.info["photoshop"][PHOTOSHOP_RESOLUTION]
        stated.append((float(block["XResolution"]), float(block["YResolution"])))
    stated = [dpi for dpi in stated if all(1 < value < math.inf for value in dpi)]
    if _is_its_own_size(file):
        stated = [dpi for dpi in stated if round(dpi[0]) not in DEFAULTS] or stated
    agree = all(max(own) < (1 + ROUNDING) * min(own) for own in zip(*stated, strict=True))
    return stated[0] if stated and agree else None


def time_taken(file: Image.Image) -> datetime | None:
    """By the camera's clock, whose zone is seldom stated."""
    with suppress(Exception):
        text = exif_of(file).get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S")
    return None


def _is_its_own_size(file: Image.Image) -> bool:
    """False if EXIF shows that it was resized, which may have left its resolution out of date."""
    with suppress(Exception):
        return exif_of(file).get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ExifImageWidth] in file.size
    return True


def exif_of(file: Image.Image) -> Image.Exif:
    bare = Image.Image()
    bare.info = {key: file.info[key] for key in EXIF_KEYS if key in file.info}
    return bare.getexif()
