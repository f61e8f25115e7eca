"""The real images of each task, by source."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

FIELD, SHEET = "phenobench", "herbarium"
MOST = 60  # images of a source
HERBARIA = ("aix", "buspark-ocr", "connecticut", "field-museum", "harvard", "new-york", "recolnat")


@dataclass(frozen=True)
class Source:
    task: str
    pattern: str  # of its files, in the folder of all the sets
    use: Literal["fit", "val", "test"] = "fit"


SOURCES = {
    "bean": Source(FIELD, "field/acre-bean/images/*"),
    "arabidopsis": Source(FIELD, "field/arabidopsis-rosette/images/*"),
    "cauliflower": Source(FIELD, "field/cauliflower/images/*"),
    "soy": Source(FIELD, "field/growingsoy/*.jpg"),
    "komatsuna": Source(FIELD, "field/komatsuna/images/*"),
    "maize-beet": Source(FIELD, "field/maize-beet/images/*"),
    "plug-trays": Source(FIELD, "field/plug-trays-unlabelled/images/*"),
    "potato": Source(FIELD, "field/potato-weeds/images/*"),
    "rice": Source(FIELD, "field/rice-paddy/images/*"),
    "seedlings": Source(FIELD, "field/seedlings/*/*"),
    "sesame": Source(FIELD, "field/sesame/images/*"),
    "stand-count": Source(FIELD, "field/stand-count/*/images/*"),
    "ewis": Source(FIELD, "field/unlabelled/images/ewis_*"),
    "maize-straw": Source(FIELD, "field/unlabelled/images/maize-straw_*"),
    "stony": Source(FIELD, "field/unlabelled/images/stony_*"),
    "wheat-canopy": Source(FIELD, "field/wheat-canopy/images/*"),
    "wheat-young": Source(FIELD, "field/wheat-young/images/*"),
    "potted": Source(FIELD, "leaves/potted-leaves/images/*"),
    "strawberry": Source(FIELD, "leaves/strawberry-leaflets/images/*"),
    **{name: Source(SHEET, f"herbarium/unlabelled/{name}/*") for name in HERBARIA},
    "viola": Source(SHEET, "herbarium/unlabelled/violaceae/*"),
    "paris": Source(SHEET, "herbarium/paris-organs/images/*"),
    "piperaceae": Source(SHEET, "herbarium/piperaceae/images/*"),
    "close-ups": Source(SHEET, "herbarium/leafmachine-crops/images/HR_*"),
    "oaks": Source(SHEET, "herbarium/oak-landmarks/images/*"),
    "leafbyte": Source(SHEET, "herbarium/leafbyte/images/*"),
    "eaten-leaves": Source(SHEET, "herbarium/eaten-leaves/images/*"),
    "kew": Source(SHEET, "leaves/leaves-kew/images/*"),
    # The terms of these forbid commercial use, or may.
    "phenobench": Source(FIELD, "field/phenobench/*/images/*", "val"),
    "colorado": Source(SHEET, "herbarium/unlabelled/leafmachine-scans/*", "val"),
    "colorado-close-ups": Source(SHEET, "herbarium/leafmachine-crops/images/LR_*", "val"),
    **{
        f"leafsnap-{name}": Source(SHEET, f"leaves/leaves-{name}/images/*", "val")
        for name in ("small", "phone", "pressed")
    },
    # Too few to fit on.
    "sugarcane-mosaic": Source(FIELD, "field/sugarcane-mosaic/images/*", "val"),
    "orthomosaics": Source(FIELD, "field/ortho/*[ds].tif", "val"),
    "sheet-photographs": Source(SHEET, "herbarium/unlabelled/leafmachine-photos/*", "val"),
    # Nothing is chosen on these, and they are scored by a head that was fitted on none of them.
    "peanut": Source(FIELD, "field/peanut/images/*", "test"),
    "maize-red-soil": Source(FIELD, "field/maize-red-soil/images/*", "test"),
    "tobacco": Source(FIELD, "leaves/tobacco/images/*", "test"),
    "basil-tray": Source(FIELD, "field/basil-tray/images/*", "test"),
    "arabidopsis-plates": Source(FIELD, "field/arabidopsis-plates/images/*", "test"),
    "milleville": Source(SHEET, "herbarium/milleville/images/*", "test"),
    "measured": Source(SHEET, "herbarium/measured/images/*", "test"),
    "leaves-swedish": Source(SHEET, "leaves/leaves-swedish/images/*", "test"),
    "leaves-porto": Source(SHEET, "leaves/leaves-porto/images/*", "test"),
    "leaf-frames": Source(SHEET, "herbarium/leaf-frames/images/*", "test"),
}
# Once they are scored, the bundled head learns from these too.
ALSO_BUNDLED = ("peanut", "maize-red-soil", "tobacco", "basil-tray", "arabidopsis-plates")
# The other sources that are fitted on show open ground or whole sheets, which leave no doubt.
ATYPICAL = {
    *("arabidopsis", "arabidopsis-plates", "komatsuna", "seedlings", "potted"),
    *("close-ups", "oaks", "leafbyte", "eaten-leaves", "kew"),
}


def files(root: Path, source: Source) -> list[Path]:
    """An even sample of a source's images."""
    paths = sorted(root.glob(source.pattern))
    if source.use != "test":  # some of the measured sheets are in other sets too
        measured = [p.stem.removeprefix("HR_") for p in root.glob(SOURCES["measured"].pattern)]
        paths = [path for path in paths if not any(name in path.stem for name in measured)]
    if not paths:
        raise FileNotFoundError(f"{root} has no {source.pattern}")
    return [paths[i] for i in np.linspace(0, len(paths) - 1, min(MOST, len(paths))).astype(int)]
