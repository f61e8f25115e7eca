"""Feature pyramids from timm."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from torch import Tensor, nn

from plantseg.errors import UsageError
from plantseg.nn.downloads import fetching_from_timm

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


def timm_pyramid(
    name: str, strides: Sequence[int], pretrained: bool = False, optional: Sequence[int] = ()
) -> tuple[nn.Module, list[int]]:
    """A network that returns one map (B, C, h, w) for each of `strides`, and their widths.

    An `optional` stride is left out if the network has no such map.
    """
    import timm

    if not timm.is_model(name):
        raise UsageError(f"unknown --backbone {name!r}; give a timm model, such as resnet18")
    # Swin takes only the image size that it was trained at, unless it is told otherwise.
    options = {"strict_img_size": False} if name.startswith("swin") else {}
    create: Callable[..., Any] = partial(timm.create_model, name, features_only=True)
    try:
        offered = create(**options).feature_info.reduction()
        indices = [offered.index(x) for x in strides if x in offered or x not in optional]
    except (RuntimeError, ValueError) as error:
        wanted = ", ".join(map(str, strides))
        raise UsageError(f"--backbone {name} gives no pyramid at strides {wanted}") from error
    with fetching_from_timm(name) if pretrained else nullcontext():
        network = create(out_indices=indices, pretrained=pretrained, **options)
    if getattr(network, "output_fmt", None) == "NHWC":
        network.register_forward_hook(_channels_first)
    network.traceable = name.startswith("mobilenetv3_large")  # see fusing.py
    return network, network.feature_info.channels()


def _channels_first(_module: nn.Module, _inputs: object, maps: list[Tensor]) -> list[Tensor]:
    return [x.permute(0, 3, 1, 2) for x in maps]
