"""Lay some instances of one map over another."""

import numpy as np


def pasted_ids(under: np.ndarray, over: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """All are (H, W). The ids of `over` are raised above those of `under`."""
    raised = np.where(over > 0, over.astype(np.int32) + int(under.max()), 0)
    return np.where(mask, raised, under)
