"""Drawn ground of the kinds that the photographs lack: trays, pots, mulch, agar and benches."""

from collections.abc import Callable

import cv2
import numpy as np

from plantseg.imaging.drawing import curve, stroke, texture
from recipes.data.field.litter import strew
from recipes.data.field.patches import log_uniform, pick

PLASTICS = np.array([
    (28, 28, 30), (40, 42, 46), (18, 18, 20), (60, 60, 64), (225, 225, 220), (170, 172, 176),
    (160, 85, 55), (50, 80, 150), (110, 112, 115),
])  # fmt: skip
AGARS = np.array([
    (235, 235, 230), (215, 218, 222), (225, 220, 195), (190, 195, 200), (25, 28, 32), (20, 30, 70),
])  # fmt: skip


def drawn_ground(rng: np.random.Generator, side: int) -> np.ndarray:
    """(side, side, 3) uint8: a surface without soil."""
    draw: Callable[..., np.ndarray] = pick(rng, (_mulch, _mulch, _agar, _agar, _mesh, _blank))
    ground = draw(rng, side)
    if rng.random() < 0.5:
        strew(rng, ground, int(rng.integers(1, 4)))
    return ground.clip(0, 255).astype(np.uint8)


def potted(
    rng: np.random.Generator, soil: np.ndarray, centres: np.ndarray, pitch: float
) -> np.ndarray:
    """Round or square pots of `soil` (H, W, 3) at `centres` (N, 2), in a tray or on a bench."""
    side, is_round = len(soil), rng.random() < 0.5
    compost = soil * np.float32(rng.uniform(30, 110) / soil.mean())
    if rng.random() < 0.5:  # perlite
        for place in rng.integers(side, size=(int(log_uniform(rng, 50, 2500)), 2)):
            level = rng.uniform(140, 240)
            cv2.circle(compost, place.tolist(), int(rng.integers(1, 4)), [level] * 3, cv2.FILLED)
    rims, insides = np.zeros((2, side, side), np.uint8)
    outer = pitch * rng.uniform(0.36, 0.5)
    for mask, reach in ((rims, outer), (insides, outer * rng.uniform(0.8, 0.95))):
        for centre in centres:
            if is_round:
                cv2.circle(mask, centre.astype(int).tolist(), int(reach), [1], cv2.FILLED)
            else:
                first, last = ((centre + sign * reach).astype(int).tolist() for sign in (-1, 1))
                cv2.rectangle(mask, first, last, [1], cv2.FILLED)
    ground = drawn_ground(rng, side).astype(np.float32)
    rim = rng.choice(PLASTICS) * texture(rng, (side, side), {30: 0.15, 3: 0.05})
    ground = np.where(rims[..., None] > 0, rim, ground)
    ground = np.where(insides[..., None] > 0, compost, ground).astype(np.float32)
    return cv2.GaussianBlur(ground, (0, 0), 0.8).clip(0, 255).astype(np.uint8)


def _mulch(rng: np.random.Generator, side: int) -> np.ndarray:
    """Creased plastic film, which glints."""
    glints = np.zeros((side, side), np.float32)
    angle = rng.uniform(0, np.pi)
    for _ in range(rng.integers(10, 120)):
        start, length = rng.uniform(0, side, 2), log_uniform(rng, 20, side)
        crease = curve(rng, start, angle + rng.normal(0, 0.6), length)
        stroke(glints, crease, [rng.uniform(-30, 130)], log_uniform(rng, 1, 12))
    glints = cv2.GaussianBlur(glints, (0, 0), log_uniform(rng, 0.7, 6)) * rng.uniform(0.2, 1)
    film = rng.choice(PLASTICS[:6]) * texture(rng, (side, side), {150: 0.25, 20: 0.1, 2: 0.05})
    return (film + glints[..., None] * rng.uniform(0.85, 1.1, 3)).astype(np.float32)


def _agar(rng: np.random.Generator, side: int) -> np.ndarray:
    """A dish over a backing, with its rim, and often a grid, writing, drops and pale roots."""
    shade: np.ndarray = np.ones((side, side), np.float32)
    centre = (rng.uniform(0.2, 0.8, 2) * side).astype(int).tolist()
    radius = int(side * rng.uniform(0.4, 1))
    for step in range(rng.integers(1, 4)):
        cv2.circle(
            shade, centre, radius + 9 * step, [rng.uniform(0.5, 1.3)], int(rng.integers(1, 7))
        )
    if rng.random() < 0.5:
        pitch, level = int(rng.integers(50, 200)), rng.uniform(0.4, 0.95)
        shade[::pitch], shade[:, ::pitch] = level, level
    for _ in range(rng.integers(0, 14)):
        line = curve(rng, rng.uniform(0, side, 2), rng.uniform(0, 7), log_uniform(rng, 20, 200), 2)
        stroke(shade, line, [pick(rng, (0.15, 0.8, 1.25))], rng.uniform(1, 4))
    for place in rng.integers(side, size=(rng.integers(0, 60), 2)):
        cv2.circle(shade, place.tolist(), int(log_uniform(rng, 2, 14)), [rng.uniform(0.7, 1.2)])
    shade = cv2.GaussianBlur(shade, (0, 0), rng.uniform(0.6, 1.6))[..., None]
    backing = rng.choice(AGARS) * texture(rng, (side, side), {250: 0.05, 2: 0.01})
    return (backing * shade).astype(np.float32)


def _mesh(rng: np.random.Generator, side: int) -> np.ndarray:
    """A wire bench, or woven ground cover."""
    pitch = int(log_uniform(rng, 5, 60))
    wires = np.arange(side) % pitch < max(1, pitch * rng.uniform(0.1, 0.5))
    pattern: np.ndarray = (wires[:, None] | wires).astype(np.float32)
    pattern = cv2.GaussianBlur(pattern, (0, 0), 0.8)[..., None]
    wire, behind = rng.choice(PLASTICS), rng.choice(PLASTICS)
    light = texture(rng, (side, side), {120: 0.2, 3: 0.06})
    return ((behind + pattern * (wire - behind)) * light).astype(np.float32)


def _blank(rng: np.random.Generator, side: int) -> np.ndarray:
    """A plain backdrop or a dark frame, with a sensor's coloured noise."""
    grain = int(side / log_uniform(rng, 1, 5))
    noise = cv2.resize(rng.standard_normal((grain, grain, 3), np.float32), (side, side))
    level = log_uniform(rng, 4, 250) * np.exp(rng.normal(0, 0.04, 3))
    return (level + noise * log_uniform(rng, 1, 35)).astype(np.float32)
