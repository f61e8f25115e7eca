"""`--dsm`: its column and its flags. Only a mosaic has heights, from `field/mosaic/heights.py`."""

from plantseg.field.result import PanopticResult
from plantseg.task.measure import PLOTS, Measurement, MosaicOutputs
from plantseg.trials.flight_options import HeightOptions

HEIGHT = "height_m"
NO_HEIGHT, DTM_MISMATCH = "no_height", "dtm_mismatch"

HEIGHTS = Measurement[PanopticResult](
    "heights",
    {},
    lambda image, result: {},
    options=HeightOptions,
    switch="dsm",
    reads_labels=False,
    flags={
        NO_HEIGHT: "The surface model misses these plants, or no bare soil near them shows the "
        "ground, so they have no height.",
        DTM_MISMATCH: "The bare soil is not at the terrain model's level, so heights are out by "
        "as much, or are empty.",
    },
    advice={
        NO_HEIGHT: "For a closed canopy, give the ground with --dtm.",
        DTM_MISMATCH: "Give both models the same ground control points, or pass --no-dtm.",
    },
    mosaics=MosaicOutputs({"plants": (HEIGHT,), PLOTS: (HEIGHT,)}),
)
