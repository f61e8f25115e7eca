"""From `--arch` and `--backbone` to a network. Each library is slow to import, so only on need."""

from collections.abc import Callable
from functools import partial

from torch import nn

from plantseg.errors import UsageError
from plantseg.herbarium.nn.baselines import DeepDecoderUNet, SegNetUNet
from plantseg.herbarium.nn.leaves.network import LeafNetwork
from plantseg.herbarium.nn.light import LightUNet
from plantseg.herbarium.nn.multikernel import Bottleneck, MultiKernelNet, unet_block
from plantseg.herbarium.settings import LEAVES, HerbariumSettings
from plantseg.nn.backbones import timm_pyramid
from plantseg.nn.downloads import fetching_from_hub, fetching_from_timm

STRIDES = (2, 4, 8, 16, 32)
BY_WIDTH: dict[str, Callable[[int], nn.Module]] = {
    "multikernel": MultiKernelNet,
    "bottleneck": partial(MultiKernelNet, block=Bottleneck),
    "unet-block": partial(MultiKernelNet, block=unet_block),
    "shoaib": DeepDecoderUNet,
    "kaur": SegNetUNet,
}
ON_A_PYRAMID = ("light", LEAVES)


def build_network(settings: HerbariumSettings, pretrained: bool = False) -> nn.Module:
    """Maps (B, 3, H, W) to logits (B, 1, H, W). `pretrained` fetches the backbone's weights."""
    if settings.backbone is None:
        return BY_WIDTH[settings.arch](settings.width)
    if settings.arch in ON_A_PYRAMID:
        pyramid = timm_pyramid(settings.backbone, STRIDES, pretrained)
        is_light = settings.arch != LEAVES
        return LightUNet(*pyramid) if is_light else LeafNetwork(*pyramid, settings.organs)
    arch = "deeplabv3plus" if settings.arch == "hussein" else settings.arch
    return _from_smp(arch, settings.backbone, pretrained)


def _from_smp(arch: str, backbone: str, pretrained: bool) -> nn.Module:
    import segmentation_models_pytorch as smp
    import timm

    if arch.lower() not in smp.MODEL_ARCHITECTURES_MAPPING:
        choices = ", ".join([*BY_WIDTH, "hussein", *ON_A_PYRAMID, *smp.MODEL_ARCHITECTURES_MAPPING])
        raise UsageError(f"unknown --arch {arch!r}; choose from {choices}")
    # Where both libraries know a name, timm has the better weights.
    encoder = f"tu-{backbone}" if timm.is_model(backbone) else backbone
    if encoder not in smp.encoders.encoders and not timm.is_model(encoder.removeprefix("tu-")):
        raise UsageError(
            f"unknown --backbone {backbone!r}; give a timm model or a "
            "segmentation-models-pytorch encoder, such as resnet34"
        )
    # DPT's vision transformers take one input size unless they are told otherwise.
    options = {"dynamic_img_size": True} if arch.lower() == "dpt" else {}
    if pretrained:  # it was built once without weights, so only the download can fail
        published = smp.encoders.encoders.get(encoder, {}).get("pretrained_settings", {})
        repository = published.get("imagenet", {}).get("repo_id")
        name = encoder.removeprefix("tu-")
        with fetching_from_hub(repository) if repository else fetching_from_timm(name):
            return smp.create_model(arch, encoder, "imagenet", **options)
    try:
        return smp.create_model(arch, encoder, None, **options)
    except (ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise UsageError(f"--arch {arch} cannot use --backbone {backbone}: {error}") from error
