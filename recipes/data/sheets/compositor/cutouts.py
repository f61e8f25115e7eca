"""Leaves and other organs that are cut from labelled images, and what can befall them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from plantseg.imaging.drawing import clouds, fill, heading, stroke
from plantseg.imaging.morphology import grown

MARGIN = 3  # pixels around a cut-out
LONGEST = 900  # pixels; no scene needs more
NARROWEST = 20  # pixels; less would leave too little of a blade to tear or cut
PENS = ((15, 15, 18), (15, 15, 18), (30, 40, 120), (150, 30, 30), (225, 225, 225))


@dataclass(frozen=True)
class Cutout:
    """An organ that points along x from its `base`."""

    colours: np.ndarray  # (h, w, 3) uint8, which go on beyond its outline
    alpha: np.ndarray  # (h, w, 2) uint8: the share of each pixel that is organ, and that is blade
    base: np.ndarray  # x and y
    is_damaged: bool = False  # torn or folded, and so never whole
    kind: str | None = None  # if it is a flower or a fruit

    @property
    def length(self) -> int:
        return max(self.alpha.shape[:2])

    @property
    def mask(self) -> np.ndarray:
        return self.alpha[..., 0] > 127


def cut_out(image: np.ndarray, organ: np.ndarray, blade: np.ndarray) -> Cutout:
    """Cut the mask `organ` (H, W) from `image`. The part that is no `blade` (H, W) is its stalk."""
    points = np.argwhere(organ)[:, ::-1].astype(float)
    centre, stalk = points.mean(0), np.argwhere(organ & ~blade)[:, ::-1]
    if blade.any() and len(stalk) > 10:
        base = stalk[np.linalg.norm(stalk - centre, axis=1).argmax()]
    else:
        along = (points - centre) @ np.linalg.eigh(np.cov(points.T))[1][:, 1]
        # Most blades taper to their tip.
        base = points[along.argmin() if np.mean(along**3) > 0 else along.argmax()]
    cos, sin = (centre - base) / np.linalg.norm(centre - base)
    turn = np.array([[cos, sin], [-sin, cos]])
    turn *= min(1, LONGEST / np.ptp(points @ turn[0]))
    turned = points @ turn.T
    matrix = np.column_stack([turn, MARGIN - turned.min(0)])
    size = (np.ptp(turned, axis=0) + 2 * MARGIN + 1).astype(int).tolist()
    alpha = cv2.warpAffine(np.dstack([organ, blade]) * np.uint8(255), matrix, size)
    colours = cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC)
    return Cutout(_spread(colours, alpha[..., 0] > 127), alpha, matrix @ [*base, 1])


def with_surface(silhouette: Cutout, leaf: Cutout) -> Cutout:
    """Give a shape that has no colour the middle of a real leaf's blade."""
    x, y, width, height = cv2.boundingRect(leaf.alpha[..., 1])
    middle = leaf.colours[
        y + height // 4 : y + 3 * height // 4, x + width // 5 : x + 4 * width // 5
    ]
    return replace(silhouette, colours=cv2.resize(middle, silhouette.alpha.shape[1::-1]))


def narrowed(leaf: Cutout, share: float) -> Cutout:
    """The leaf at that share of its width."""
    height, width = leaf.alpha.shape[:2]
    size = width, max(round(share * height), min(height, NARROWEST))
    colours, alpha = (
        cv2.resize(array, size, interpolation=cv2.INTER_AREA)
        for array in (leaf.colours, leaf.alpha)
    )
    return Cutout(colours, alpha, leaf.base * (1, size[1] / height))


def compound_leaf(rng: np.random.Generator, leaflets: Sequence[Cutout]) -> Cutout:
    """Join leaves into one pinnate or palmate leaf. Its rachis is part of its blade."""
    breadth = leaflets[0].alpha.shape[0] / leaflets[0].length
    spacing = breadth * rng.uniform(0.7, 1.4) + 0.05  # as a share of a leaflet's length
    pairs = min(int(rng.choice([0, 0, 0, 1, 1, 2, 3, 4, 5, 7, 9, 14])), int(3.5 / spacing))
    size = 600 / (pairs * spacing + 1.5)
    step, stalk = size * spacing, size * rng.uniform(0.4, 1.1)
    # Towards the tip, a fern's leaflets dwindle and a walnut's grow.
    at_tip, at_base = rng.choice([(1, 1), (1, 1), (0.3, 1), (1, 0.5)])
    sizes = np.linspace(at_tip, at_base, max(pairs, 1))
    start = np.array([size, 1.2 * size])
    end = start + heading(0) * (stalk + pairs * step)
    if pairs:
        spread = rng.uniform(0.8, 1.4)
        nodes = [end - heading(0) * (pair + 1) * step for pair in range(pairs)]
        places = [(nodes[n], side * spread, sizes[n]) for n in range(pairs) for side in (-1, 1)]
        places.append((end, 0, sizes[0]))
    else:
        fingers = rng.choice([3, 3, 5, 7])
        places = [(end, angle, 1) for angle in np.linspace(-0.3, 0.3, fingers) * (fingers + 1)]

    shape = (int(2.4 * size), int(end[0] + 1.2 * size))
    colour = leaflets[0].colours[leaflets[0].mask].mean(0)
    colours, (organ, blade) = (
        np.full((*shape, 3), colour, np.uint8),
        np.zeros((2, *shape), np.uint8),
    )
    stroke(organ, np.array([start, end]), [255], 2 + size / 50)
    stroke(blade, np.array([start + heading(0) * stalk, end]), [255], 2 + size / 50)
    for node, angle, share in places:
        leaflet = leaflets[rng.choice(len(leaflets))]
        scale = size * share * rng.uniform(0.85, 1.1) / leaflet.length
        matrix = cv2.getRotationMatrix2D((0, 0), -np.degrees(angle + rng.normal(0, 0.1)), scale)
        matrix[:, 2] = node - matrix[:, :2] @ leaflet.base
        cover = cv2.warpAffine(leaflet.alpha, matrix, shape[::-1])[..., 0] > 127
        colours[cover] = cv2.warpAffine(leaflet.colours, matrix, shape[::-1])[cover]
        organ[cover] = blade[cover] = 255
    return cut_out(colours, organ > 0, blade > 0)


def eaten(rng: np.random.Generator, leaf: Cutout) -> Cutout:
    """Make holes inside the outline, which leave the leaf whole."""
    cell = leaf.length * rng.uniform(0.03, 0.15)
    noise = clouds(rng, leaf.alpha.shape, cell)
    holes = noise > np.quantile(noise[leaf.mask], rng.uniform(0.88, 0.98))
    holes &= ~grown(leaf.alpha[..., 1] < 128, 2 + leaf.length // 80)
    return replace(leaf, alpha=leaf.alpha * ~holes[..., None])


def punched(rng: np.random.Generator, leaf: Cutout) -> Cutout:
    """Cut a few holes, as in a feeding trial. One may leave little more than the blade's rim."""
    depth = cv2.distanceTransform((leaf.alpha[..., 1] > 127).view(np.uint8), cv2.DIST_L2, 3)
    places, alpha = np.argwhere(depth > 0.6 * depth.max()), leaf.alpha.copy()
    for y, x in rng.choice(places, rng.integers(1, 4)):
        angles = np.linspace(0, 2 * np.pi, rng.choice([4, 5, 24, 24]), endpoint=False)
        radius = depth[y, x] * rng.uniform(0.2, 0.8)
        fill(alpha, (x, y) + radius * heading(angles + rng.uniform(0, 2)).T, [0, 0])
    return replace(leaf, alpha=alpha)


def written_on(rng: np.random.Generator, leaf: Cutout) -> Cutout:
    """Number the blade with a felt pen."""
    text, colours = str(rng.integers(1, 200)), leaf.colours.copy()
    scale = len(colours) * rng.uniform(0.1, 0.3) / 20
    start = np.multiply(colours.shape[1::-1], rng.uniform((0.3, 0.5), (0.55, 0.7))).astype(int)
    ink = PENS[rng.integers(len(PENS))]
    cv2.putText(colours, text, start.tolist(), 0, scale, ink, max(1, round(2.5 * scale)))
    return replace(leaf, colours=colours)


def glossy(rng: np.random.Generator, leaf: Cutout) -> Cutout:
    """Add the glare of a lamp on a fresh leaf."""
    broad, fine = (clouds(rng, leaf.alpha.shape, leaf.length / cells) for cells in (4, 40))
    glare = (broad + 0.3 * fine - rng.uniform(0, 1)).clip(0, 1) * np.float32(rng.uniform(0.3, 0.7))
    white = np.full_like(leaf.colours, 240)
    return replace(leaf, colours=cv2.blendLinear(white, leaf.colours, glare, 1 - glare))


def torn(rng: np.random.Generator, leaf: Cutout) -> Cutout:
    """Break off the tip or one side."""
    line, beyond = _line_across(rng, leaf)
    line += rng.normal(0, 0.015 * leaf.length, line.shape)
    return _less(leaf, np.vstack([line, line[::-1] + beyond]))


def folded(rng: np.random.Generator, leaf: Cutout) -> Cutout:
    """Fold the tip or one side over, to show its underside."""
    line, beyond = _line_across(rng, leaf)
    kept = _less(leaf, np.vstack([line, line[::-1] + beyond]))
    axis = (line[-1] - line[0]) / np.linalg.norm(line[-1] - line[0])
    mirror = 2 * np.outer(axis, axis) - np.eye(2)
    matrix, size = np.column_stack([mirror, line[0] - mirror @ line[0]]), leaf.alpha.shape[1::-1]
    flap = cv2.warpAffine(leaf.alpha - kept.alpha, matrix, size)
    underside = cv2.convertScaleAbs(leaf.colours, alpha=rng.uniform(0.7, 1.4))
    colours = np.where(flap[..., :1] > 127, cv2.warpAffine(underside, matrix, size), leaf.colours)
    return replace(kept, colours=colours, alpha=np.maximum(kept.alpha, flap))


def _line_across(rng: np.random.Generator, leaf: Cutout) -> tuple[np.ndarray, np.ndarray]:
    """Points (N, 2) that part 10 to 40% of a blade from the rest, and a step past that part."""
    towards = rng.uniform(-1.7, 1.7)
    points = np.argwhere(leaf.alpha[::2, ::2, 1] > 127)[:, ::-1] * 2
    distance = np.quantile(points @ heading(towards), rng.uniform(0.6, 0.9))
    along = np.linspace(-2, 2, 80)[:, None] * leaf.length * heading(towards + np.pi / 2)
    return distance * heading(towards) + along, 2 * leaf.length * heading(towards)


def _less(leaf: Cutout, outline: np.ndarray) -> Cutout:
    alpha = leaf.alpha.copy()
    fill(alpha, outline, [0, 0])
    return replace(leaf, alpha=alpha, is_damaged=True)


def _spread(colours: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Carry the inner colours outwards, as the rim is part paper and would leave a pale seam."""
    inner = ~grown(~mask, 2)
    mean = np.array(cv2.mean(colours, mask.astype(np.uint8))[:3], np.float32)
    weight = inner.astype(np.float32)
    total = cv2.GaussianBlur(colours * weight[..., None], (0, 0), 2) + 1e-3 * mean
    spread = total / (cv2.GaussianBlur(weight, (0, 0), 2)[..., None] + 1e-3)
    return np.where(inner[..., None], colours, cv2.convertScaleAbs(spread))
