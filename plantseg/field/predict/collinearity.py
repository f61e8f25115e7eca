"""How well each plant lines up with its neighbours. A few are enough, unlike for the row finder."""

import numpy as np

DIRECTIONS = np.exp(1j * np.linspace(0, np.pi, 60, endpoint=False))  # across a line


def line_support(offsets: np.ndarray, votes: np.ndarray, usual_area: np.ndarray) -> np.ndarray:
    """(n, D): in each direction, the `votes` (n, K) of the neighbours on the line through a plant.

    `offsets` (n, K, 2) lead to them, and a line is about half a usual crop wide.
    """
    normals = np.stack([DIRECTIONS.real, DIRECTIONS.imag]).astype(np.float32)
    widths = 0.45 * np.sqrt(usual_area[:, None, None]) + 2
    on_line = (offsets / widths).astype(np.float32).reshape(-1, 2) @ normals
    np.square(on_line, out=on_line)
    on_line *= -0.5
    np.exp(np.maximum(on_line, -20, out=on_line), out=on_line)
    return (votes[:, None] @ on_line.reshape(*votes.shape, -1))[:, 0]


def collinearity(support: np.ndarray, of_neighbours: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """(n,): a logit, from each plant's `support` (n, D) and its neighbours' (n, K, D).

    It is positive on the line that the neighbours support most, and negative far from it. It is
    near 0 if they support all directions alike.
    """
    around = (votes[:, None] @ of_neighbours)[:, 0] / (votes.sum(1, keepdims=True) + 1e-9) + 0.3
    own = np.take_along_axis(support, around.argmax(1)[:, None], 1)[:, 0] + 0.3
    clarity = np.log(around.max(1) / around.mean(1)).clip(max=1.5)
    return clarity * (0.87 * np.log(own / around.max(1)) + 1.13)  # fitted on validation fields
