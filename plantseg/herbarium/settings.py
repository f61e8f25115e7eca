"""Settings for sheet networks. The defaults are the paper's."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from plantseg.errors import UsageError
from plantseg.settings import (
    NETWORK_NAME,
    Augmentation,
    Geometry,
    MaskLoss,
    Schedule,
    Settings,
)

STRIDE = 32  # every network here takes sides in multiples of this
Side = Annotated[int, Field(ge=2 * STRIDE, le=8192, multiple_of=STRIDE)]
Share = Annotated[float, Field(gt=0, le=1)]

# The paper's network, its two ablations, and the two of its baselines that have no backbone.
WITHOUT_BACKBONE = ("multikernel", "bottleneck", "unet-block", "shoaib", "kaur")
LIGHT_PRESET = {
    "backbone": "mobilenetv3_large_100.ra_in1k",
    "size": (1024, 1024),
    "pad_to_size": False,
    "patch": 288,
    "batch_size": 8,
    "warmup": 0.03,
    "clip_norm": 1.0,
    "best": "miou",
    "augment": {"rotation": 180, "camera": True},
}
LEAVES = "leaves"  # the architecture that also finds each blade
LEAF_PRESET = LIGHT_PRESET | {
    "size": (896, 896),
    "patch": 416,
    "brighten": True,
    "batch_size": 4,
    "learning_rate": 2e-4,
    "best": "pq_leaf",
}
FEW_SHEETS: dict[str, Any] = {"epoch_size": 100, "batch_size": 4, "learning_rate": 5e-4}


class SheetAugmentation(Augmentation):
    chance: float = Field(0.5, ge=0, le=1)  # of each of crop, flip and rotation
    crop_area: tuple[Share, Share] = (0.7, 1.0)  # of a whole sheet
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.35)  # of a patch
    rotation: float = Field(30, ge=0, le=180)  # degrees either way


class Loss(MaskLoss):
    dice: Literal["batch", "image"] = "batch"  # pooled over a batch, or the mean of its images'
    class_weights: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)  # of background and plant

    @model_validator(mode="after")
    def _has_a_term(self) -> Self:
        if not (self.pixel_weight or self.dice_weight):
            raise ValueError("pixel_weight and dice_weight cannot both be 0")
        return self

    def unused(self) -> dict[str, str]:
        unused = super().unused()
        if not self.pixel_weight:
            unused["loss.class_weights"] = "with loss.pixel_weight=0"
        if not self.dice_weight:
            unused["loss.dice"] = "with loss.dice_weight=0"
        return unused


class HerbariumSettings(Settings):
    ARCHITECTURE = ("arch", "backbone", "width")
    FORWARD = ("organs",)
    INHERITED = ("size", "pad_to_size", "patch", "brighten", "edges", "organs")
    PREDICTION = ("threshold", "edges")

    arch: str = Field("multikernel", pattern=NETWORK_NAME)
    backbone: str | None = Field(None, pattern=NETWORK_NAME)
    width: int = Field(64, ge=8, le=256, multiple_of=8)  # of a network with no backbone
    organs: bool = False  # whether the leaf network also finds flowers and fruit
    size: tuple[Side, Side] = (384, 256)  # the box, height by width, that a sheet is scaled to fit
    pad_to_size: bool = True  # fill the box with black, rather than the next multiple of STRIDE
    brighten: bool = False  # bring a dim sheet to the usual exposure before the network sees it
    patch: Side | None = None  # train on squares of this side, rather than whole sheets
    augment: SheetAugmentation = SheetAugmentation()
    loss: Loss = Loss()
    threshold: float = Field(0.5, gt=0, lt=1)  # the probability above which a pixel is plant
    # The outline is the network's, or is refined on the image as decoded, or on all its pixels.
    edges: Literal["network", "quick", "full"] = "network"

    epochs: PositiveInt = 50
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-3
    final_learning_rate: NonNegativeFloat = 1e-6
    schedule: Schedule = "cosine"
    weight_decay: NonNegativeFloat = 1e-4
    best: str = "val_loss"
    patience: PositiveInt | None = 25

    @classmethod
    def preset(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        arch = chosen.get("arch") or ("unet" if chosen.get("backbone") else "multikernel")
        if arch in WITHOUT_BACKBONE:
            return {}
        if arch == "hussein":  # the paper trains every network from random weights
            return {"backbone": "resnet101"}
        preset = {"light": LIGHT_PRESET, LEAVES: LEAF_PRESET}.get(arch, {"backbone": "resnet34"})
        return {"arch": arch, "init": "imagenet", **preset}

    @property
    def network_name(self) -> str:
        return f"{self.arch}-{self.backbone}" if self.backbone else self.arch

    @property
    def has_graph(self) -> bool:
        return self.arch in ("light", LEAVES)

    @property
    def geometry(self) -> Geometry:
        own = self.augment
        return Geometry(
            self.patch,
            on_plant=0.6,  # most of a sheet is bare paper, which teaches little
            margin=0.8,
            rotation=own.rotation,
            chance=own.chance,
            crop_area=own.crop_area,
            greyscale=0.08,
        )

    @property
    def memory_advice(self) -> str:
        return "lower the setting patch" if self.patch else "lower the setting size, or set patch"

    @model_validator(mode="after")
    def _network_has_its_parts(self) -> Self:
        if self.arch in WITHOUT_BACKBONE and self.backbone:
            raise ValueError(f"the {self.arch} network has no backbone; choose another --arch")
        if self.arch not in WITHOUT_BACKBONE and (self.width != 64 or not self.backbone):
            raise ValueError(f"--arch {self.arch} takes its width from a --backbone")
        return self

    def fine_tuning(self, images: int) -> dict[str, Any]:
        # A few sheets hold many patches, so one draw of each would make an epoch of one step.
        if not self.patch or images >= FEW_SHEETS["epoch_size"]:
            return {}
        return {"epoch_size": FEW_SHEETS["epoch_size"]} if self.arch == LEAVES else FEW_SHEETS

    def check_init(self) -> None:
        if self.init == "coco":
            raise UsageError(
                "sheet networks have no COCO weights; --init imagenet, none or a model"
            )
        if self.init == "imagenet" and not self.backbone:
            raise UsageError(f"the {self.arch} network has no backbone; choose another --arch")

    def unused(self) -> dict[str, str]:
        unused = super().unused() | self.loss.unused()
        if self.backbone:
            unused["width"] = "on a network with a backbone"
        else:
            unused["backbone_rate"] = "on a network with no backbone"
        if self.arch == LEAVES:
            unused |= {f"loss.{key}": "with --arch leaves" for key in Loss.model_fields}
        else:
            unused["organs"] = "without --arch leaves"
        if self.patch:
            unused["augment.crop_area"] = "with a patch"
        if not self.augment.chance:
            unused["augment.crop_area"] = unused["augment.rotation"] = "with augment.chance=0"
        return unused
