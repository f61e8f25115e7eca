"""Write the VRT by which GDAL reads a mosaic of several files as one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from pyproj import CRS
from rasterio import DatasetReader
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.enums import MaskFlags

from plantseg.geo.ground import to_map
from plantseg.io.images.vrt import FILENAME, files_in

Opener = Callable[[Path], DatasetReader]
MOST_SHIFT = 0.1  # pixels, between the grids of two bands


def band_stack(
    bands: Sequence[tuple[str, Path]],
    open_file: Opener,
    crs_of: Callable[[Path, DatasetReader], CRS | None],
) -> Element:
    """Of each band's name and file. The first file says what was imaged."""
    first = bands[0][1]
    with open_file(first) as file:
        root = Element("VRTDataset", rasterXSize=str(file.width), rasterYSize=str(file.height))
        if crs := crs_of(first, file):
            SubElement(root, "SRS").text = crs.to_wkt()
        SubElement(root, "GeoTransform").text = ", ".join(map(repr, file.transform.to_gdal()))
        kind = typename_fwd[dtype_rev[file.dtypes[0]]]
        for name, path in bands:
            with open_file(path) as other:
                if not _is_alike(file, other):
                    raise ValueError(f"{path.name} has another grid or type; export them alike")
            SubElement(_add_band(root, kind, path, "1"), "Description").text = name
        if file.count == 2:
            SubElement(_add_band(root, kind, first, "2"), "Description").text = "alpha"
        elif MaskFlags.per_dataset in file.mask_flag_enums[0]:
            _add_band(SubElement(root, "MaskBand"), "Byte", first, "mask,1")
    return root


def completed(root: Element, open_file: Opener) -> str:
    """The VRT as text, with what its files say of each band where it says nothing itself."""
    for element in root.iter("SRS"):  # GDAL might take it for a file's name or an address
        element[:], element.text = [], CRS(element.text).to_wkt() if element.text else None
    for path in files_in(root):  # GDAL would only log that it cannot read one
        open_file(path).close()
    for band in root.findall("VRTRasterBand"):
        if (source := band.find(f"*[{FILENAME}]")) is not None:
            _inherit(band, source, open_file)
    return tostring(root, encoding="unicode")


def _inherit(band: Element, source: Element, open_file: Opener) -> None:
    path, number = Path(source.findtext(FILENAME, "")), source.findtext("SourceBand", "1").strip()
    with open_file(path) as file:
        if not number.isdecimal():  # it is the file's mask
            return
        if not 0 < int(number) <= file.count:
            raise ValueError(f"{path.name} has no band {number}")
        index, own = int(number) - 1, dict[str, object]()
        # A file of one band says which that is by its name.
        own["Description"] = path.stem if file.count == 1 else file.descriptions[index]
        is_rescaled = any(source.find(tag) is not None for tag in ("ScaleRatio", "SrcMin", "LUT"))
        if not is_rescaled:
            own["NoDataValue"] = file.nodatavals[index]
            own["Scale"], own["Offset"] = file.scales[index], file.offsets[index]
    for tag, value in own.items():
        if value is not None and band.find(tag) is None:
            SubElement(band, tag).text = str(value)


def _add_band(parent: Element, kind: str, path: Path, number: str) -> Element:
    band = SubElement(parent, "VRTRasterBand", dataType=kind)
    source = SubElement(band, "SimpleSource")
    SubElement(source, FILENAME).text = str(path.absolute())
    SubElement(source, "SourceBand").text = number
    return band


def _is_alike(file: DatasetReader, other: DatasetReader) -> bool:
    corners = np.array([(0, 0), (file.width, 0), (0, file.height)])
    shift = to_map(~file.transform, to_map(other.transform, corners)) - corners
    is_same_kind = file.shape == other.shape and file.dtypes[0] == other.dtypes[0]
    return is_same_kind and bool(abs(shift).max() < MOST_SHIFT)
