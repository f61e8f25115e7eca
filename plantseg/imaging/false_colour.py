"""Recognise imagery in which infrared stands in place of a colour, though its file does not say."""

import numpy as np

VIVID = 1.5  # times the other two bands; leaves reflect several times as much infrared
LEAFY = 1.05  # times the red and the blue, for a pixel to be green
LEAST_SHARE = 0.01  # of the pixels must be vivid
MOST_LEAFY = 0.1  # green pixels, to each vivid one


def is_false_colour(pixels: np.ndarray) -> bool:
    """Whether RGB (N, 3) has hardly any green, and much that is bright crimson or blue instead.

    Red soil has less blue than green. Red leaves and blue shadows are darker than the ground.
    """
    red, green, blue = pixels.T.astype(np.float32)
    brightest = np.maximum(red, blue)
    vivid = ((red > VIVID * blue) & (blue >= green)) | (blue > VIVID * np.maximum(red, green))
    if vivid.sum() <= LEAST_SHARE * len(pixels):
        return False
    is_bright = vivid.all() or np.median(brightest[vivid]) > np.median(brightest[~vivid])
    return bool(is_bright and np.mean(green > LEAFY * brightest) < MOST_LEAFY * vivid.mean())
