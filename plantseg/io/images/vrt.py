"""Read a GDAL virtual raster (VRT), keeping only what places the bands of local files.

As it stands, a VRT can have GDAL call a server or run Python. GDAL is given only what is kept.
"""

from pathlib import Path
from xml.etree.ElementTree import Element

from plantseg.errors import UsageError
from plantseg.io.documents import read_xml

SOURCES = ("SimpleSource", "ComplexSource", "AveragedSource")
FILENAME = "SourceFilename"
RECTANGLE = ("xOff", "yOff", "xSize", "ySize")
# Each element that is kept, with its attributes. GDAL takes an attribute for an element too.
KEPT: dict[str, tuple[str, ...]] = {
    "VRTDataset": ("rasterXSize", "rasterYSize"),
    "VRTRasterBand": ("dataType", "band"),
    "SRS": ("dataAxisToSRSAxisMapping",),
    "SrcRect": RECTANGLE,
    "DstRect": RECTANGLE,
    "Entry": ("c1", "c2", "c3", "c4"),
    **dict.fromkeys(SOURCES, ("resampling",)),
    **dict.fromkeys(["GeoTransform", "MaskBand", "Description", "ColorInterp", "ColorTable"], ()),
    **dict.fromkeys(["NoDataValue", "HideNoDataValue", "Scale", "Offset", FILENAME], ()),
    **dict.fromkeys(["SourceBand", "NODATA", "UseMaskBand", "ScaleOffset", "ScaleRatio"], ()),
    **dict.fromkeys(["Exponent", "SrcMin", "SrcMax", "DstMin", "DstMax", "LUT"], ()),
    "ColorTableComponent": (),
}
# These change no pixel. Any other element might, and so is refused.
DROPPED = (
    *("Metadata", "Histograms", "Overview", "OverviewList", "SourceProperties", "UnitType"),
    *("CategoryNames", "GDALRasterAttributeTable"),
)
ADVICE = "save it as a GeoTIFF"


def is_vrt(path: Path) -> bool:
    return path.suffix.lower() == ".vrt"


def read_vrt(path: Path) -> Element:
    """Its files have absolute paths, and are not yet known to exist. Raises `ValueError`."""
    try:
        root = read_xml(path)
    except UsageError as error:
        raise ValueError(str(error).removeprefix(f"cannot read {path}: ")) from error
    if root.tag != "VRTDataset":
        raise ValueError("it is no raster's VRT")
    for element in root.iter():
        element[:] = [child for child in element if child.tag not in DROPPED]
        kind = element.get("subClass", "VRTSourcedRasterBand")
        if element.tag not in KEPT or kind != "VRTSourcedRasterBand":
            part = element.get("subClass", element.tag)
            raise ValueError(f"a VRT may only join files, and this one has a {part}; {ADVICE}")
        element.attrib = {k: v for k, v in element.items() if k in KEPT[element.tag]}
        element.tail = None
        if element.tag == FILENAME:
            element[:], element.text = [], str(_local(path, (element.text or "").strip()))
    return root


def files_in(vrt: Element) -> list[Path]:
    return list(dict.fromkeys(Path(element.text or "") for element in vrt.iter(FILENAME)))


def _local(vrt: Path, name: str) -> Path:
    """Windows goes to the network for `//host/share`, and GDAL for `/vsicurl/`."""
    name = name.replace("\\", "/")
    if name.startswith(("//", "/vsi", "/??")) or "://" in name:
        raise ValueError(f"a VRT may only name files on this computer, not {name}; {ADVICE}")
    return vrt.absolute().parent / name
