"""Know a multispectral raster's bands by how plants and soil look in them.

Every function takes a sample (bands, N) of the imaged pixels, in one unit such as reflectance.
"""

import numpy as np

FEWEST_PIXELS = 200
EXTREME = 0.03  # the share of the pixels that stands for plants, and the share for soil
SOIL_LINE = (0.9, 3.0)  # bounds on soil's infrared over its red
LEAST_PLANT_RATIO = 2.5  # of infrared over red
BAREST_NDVI, LEAST_SOIL = 0.35, 0.05  # soil is under the first, and this much of the sample
GREENEST_SOIL = 1.1  # green over red; no soil is greener, so the bands are out of balance
USUAL_SOIL = np.array([1.0, 0.88, 0.74])


def find_infrared(sample: np.ndarray, red: int, green: int, others: list[int]) -> int | None:
    """The one of `others` in which plants are brightest, if they outshine the soil in it.

    Heights and temperatures bear no such ratio to red, and the red edge is darker.
    """
    if sample.shape[1] < FEWEST_PIXELS:
        return None
    soil, plant = _extremes(sample, red, green)
    likely = [
        band
        for band in others
        if SOIL_LINE[0] * soil[red] < soil[band] < SOIL_LINE[1] * soil[red]
        and plant[band] > max(LEAST_PLANT_RATIO * plant[red], 1.15 * soil[band])
    ]
    return max(likely, key=plant.__getitem__, default=None)


def find_colours_by_spectra(sample: np.ndarray, others: list[int]) -> list[int] | None:
    """Red, green and blue, if they are the first three bands in either order, beside infrared.

    Green is the brightest of them on plants, and soil is clearly brighter in red than in blue.
    """
    for red, blue in ((0, 2), (2, 0)):
        if find_infrared(sample, red, 1, others) is not None:
            soil, plant = _extremes(sample, red, 1)
            if soil[red] > 1.25 * soil[blue] and plant[1] > 1.25 * max(plant[red], plant[blue]):
                return [red, 1, blue]
    return None


def balance(sample: np.ndarray, colours: list[int], infrared: int) -> list[float]:
    """The gains of red, green and blue: 1, unless what infrared shows to be soil is green.

    Such a camera has a lens for each band, and each band is calibrated by itself.
    """
    red = sample[colours[0]]
    is_soil = sample[infrared] - red < BAREST_NDVI * (sample[infrared] + red)
    if is_soil.sum() < LEAST_SOIL * max(len(red), FEWEST_PIXELS):
        return [1, 1, 1]
    soil = np.median(sample[colours][:, is_soil], axis=1)
    if soil.min() <= 0 or soil[1] < GREENEST_SOIL * soil[0]:
        return [1, 1, 1]
    return (USUAL_SOIL * soil[0] / soil).tolist()


def _extremes(sample: np.ndarray, red: int, green: int) -> tuple[np.ndarray, np.ndarray]:
    """The median spectra (bands,) of the least green pixels and of the greenest."""
    order = np.argsort(sample[green] / np.maximum(sample[red], 1e-9))
    few = int(EXTREME * len(order))
    return np.median(sample[:, order[:few]], axis=1), np.median(sample[:, order[-few:]], axis=1)
