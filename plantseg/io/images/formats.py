"""Tell an image's format from its extension or its first bytes."""

import re
from functools import cache

from PIL import Image

HEAD = 32  # bytes that hold any signature
SIGNATURES = {
    "camera raw": rb"II\*\0.{4}CR|II.{4}HEAPCCDR|FUJIFILMCCD|IIR[OS]|IIU\0|FOVb|.{4}ftypcrx ",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n|\xff\x4f\xff\x51",
    "WEBP": rb"RIFF.{4}WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "PPM": rb"P[1-6f]\s+(?:#|\d+\s+\d)",
    "PSD": rb"8BPS\0",
    "QOI": rb"qoif",
    "AVIF": rb".{4}ftyp(?:.{4})*?avi[fs]",
    "HEIC": rb".{4}ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "JPEG XL": rb"\0\0\0\x0cJXL \r\n",
    "JPEG XR": rb"II\xbc\x01",
    "OpenEXR": rb"v/1\x01",
    "MrSID": rb"msid",
    "PDF": rb"%PDF-",
}
TIFF_SUFFIXES = (".tif", ".tiff")
# Refused by name too: most raw files are TIFFs inside, whose thumbnail would be read as the image.
UNREAD_EXTENSIONS = {
    extension: name
    for name, extensions in {
        "camera raw": ".3fr .arw .cr2 .cr3 .crw .dng .eip .erf .fff .iiq .kdc .mef .mos .mrw .nef "
        ".nrw .orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f",
        "HEIC": ".heic .heif .hif",
        "JPEG XL": ".jxl",
        "JPEG XR": ".jxr .wdp",
        "OpenEXR": ".exr",
        "MrSID": ".sid",
        "ECW": ".ecw",
    }.items()
    for extension in extensions.split()
}
# Pillow lists these, but they are data files, video, or programs that it would hand to Ghostscript.
NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
# Never opened to look. The last few hold a TIFF or a JPEG, but as another file's sidecar.
OTHER_FILES = re.compile(
    r"\.(?:txt|csv|tsv|json|geojson|xml|xmp|ya?ml|md|html?|log|docx?|xlsx?|zip|gz|db|ini|py|"
    r"mp4|mov|avi|npy|npz|pt|safetensors|onnx|gpkg|shp|shx|dbf|cpg|prj|wld|tfw|jgw|pgw|md5|"
    r"aux|ovr|msk|rrd|thm)"
)


def sniff(head: bytes) -> str | None:
    """The key of `SIGNATURES` for a file that starts so."""
    return next((name for name, mark in SIGNATURES.items() if re.match(mark, head, re.S)), None)


@cache
def pillow_formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in NOT_PICTURES]


@cache
def image_extensions() -> set[str]:
    """Including those of formats that are not read, so that such files get a failed row."""
    formats = [*pillow_formats(), "MPO"]
    read = {suffix for suffix, name in Image.registered_extensions().items() if name in formats}
    return read | set(UNREAD_EXTENSIONS)
