"""Settings for plant and leaf networks. The defaults are the paper's."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from plantseg.errors import UsageError
from plantseg.settings import (
    NETWORK_NAME,
    PUBLISHED_WEIGHTS,
    Augmentation,
    Geometry,
    MaskLoss,
    Schedule,
    Settings,
)

COMPACT_NETWORKS = ("compact", "field")
SHORTHANDS = {arch: {"arch": arch, "backbone": "resnet18"} for arch in COMPACT_NETWORKS}
WITH_COCO_WEIGHTS = ("r50", "swinl")
NOT_IN_FIELD_LOSS = (
    *("pixel", "focal_alpha", "focal_gamma", "points"),
    *("boundary", "boundary_weight", "boundary_growth"),
)
PRESETS: dict[str, dict[str, Any]] = {
    "r50": {"init": "coco"},
    "swinl": {"init": "coco", "queries": 200, "micro_batch": 1, "checkpoint_activations": True},
    # The paper's recipe is tuned for COCO weights and 70,000 steps; this one for a few thousand.
    "compact": {
        "backbone": "resnet18",
        "init": "imagenet",
        "queries": 300,
        "downscale": 2,
        "epochs": 30,
        "epoch_size": 1000,
        "learning_rate": 1.5e-3,
        "backbone_rate": 0.4,
        "schedule": "cosine",
        "warmup": 0.03,
        "clip_norm": 1.0,
        "min_score": 0.5,
        "min_won": 0.5,
        "augment": {"patch": 384, "camera": True},
        "loss": {
            "pixel": "cross_entropy",
            "boundary": False,
            "points": None,
            "class_weight": 2,
            "no_object_weight": 0.3,
            "pixel_weight": 20,
            "dice_weight": 5,
        },
    },
}
# These defaults suit fine-tuning the bundled model.
PRESETS["field"] = PRESETS["compact"] | {
    "queries": 400,
    "fine_edges": True,
    "scale_range": (0.5, 2.0),
    "epochs": 10,
    "epoch_size": 400,
    "learning_rate": 2e-4,
    "clip_norm": 10.0,
    "min_score": 0.45,
    "min_won": 0.3,
    "augment": {"patch": 448, "camera": True},
    "loss": {
        "pixel": "cross_entropy",
        "boundary": False,
        "points": None,
        "class_weight": 1.5,
        "no_object_weight": 0.5,
        "pixel_weight": 1,
        "dice_weight": 4,
        "plant_weight": 0.8,
        "leaf_weight": 1.1,
        "centre_weight": 1.5,
    },
}


class FieldAugmentation(Augmentation):
    """Whole images are flipped and turned by quarters; patches are zoomed and turned freely."""

    patch: int | None = Field(None, ge=64)
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.7, 1.3)
    margin: float = Field(0, ge=0, le=1)  # of a patch's half side must lie within the image


class Loss(MaskLoss):
    pixel: Literal["focal", "cross_entropy"] = "focal"
    boundary: bool = True
    deep_supervision: bool = True
    points: PositiveInt | None = 12544  # sampled for each mask; None takes every cell
    class_weight: NonNegativeFloat = 1.0
    no_object_weight: PositiveFloat = 1.0
    pixel_weight: NonNegativeFloat = 2.5
    dice_weight: NonNegativeFloat = 2.5
    boundary_weight: NonNegativeFloat = 0.01
    boundary_growth: NonNegativeFloat = 0.0006  # added to its weight with each epoch
    plant_weight: PositiveFloat = 1.0  # of all the plant queries' terms
    leaf_weight: PositiveFloat = 1.0
    semantic_weight: NonNegativeFloat = 5.0
    centre_weight: NonNegativeFloat = 2.0  # of the heatmap that places a compact network's queries
    offset_weight: NonNegativeFloat = 2.0  # of each pixel's vote for its instance's centre
    contrastive_weight: NonNegativeFloat = 1.0  # draws the embeddings of an image's crops together
    # Of soil, crop and weed, in the cross-entropy of pixels and of plants.
    class_weights: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1.0, 1.0, 1.0)

    def unused(self) -> dict[str, str]:
        unused = super().unused()
        if not self.boundary:
            for key in ("loss.boundary_weight", "loss.boundary_growth"):
                unused[key] = "with loss.boundary=false"
        if not self.class_weight:
            unused["loss.no_object_weight"] = "with loss.class_weight=0"
        return unused


class PanopticSettings(Settings):
    ARCHITECTURE = ("arch", "backbone", "queries")
    FORWARD = ("downscale", "fine_edges", "embedding")
    INHERITED = (
        "downscale",
        "fine_edges",
        "embedding",
        "freeze_backbone",
        "mm_per_pixel",
        "scale_range",
        "min_mask_score",
    )
    PREDICTION = ("min_score", "min_leaf_score", "min_mask_score", "min_won", "split_crowded")

    arch: Literal["mask2former", "compact", "field"] = "mask2former"
    backbone: str = Field("r50", pattern=NETWORK_NAME)
    freeze_backbone: bool = False  # r50's batch norm, and all but its last stage
    queries: int = Field(100, ge=16, le=2000)
    downscale: int = Field(1, ge=1, le=8)  # the network sees images this many times smaller
    fine_edges: bool = False  # `compact` traces plants' outlines in the unreduced image
    embedding: int = Field(0, ge=0, le=256)  # the length of the vector that describes each plant
    mm_per_pixel: PositiveFloat | None = None  # of the training images, on the ground
    scale_range: tuple[PositiveFloat, PositiveFloat] | None = None  # mm a pixel, taken as it is
    checkpoint_activations: bool = False  # recompute them in the backward pass, to save memory
    augment: FieldAugmentation = FieldAugmentation()
    loss: Loss = Loss()

    min_score: float = Field(0.8, ge=0, lt=1)  # for a query to become an instance
    min_leaf_score: float = Field(0.3, ge=0, lt=1)  # the field network's, for leaves
    min_mask_score: float = Field(0.02, gt=0, le=0.5)  # for a pixel to join one of its instances
    min_won: float = Field(0.8, ge=0, le=1)  # the share of its own mask that it must win
    tile: int = Field(1280, ge=256)  # the network takes a longer side in overlapping parts
    split_crowded: bool = True  # and likewise an image with nearly as many instances as queries

    epochs: PositiveInt = 200
    batch_size: PositiveInt = 4
    learning_rate: PositiveFloat = 1e-4
    backbone_rate: NonNegativeFloat = 0.1  # times learning_rate
    schedule: Schedule = "steps"
    weight_decay: NonNegativeFloat = 0.05
    clip_norm: PositiveFloat | None = 0.01
    best: str = "last"

    @classmethod
    def expand(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        meant = SHORTHANDS.get(str(chosen.get("backbone")), {})
        if meant and chosen.get("arch", meant["arch"]) != meant["arch"]:
            short = f"--backbone {chosen['backbone']} is short for --arch {meant['arch']}"
            raise UsageError(f"{short}, so it cannot go with --arch {chosen['arch']}")
        # The model files and configs of 0.3.0 hold the weights of a regression that is gone.
        return {k: v for k, v in chosen.items() if k.partition(".")[0] != "context"} | meant

    @classmethod
    def preset(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        if chosen.get("arch") == "field":
            # A trained model's statistics suit many fields, and a few images would spoil them.
            is_trained = chosen.get("init", "none") not in ("none", *PUBLISHED_WEIGHTS)
            return PRESETS["field"] | {"freeze_norm": is_trained}
        if chosen.get("arch") in COMPACT_NETWORKS:
            return PRESETS[chosen["arch"]]
        backbone = str(chosen.get("backbone", "r50"))
        papers_recipe = backbone == "r50" and chosen.get("init", "coco") == "coco"
        return PRESETS.get(backbone, {"init": "imagenet"}) | {"freeze_backbone": papers_recipe}

    @classmethod
    def migrate(cls, saved: Mapping[str, Any]) -> dict[str, Any]:
        # Up to 0.2.0, any starting weights froze r50, and `expand` reads `arch` from `backbone`.
        frozen = saved.get("backbone") == "r50" and saved.get("init") != "none"
        return {"freeze_backbone": frozen, **saved}

    @property
    def is_compact(self) -> bool:
        return self.arch in COMPACT_NETWORKS

    @property
    def network_name(self) -> str:
        return self.arch if self.is_compact else self.backbone

    @property
    def folder_name(self) -> str:
        # `field` is a kind of `compact`, and scripts know the folder that this name gives a run.
        return "compact" if self.is_compact else self.backbone

    @property
    def geometry(self) -> Geometry:
        # No patch loses its colour, or anything dark would pass for a leaf.
        return Geometry(self.augment.patch, on_plant=0.8, margin=self.augment.margin)

    @property
    def has_graph(self) -> bool:
        return self.arch == "field"

    @property
    def training_scale(self) -> float | None:
        return self.mm_per_pixel

    @property
    def memory_advice(self) -> str:
        useless = self.checkpoint_activations or "checkpoint_activations" in self.unused()
        other = "" if useless else ", or set checkpoint_activations=true"
        return f"lower the setting augment.patch or tile{other}"

    @model_validator(mode="after")
    def _network_has_its_parts(self) -> Self:
        if self.is_compact and self.backbone in WITH_COCO_WEIGHTS:
            raise ValueError(f"the {self.arch} network takes a timm backbone, such as resnet18")
        if self.fine_edges and not self.is_compact:
            raise ValueError("only the compact network has fine_edges")
        if self.arch == "field" and not self.fine_edges:
            raise ValueError("the field network always has fine_edges")
        if self.embedding and self.arch != "field":
            raise ValueError("only the field network has an embedding")
        if self.scale_range and self.scale_range[0] > self.scale_range[1]:
            raise ValueError("scale_range is the finest scale, then the coarsest")
        if self.freeze_backbone and self.backbone != "r50":
            raise ValueError("freeze_backbone is only for --backbone r50")
        return self

    def check_init(self) -> None:
        if self.init == "coco" and self.backbone not in WITH_COCO_WEIGHTS:
            raise UsageError(
                "only r50 and swinl have COCO weights; --init imagenet, none or a model"
            )
        if self.init == "none" and self.freeze_backbone:
            raise UsageError("freeze_backbone would keep random weights; choose another --init")

    def unused(self) -> dict[str, str]:
        unused = super().unused() | self.loss.unused()
        if self.is_compact:
            unused["checkpoint_activations"] = f"on the {self.arch} network"
        else:
            unused["loss.centre_weight"] = unused["loss.offset_weight"] = "with arch=mask2former"
        if not self.embedding:
            unused["loss.contrastive_weight"] = "with embedding=0"
        if self.arch == "field":
            unused |= {f"loss.{key}": "on the field network" for key in NOT_IN_FIELD_LOSS}
        else:
            unused["min_leaf_score"] = unused["min_mask_score"] = "without arch=field"
        if not self.augment.patch:
            keys = ["augment.zoom", "augment.margin", "augment.copy_paste"]
            unused |= dict.fromkeys(keys, "without augment.patch")
        return unused
