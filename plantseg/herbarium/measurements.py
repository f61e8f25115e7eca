"""What is measured on a sheet: its plant and its barcodes."""

from typing import Annotated

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.specks import hull_without_specks
from plantseg.instances.hulls import hull_area
from plantseg.io.images.read import LoadedImage
from plantseg.task.measure import BARCODE, FullSizeImage, Measurement, RealUnit
from plantseg.task.options import Option, Options
from plantseg.task.types import Tables

REAL_UNITS = {
    "plant_pixels": RealUnit("area_cm2", 2),
    "plant_height_px": RealUnit("plant_height_cm", 1),
    "plant_width_px": RealUnit("plant_width_cm", 1),
    "hull_area_px": RealUnit("hull_area_cm2", 2),
}


class BarcodeOptions(Options):
    barcodes: Annotated[
        bool, Option("Read each sheet's barcode, which --metadata can join on.")
    ] = False


def _plant_size(image: FullSizeImage, result: SheetMask) -> Tables:
    pixels = int(np.count_nonzero(result.plant))
    sheet = result.plant.size if image.opaque is None else np.count_nonzero(image.opaque)
    hull = hull_without_specks(result.plant)
    width, height = np.ptp(hull, axis=0).tolist() if pixels else (0, 0)
    row = {
        "plant_pixels": pixels,
        "plant_fraction": pixels / max(int(sheet), 1),
        "confidence": result.confidence,
        "plant_height_px": height,
        "plant_width_px": width,
        "hull_area_px": hull_area(hull),
    }
    return {"images": [row]}


def _confidence(image: FullSizeImage, result: SheetMask) -> Tables:
    return {"images": [{"confidence": result.confidence}]}


def _barcodes(image: LoadedImage, result: SheetMask) -> Tables:
    from plantseg.herbarium.barcodes import read_barcodes  # few runs need zxing-cpp

    return {"images": [{BARCODE: read_barcodes(image)}]}


PLANT_SIZE = Measurement[SheetMask](
    "plant size", {"images": ("plant_fraction", "confidence", *REAL_UNITS)}, _plant_size, REAL_UNITS
)
# Folders of `count-leaves` are known by this name.
CONFIDENCE = Measurement[SheetMask]("leaf count", {"images": ("confidence",)}, _confidence)
BARCODES = Measurement[SheetMask](
    "barcodes",
    {"images": (BARCODE,)},
    _barcodes,
    reads_labels=False,
    options=BarcodeOptions,
    switch="barcodes",
)
