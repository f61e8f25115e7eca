"""Load published weights. Every tensor must fit the network, or be on a list to skip."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from plantseg.errors import UsageError
from plantseg.field.nn.anchored.network import build_backbone
from plantseg.field.nn.build import Network
from plantseg.field.nn.mask2former.swin import STRIDES, SWINS
from plantseg.field.nn.weights import layouts
from plantseg.field.nn.weights.files import read_tensors
from plantseg.field.settings import PanopticSettings
from plantseg.nn.backbones import timm_pyramid
from plantseg.nn.downloads import fetching, fetching_from_hub, fetching_from_timm

R50_COCO_URL = (
    "https://dl.fbaipublicfiles.com/maskformer/mask2former/coco/panoptic/"
    "maskformer2_R50_bs16_50ep/model_final_94dc52.pkl"
)
SWINL_COCO_REPOSITORY = "facebook/mask2former-swin-large-coco-panoptic"
R50_IMAGENET = "resnet50.a1_in1k"

# Mask2Former has nine decoder layers to this network's three, and COCO's classes are not plants'.
NOT_CARRIED_OVER = re.compile(r"^decoder\.(classify\.|layers\.([3-9]|\d\d)\.)")


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    tensors: dict[str, Tensor]  # under the network's own names
    hierarchical: bool  # the authors' own, rather than a Mask2Former with one decoder

    @property
    def queries(self) -> int:
        return len(self.tensors["queries.weight"])

    @property
    def backbone(self) -> str:
        """Any other backbone shows up as a mismatch when the tensors are loaded."""
        if (patches := self.tensors.get("backbone.merges.0.0.weight")) is None:
            return "r50"
        return next((name for name, swin in SWINS.items() if swin.width == len(patches)), "swinl")


def read_checkpoint(path: Path) -> Checkpoint | None:
    """None unless the file is a Mask2Former in detectron2's or transformers' layout."""
    tensors = read_tensors(path) or {}
    from_transformers = any("pixel_level_module." in name for name in tensors)
    tensors = layouts.rename(
        tensors, layouts.TRANSFORMERS if from_transformers else layouts.DETECTRON2
    )
    if "queries.weight" not in tensors:
        return None
    single = [name for name in tensors if name.startswith(layouts.DECODER)]
    for name in single:
        tensor = tensors.pop(name)
        if not NOT_CARRIED_OVER.match(name):
            tensors[f"plant_{name}"] = tensors[f"leaf_{name}"] = tensor
    return Checkpoint(path, tensors, hierarchical=not single)


def load_checkpoint(network: Network, checkpoint: Checkpoint) -> None:
    fresh = None if checkpoint.hierarchical else r"_decoder\.classify\."
    _load_exactly(network, checkpoint.tensors, str(checkpoint.path), fresh)


def load_published(network: Network, settings: PanopticSettings, name: str) -> None:
    """Fetch `coco` or `imagenet` weights, or take them from the cache."""
    backbone = settings.backbone
    if name == "coco":
        path = _fetch_coco(backbone)
        if (checkpoint := read_checkpoint(path)) is None:
            raise UsageError(f"{path} is not Mask2Former's weights; delete it to fetch it again")
        load_checkpoint(network, checkpoint)
    elif backbone == "r50" or backbone in SWINS:
        import timm

        source = SWINS[backbone].imagenet if backbone in SWINS else R50_IMAGENET
        with fetching_from_timm(source):
            tensors = timm.create_model(source, pretrained=True, num_classes=0).state_dict()
        # A classifier has a norm only after its last stage.
        fresh = r"^(?!backbone\.)|^backbone\.norms\.[012]\."
        _load_exactly(network, layouts.rename(tensors, layouts.TIMM), source, fresh)
    else:
        if settings.is_compact:
            fetched, _ = build_backbone(backbone, pretrained=True)
        else:
            fetched, _ = timm_pyramid(backbone, STRIDES, pretrained=True)
        network.backbone.load_state_dict(fetched.state_dict())


def _fetch_coco(backbone: str) -> Path:
    if backbone == "swinl":
        from huggingface_hub import hf_hub_download

        with fetching_from_hub(SWINL_COCO_REPOSITORY):
            return Path(hf_hub_download(SWINL_COCO_REPOSITORY, "model.safetensors"))
    path = Path(torch.hub.get_dir(), "checkpoints", R50_COCO_URL.rpartition("/")[2])
    if not path.exists():
        with fetching(R50_COCO_URL, f"fetch that file elsewhere and put it in {path.parent}"):
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(R50_COCO_URL, str(path), progress=False)
    return path


def _load_exactly(
    network: nn.Module, tensors: Mapping[str, Tensor], source: str, fresh: str | None
) -> None:
    """`fresh` matches the names that may keep their random values."""
    own = {name: t for name, t in network.state_dict().items() if not layouts.IGNORED.search(name)}
    problems = [
        f"{name} is missing"
        for name in own
        if name not in tensors and not (fresh and re.search(fresh, name))
    ]
    for name, tensor in tensors.items():
        if name not in own:
            problems.append(f"{name} has no place")
        elif tensor.shape != own[name].shape:
            problems.append(f"{name} is {list(tensor.shape)}, not {list(own[name].shape)}")
    if problems:
        more = f", and {len(problems) - 2} more" if len(problems) > 2 else ""
        raise UsageError(f"{source} does not fit the network: {'; '.join(problems[:2])}{more}")
    network.load_state_dict(tensors, strict=False)
