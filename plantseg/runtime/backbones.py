"""Feature pyramids from timm."""

from collections.abc import Sequence

from torch import nn

from plantseg.errors import UsageError

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


def timm_pyramid(
    name: str, strides: Sequence[int], pretrained: bool
) -> tuple[nn.Module, list[int]]:
    """A network that returns one feature map for each of `strides`, and their widths."""
    import timm

    if not timm.is_model(name):
        raise UsageError(f"unknown --backbone {name!r}; give a timm model, such as resnet18")
    network = timm.create_model(name, features_only=True, pretrained=pretrained)
    if list(network.feature_info.reduction()) != list(strides):
        raise UsageError(f"--backbone {name} does not give features at strides {list(strides)}")
    return network, network.feature_info.channels()
