"""Build the network that the settings `arch` and `backbone` name."""

from plantseg.field.nn.anchored.network import AnchoredNet
from plantseg.field.nn.layers.resnet import ResNet50
from plantseg.field.nn.mask2former.network import HierarchicalMask2Former
from plantseg.field.nn.mask2former.swin import STRIDES, SWINS, Swin
from plantseg.field.settings import PanopticSettings
from plantseg.nn.backbones import IMAGENET_MEAN, IMAGENET_STD, timm_pyramid

Network = HierarchicalMask2Former | AnchoredNet

# The authors measured these on PhenoBench, and use them for ResNet-50 alone.
FIELD_MEAN, FIELD_STD = (124.578, 97.773, 65.357), (58.341, 48.268, 37.847)


def build_network(settings: PanopticSettings) -> Network:
    if settings.is_compact:
        return AnchoredNet(
            settings.backbone,
            settings.queries,
            settings.fine_edges,
            wide_context=settings.arch == "field",
            embedding=settings.embedding,
        )
    name, checkpointing = settings.backbone, settings.checkpoint_activations
    if name == "r50" or name in SWINS:
        own = (
            Swin(SWINS[name], checkpointing)
            if name in SWINS
            else ResNet50(settings.freeze_backbone)
        )
        return HierarchicalMask2Former(own, own.widths, settings.queries, checkpointing)
    return HierarchicalMask2Former(*timm_pyramid(name, STRIDES), settings.queries, checkpointing)


def normalisation(backbone: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The RGB mean and deviation, out of 255."""
    return (FIELD_MEAN, FIELD_STD) if backbone == "r50" else (IMAGENET_MEAN, IMAGENET_STD)
