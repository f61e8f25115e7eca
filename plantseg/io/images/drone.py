"""What a drone writes into its photographs: its place, its height and its camera."""

import math
import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from plantseg.io.images.tags import exif_of, time_taken

FILM_DIAGONAL = math.hypot(36, 24)  # millimetres
MM_PER_UNIT = {2: 25.4, 3: 10, 4: 1, 5: 0.001}  # by the value of FocalPlaneResolutionUnit
WIDEST_SENSOR, USUAL_SENSOR = 1.6, 4 / 3  # a wider picture is a strip of its sensor
MOST_TILT = 5  # degrees from straight down; it changes the mean scale by under 1%
SAME_SHAPE = 0.005
# The names in XMP, as DJI, Autel, Parrot and the cameras that follow Pix4D write them.
HEIGHT = "RelativeAltitude|AboveGroundAltitude"
PITCH_FROM_LEVEL, PITCH_FROM_DOWN = "GimbalPitchDegree|CameraPitchDegree", "Camera:Pitch"


class Shot(NamedTuple):
    height_m: float  # above the take-off, for most drones
    mm_per_pixel: float | None  # on level ground at that height
    is_to_scale: bool  # whether that holds for the whole picture, as far as the tags can tell
    latitude: float | None
    longitude: float | None
    time: datetime | None


def read_shot(file: Image.Image) -> Shot | None:
    """None unless the tags give a flying height. A damaged tag says nothing."""
    xmp = file.info.get("xmp")
    if not isinstance(xmp, bytes) or (height := _number(xmp, HEIGHT)) is None:
        return None
    mm_per_pixel, is_to_scale = None, False
    with suppress(Exception):
        camera = exif_of(file).get_ifd(IFD.Exif)
        if 0 < (mm := 1000 * height / _focal_pixels(camera, file.size)) < math.inf:
            mm_per_pixel, is_to_scale = mm, _looks_down(xmp) and _is_whole(camera, file.size)
    latitude, longitude = _place(file) or (None, None)
    return Shot(height, mm_per_pixel, is_to_scale, latitude, longitude, time_taken(file))


def _number(xmp: bytes, names: str) -> float | None:
    """It may be an attribute or an element, and a decimal or a fraction."""
    pattern = rf"(?:{names})(?:=[\"']|>)\s*([-+]?\d{{1,20}}(?:\.\d*)?)(?:/([1-9]\d{{0,20}}))?"
    match = re.search(pattern.encode(), xmp)
    return float(match[1]) / int(match[2] or 1) if match else None


def _looks_down(xmp: bytes) -> bool:
    if (pitch := _number(xmp, PITCH_FROM_LEVEL)) is not None:
        return abs(pitch + 90) <= MOST_TILT
    pitch, roll = _number(xmp, PITCH_FROM_DOWN), _number(xmp, "Camera:Roll")
    return pitch is not None and math.hypot(pitch, roll or 0) <= MOST_TILT


def _focal_pixels(camera: dict[int, float], size: tuple[int, int]) -> float:
    """The focal length in the file's pixels, which may have been resized."""
    short, long = sorted(size)
    if on_film := camera.get(Base.FocalLengthIn35mmFilm):
        short = short if long < WIDEST_SENSOR * short else round(long / USUAL_SENSOR)
        return float(on_film) * math.hypot(short, long) / FILM_DIAGONAL
    unit = MM_PER_UNIT[int(camera.get(Base.FocalPlaneResolutionUnit, 2))]
    taken = float(camera[Base.FocalLength]) * float(camera[Base.FocalPlaneXResolution]) / unit
    return taken * long / max(_size_taken(camera, size))


def _is_whole(camera: dict[int, float], size: tuple[int, int]) -> bool:
    """A piece of a photograph keeps its tags, and makers differ on whether a zoom is in them."""
    now, then = (max(own) / min(own) for own in (size, _size_taken(camera, size)))
    is_zoomed = camera.get(Base.DigitalZoomRatio, 1) > 1
    return math.isclose(now, then, rel_tol=SAME_SHAPE) and not is_zoomed


def _size_taken(camera: dict[int, float], size: tuple[int, int]) -> tuple[float, float]:
    width, height = camera.get(Base.ExifImageWidth), camera.get(Base.ExifImageHeight)
    return (width, height) if width and height else size


def _place(file: Image.Image) -> tuple[float, float] | None:
    """Latitude and longitude. A receiver without a fix writes zeros."""
    with suppress(Exception):
        gps = exif_of(file).get_ifd(IFD.GPSInfo)
        latitude, longitude = (
            sum(float(part) / 60**index for index, part in enumerate(gps[tag]))
            * (-1 if gps[side].upper().startswith(("S", "W")) else 1)
            for tag, side in (
                (GPS.GPSLatitude, GPS.GPSLatitudeRef),
                (GPS.GPSLongitude, GPS.GPSLongitudeRef),
            )
        )
        if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
            return latitude, longitude
    return None
