"""The outputs of a field model's ONNX file."""

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.field.nn.build import Network
from plantseg.field.result import CLASS_NAMES


def raw_logits(network: Network, images: Tensor, downscale: int) -> dict[str, Tensor]:
    """For normalised images (B, 3, H, W) with sides in multiples of 32."""
    unit = network.stride * downscale
    if 32 % unit:
        images = F.pad(images, (0, -images.shape[3] % unit, 0, -images.shape[2] % unit))
    output = network(images, downscale)
    logits = {} if output.semantics is None else {"semantic_logits": output.semantics}
    for name, decoded in (("plant", output.plants), ("leaf", output.leaves)):
        last, features = decoded.layers[-1], decoded.features
        logits[f"{name}_class_logits"] = last.class_logits
        logits[f"{name}_mask_logits"] = torch.einsum("bqd,bdhw->bqhw", last.embeddings, features)
    return logits


def classes(network: Network) -> dict[str, tuple[str, ...]]:
    """The names along each output's axis of classes."""
    of_queries = {
        "plant_class_logits": (*CLASS_NAMES, "no object"),
        "leaf_class_logits": ("background", "leaf", "no object"),
    }
    return of_queries if network.background_query else {"semantic_logits": CLASS_NAMES} | of_queries
