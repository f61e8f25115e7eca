"""The layer that the convolutional networks of both engines are made of."""

from torch import nn


def conv_norm_relu(
    source: int, width: int, kernel: int = 3, *, groups: int = 1, bias: bool = False
) -> nn.Sequential:
    """A convolution that keeps the spatial size, then batch norm and ReLU."""
    return nn.Sequential(
        nn.Conv2d(source, width, kernel, padding=kernel // 2, groups=groups, bias=bias),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
    )
