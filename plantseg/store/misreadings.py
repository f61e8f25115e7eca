"""The image files that earlier releases read wrongly, whose rows an upgrade has done again."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags

from plantseg.errors import BadFileError
from plantseg.io.images import tags, tiff
from plantseg.io.images.drone import read_shot
from plantseg.io.images.formats import HEAD, sniff
from plantseg.io.images.read import open_image

PNG_BIT_DEPTH = 24  # an offset in the file
FINE_MM = 3  # no model takes a finer pixel for coarse


def was_misread_before_0_3(path: Path) -> bool:
    """Deep images could come out black, and a TIFF's preview or extra bands misled."""
    with path.open("rb") as file:
        kind = sniff(file.read(HEAD))
        if kind == "PNG":
            file.seek(PNG_BIT_DEPTH)
            return file.read(1) == b"\x10"
        if kind == "TIFF":
            file.seek(0)
            with suppress(Exception), tiff.open_tiff(file) as container:
                page = tiff.page_at(container, 0)
                is_first = page.offset == container.pages.first.offset
                return not is_first or page.bitspersample > 8 or page.samplesperpixel > 3
    return False


class Tags(NamedTuple):
    """What 0.3 made of an image's tags, against what they say."""

    was_turned: bool  # by XMP, which viewers ignore
    dpi: tags.Dpi  # from all its tags, where 0.3 took the first
    is_from_high_up: bool  # by a drone's tags, which 0.3 did not read

    @classmethod
    def of(cls, path: Path, dpi: tags.Dpi) -> "Tags":
        """`dpi` is what was read then."""
        with suppress(BadFileError), open_image(path) as file:
            was_turned = False
            if "tiff:Orientation" in str(file.info.get("xmp")):
                stated = getattr(file, "tag_v2", {}).get(ExifTags.Base.Orientation)
                by_xmp = file.getexif().get(ExifTags.Base.Orientation, 1)
                was_turned = by_xmp != (stated or tags.orientation(file))
            dpi = dpi if file.format == "TIFF" else tags.tagged_dpi(file)
            shot = read_shot(file)
            return cls(was_turned, dpi, bool(shot and (shot.mm_per_pixel or 0) > FINE_MM))
        return cls(False, dpi, False)
