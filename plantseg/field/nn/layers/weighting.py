"""The weights that the settings give to plants and leaves, and to their classes."""

import numpy as np
import torch
from torch import Tensor

from plantseg.field.settings import Loss
from plantseg.nn.device import to_device


def level_weight(settings: Loss, level: str) -> float:
    return settings.plant_weight if level == "plant" else settings.leaf_weight


def class_weights(settings: Loss, level: str, device: torch.device) -> Tensor:
    """(C + 1,): for soil, crop and weed, or for background and leaf; and then for no-object."""
    own = settings.class_weights if level == "plant" else (1, 1)
    return to_device(np.array([*own, settings.no_object_weight], np.float32), device)
