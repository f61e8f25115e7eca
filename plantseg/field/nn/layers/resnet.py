"""torchvision's ResNets (He et al. 2016), as feature pyramids."""

from torch import Tensor, nn
from torchvision.models import resnet

from plantseg.nn.layers import FrozenBatchNorm


class ResNet18(nn.Module):
    """Without its last stage: (B, 3, H, W) -> maps at strides 2, 4, 8 and 16."""

    widths, traceable = (64, 64, 128, 256), True

    def __init__(self) -> None:
        super().__init__()
        whole = resnet.resnet18(num_classes=1)
        self.conv1, self.bn1, self.maxpool = whole.conv1, whole.bn1, whole.maxpool
        self.layer1, self.layer2, self.layer3 = whole.layer1, whole.layer2, whole.layer3

    def forward(self, images: Tensor) -> list[Tensor]:
        stem = self.bn1(self.conv1(images)).relu_()
        fine = self.layer1(self.maxpool(stem))
        middle = self.layer2(fine)
        return [stem, fine, middle, self.layer3(middle)]


class ResNet50(nn.Module):
    """(B, 3, H, W) -> maps at strides 4, 8, 16 and 32.

    `frozen` fixes batch norm, and all but the last stage, as suits pretrained weights.
    """

    widths, traceable = (256, 512, 1024, 2048), True

    def __init__(self, frozen: bool) -> None:
        super().__init__()
        whole = resnet.resnet50(num_classes=1, norm_layer=FrozenBatchNorm if frozen else None)
        self.conv1, self.bn1, self.maxpool = whole.conv1, whole.bn1, whole.maxpool
        self.stages = nn.ModuleList([whole.layer1, whole.layer2, whole.layer3, whole.layer4])
        for part in (self.conv1, *self.stages[:-1]):
            part.requires_grad_(not frozen)

    def forward(self, images: Tensor) -> list[Tensor]:
        # Pooling first leaves a quarter as much for the ReLU, with the same result.
        x = self.maxpool(self.bn1(self.conv1(images))).relu_()
        return [x := stage(x) for stage in self.stages]


def halving_stage(in_channels: int, out_channels: int) -> nn.Sequential:
    """Two more blocks of a ResNet-18, the first with a stride of 2."""
    shortcut = nn.Sequential(
        resnet.conv1x1(in_channels, out_channels, 2), nn.BatchNorm2d(out_channels)
    )
    stage = nn.Sequential(
        resnet.BasicBlock(in_channels, out_channels, 2, shortcut),
        resnet.BasicBlock(out_channels, out_channels),
    )
    for conv in (layer for layer in stage.modules() if isinstance(layer, nn.Conv2d)):
        nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    stage.traceable = True  # type: ignore[assignment]
    return stage
