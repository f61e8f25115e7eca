"""Scale deep pixels to 8 bits. Cameras keep 10 to 14 bits in 16 without saying so."""

import numpy as np

USUAL_DEPTHS = (8, 10, 12, 14, 16, 24, 32, 64)
WELL_EXPOSED = 0.8  # of full scale; an odd depth is believed only of data that fills it so far
DARKEST_PHOTOGRAPH = 0.2  # of full scale; floats below it are reflectances
OVERSHOOT = 1.1  # resampling leaves floats a little over their scale
HOT_PIXELS = 0.001  # the share of values that may be stuck at the type's maximum
STRETCHED_TO = 0.85
LAG, LEAST_CORRELATION = 4, 0.1  # pixels so far apart are alike in a picture, and not in noise


def image_white(image: np.ndarray, shown: np.ndarray, stated_bits: int | None = None) -> float:
    """As `white_level` of the `shown` values of an image (H, W, C), but noise is not brightened.

    With the lens cap on, a frame's small values would otherwise pass for a smaller depth.
    """
    white = white_level(shown, stated_bits)
    if stated_bits or not _is_noise(image[..., image.shape[2] // 2]):
        return white
    return max(white, 1 if image.dtype.kind == "f" else 65535)


def white_level(values: np.ndarray, stated_bits: int | None = None) -> float:
    """The value of white. `values` are finite; `stated_bits` holds unless they exceed it."""
    if values.dtype.kind == "f":
        return _float_white(values)
    peak = int(values.max(initial=0))
    if stated_bits and peak < 2**stated_bits:
        return 2**stated_bits - 1
    sample = values.flat[:: max(1, values.size // 100_000) | 1]
    if peak == 65535 and np.mean(sample == peak) < HOT_PIXELS and not _is_widened(sample):
        below = int(sample.max(initial=0, where=sample < peak))
        peak = int(values.max(initial=0, where=values < peak)) if below < 2**14 else peak
    if 255 < peak < 2**16 and _is_widened(sample):
        return 65535
    bits = max(peak.bit_length(), 8)
    if bits > 16 or peak < WELL_EXPOSED * 2**bits:
        bits = next(depth for depth in USUAL_DEPTHS if depth >= bits)
    return 2**bits - 1


def to_8_bits(values: np.ndarray, white: float) -> np.ndarray:
    """Values beyond black and white are clipped, and NaN is black."""
    if values.dtype == np.uint8 and white == 255:
        return values
    scaled = np.empty(values.shape, np.uint8)
    bits = int(white).bit_length()
    shifts = values.dtype.kind != "f" and white == 2**bits - 1 and bits >= 8
    for start in range(0, len(values), 64):  # in strips, as a copy of a scan in floats is gigabytes
        strip = values[start : start + 64]
        if shifts:
            strip = strip.clip(0, min(int(white), np.iinfo(strip.dtype).max)) >> (bits - 8)
        else:
            strip = np.rint(np.nan_to_num(strip).astype(np.float64).clip(0, white) / white * 255)
        scaled[start : start + 64] = strip
    return scaled


def _is_noise(band: np.ndarray) -> bool:
    """Whether (H, W) shows nothing. Slanting pairs are compared, as a sensor's rows may differ."""
    if min(band.shape) < 8 * LAG:
        return False
    step = max(1, max(band.shape) // 512)
    first, second = (
        np.nan_to_num(part[::step, ::step].astype(np.float32)).astype(float)
        for part in (band[:-LAG, :-LAG], band[LAG:, LAG:])
    )
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    return bool(covariance < LEAST_CORRELATION * first.var())


def _is_widened(sample: np.ndarray) -> bool:
    """Whether 8 bits were widened to 16, which fills the range however dark the image is."""
    low = sample & 255
    return bool(sample.any() and ((low == sample >> 8).all() or not low.any()))


def _float_white(values: np.ndarray) -> float:
    """1, 255 or an integer depth where that gives a photograph's brightness, else a stretch."""
    sample = values.flat[:: max(1, values.size // 1_000_000) | 1].astype(np.float64).clip(0, 1e30)
    top = float(np.percentile(sample, 99.9)) if len(sample) else 0.0
    for full in (1, 255):
        if DARKEST_PHOTOGRAPH * full <= top <= OVERSHOOT * full:
            return full
    if 255 < top < 2**16:
        return white_level(sample[sample <= top].astype(np.uint16))
    return top / STRETCHED_TO if top > 1e-30 else 1
