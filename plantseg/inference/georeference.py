"""The scale of a mosaic that a loaded model is given as one image."""

import math
from pathlib import Path

from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.scale import Scale
from plantseg.io.images.files import files_of
from plantseg.io.images.geotiff import read_headers


def scale_on_map(path: Path, given: Scale) -> Scale:
    """The georeference's, unless the user has `given` one."""
    if len(files_of(path)) > 1:
        raise BadFileError(f"{path} is a mosaic of several files; give it to plantseg.predict")
    header = read_headers(path.parent, [path.name]).get(path.name)
    if given.mm_per_pixel or given.marker or not (header and header.georeferenced):
        return given
    try:
        from plantseg.geo.mosaic import millimetres_of
    except ImportError as error:
        raise UsageError(
            f"the scale of {path} is in its georeference, which needs the geo extra; "
            "run `pip install 'plantseg[geo]'`, or give mm_per_pixel"
        ) from error
    pixel = millimetres_of(path)
    return Scale("georeference", math.sqrt(pixel[0] * pixel[1])) if pixel else given
