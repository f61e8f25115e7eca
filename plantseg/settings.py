"""The settings that every training run has, and how defaults, files and flags combine."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from plantseg.errors import UsageError

PUBLISHED_WEIGHTS = ("coco", "imagenet")
# No slash or colon: timm reads those as a place to load from, and model files carry this name.
NETWORK_NAME = r"^[\w.+-]+$"

# What other tools call a setting, for the hint about an unknown key.
SYNONYMS = {
    "learning_rate": ("lr", "lr0", "base_lr"),
    "final_learning_rate": ("lrf", "min_lr", "eta_min"),
    "weight_decay": ("wd", "decay"),
    "batch_size": ("bs", "batch", "ims_per_batch"),
    "micro_batch": ("accumulate", "accumulate_grad_batches", "gradient_accumulation_steps"),
    "epochs": ("max_epochs", "num_epochs", "max_iter"),
    "schedule": ("scheduler", "lr_scheduler", "cos_lr"),
    "optimizer": ("opt", "optim"),
    "clip_norm": ("grad_clip", "max_grad_norm", "gradient_clip_val"),
    "patience": ("early_stopping",),
    "val_interval": ("eval_period", "check_val_every_n_epoch"),
    "best": ("monitor",),
    "init": ("weights", "pretrained", "checkpoint"),
    "arch": ("model",),
    "backbone": ("encoder", "encoder_name"),
    "size": ("imgsz", "img_size", "image_size", "input_size"),
    "augment.patch": ("imgsz", "img_size", "image_size", "crop_size"),
    "threshold": ("conf",),
    "min_score": ("conf", "threshold", "score_threshold"),
    "loss.focal_gamma": ("gamma", "fl_gamma"),
    "loss.focal_alpha": ("alpha",),
    "loss.class_weights": ("pos_weight",),
}

Schedule = Literal["cosine", "steps", "wsd"]
Assignments = Mapping[str, Any] | Sequence[str] | str | None


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Or a `UsageError` about the first thing that is wrong."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            nearest = _nearest(key, list(_keys(cls)))
            raise UsageError(f"unknown setting {key!r}; the nearest is {nearest!r}")
        if problem["type"] == "missing":
            raise UsageError(f"the setting {key!r} is missing")
        where = f"setting {key}={problem['input']!r}" if key else "settings"
        raise UsageError(f"{where}: {problem['msg'].removeprefix('Value error, ')}")


class MaskLoss(Section):
    """The terms that both tasks take between a mask and its target."""

    pixel: Literal["focal", "cross_entropy"] = "cross_entropy"
    pixel_weight: NonNegativeFloat = 1.0
    dice_weight: NonNegativeFloat = 1.0
    focal_alpha: float = Field(0.25, gt=0, lt=1)  # the weight of the mask; the rest has 1 − it
    focal_gamma: NonNegativeFloat = 2.0

    def unused(self) -> dict[str, str]:
        unused = {}
        if self.pixel != "focal":
            unused["loss.focal_alpha"] = unused["loss.focal_gamma"] = "without loss.pixel=focal"
        if not self.pixel_weight:
            keys = ("loss.pixel", "loss.focal_alpha", "loss.focal_gamma")
            unused |= dict.fromkeys(keys, "with loss.pixel_weight=0")
        return unused


class Augmentation(Section):
    """What either task can vary. Each adds the settings of its `Geometry`."""

    zoom: tuple[PositiveFloat, PositiveFloat]  # of a patch
    camera: bool = False  # vary colour, exposure, focus, noise and compression
    harsh_light: float = Field(0, ge=0, le=1)  # the chance of shadows, dusk or coloured lamps
    copy_paste: float = Field(0, ge=0, le=1)  # the chance that another image's plants are added


class Geometry(NamedTuple):
    """How a task's settings cut and turn the images that it trains on."""

    patch: int | None  # the side of a square; None takes whole images
    on_plant: float  # the chance that a patch is centred on a plant
    margin: float  # the share of a patch's half side that must lie within the image
    rotation: float = 180  # degrees either way
    chance: float = 1  # of a rotation and of a crop; a flip has it too, but 1 means every other
    crop_area: tuple[float, float] | None = None  # of a whole image; None turns it by quarters
    greyscale: float = 0  # the chance that `camera` removes all colour


class Settings(Section):
    """Each task extends these, and gives them its paper's defaults."""

    # Keys that shape the weights: a model given as `init` decides them.
    ARCHITECTURE: ClassVar[tuple[str, ...]]
    # Any other keys that change what its network computes.
    FORWARD: ClassVar[tuple[str, ...]] = ()
    # Keys that it passes on as defaults.
    INHERITED: ClassVar[tuple[str, ...]]
    # Keys that `--set` may change when a trained model is run.
    PREDICTION: ClassVar[tuple[str, ...]] = ()

    init: str = "none"
    seed: NonNegativeInt = 0
    epochs: PositiveInt
    epoch_size: PositiveInt | None = None  # images drawn per epoch; None is the training split
    batch_size: PositiveInt
    micro_batch: PositiveInt | None = None  # images per forward pass; gradients add up to a batch
    optimizer: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    momentum: float = Field(0.9, ge=0, lt=1)  # SGD's or Muon's, or Adam's β₁
    learning_rate: PositiveFloat
    backbone_rate: NonNegativeFloat = 1.0  # times learning_rate
    final_learning_rate: NonNegativeFloat = 0.0  # where `cosine` and `wsd` end
    schedule: Schedule
    cooldown: float = Field(0.4, gt=0, le=1)  # the share of `wsd` in which the rate falls
    warmup: float = Field(0.0, ge=0, lt=1)  # share of the schedule
    weight_decay: NonNegativeFloat
    clip_norm: PositiveFloat | None = None
    freeze: tuple[str, ...] = ()  # the parts of the network that keep their weights, by name
    freeze_norm: bool = False  # keep the batch norm statistics of the starting weights
    ema: float | None = Field(None, gt=0, lt=1)  # the decay of a moving average of the weights
    val_interval: PositiveInt = 1  # epochs; the last is always validated
    best: str  # what picks the saved epoch: `val_loss`, `last`, or a metric
    patience: PositiveInt | None = None  # epochs without improvement before stopping
    augment: Augmentation
    half_weights: bool = False  # save the model in 16 bits

    @classmethod
    def expand(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Replace any shorthand with the settings that it stands for."""
        return dict(chosen)

    @classmethod
    def preset(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that follow from the user's choice of network."""
        raise NotImplementedError

    @property
    def network_name(self) -> str:
        raise NotImplementedError

    @property
    def folder_name(self) -> str:
        """What follows the task in the name of a run's default folder."""
        return self.network_name

    @property
    def geometry(self) -> Geometry:
        raise NotImplementedError

    @property
    def has_graph(self) -> bool:
        """Whether the network's outputs can be computed by an ONNX graph, at any size."""
        return False

    @property
    def training_scale(self) -> float | None:
        """The millimetres to a pixel of those training images that state none."""
        return None

    @property
    def memory_advice(self) -> str:
        """What to change when even one image is too much to train on."""
        raise NotImplementedError

    @classmethod
    def resolve(cls, chosen: Mapping[str, Any]) -> Self:
        chosen = cls.expand(chosen)
        return cls.checked(merge(cls.preset(chosen), chosen))

    @classmethod
    def migrate(cls, saved: Mapping[str, Any]) -> dict[str, Any]:
        """Add the keys that an earlier release lacked, where today's default would differ."""
        return dict(saved)

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        """The settings in a model file or a run folder. A key that is newer takes its default."""
        return cls.resolve(cls.migrate(saved))

    def fine_tuning(self, images: int) -> dict[str, Any]:
        """The defaults that differ when a trained model goes on with this many images."""
        return {}

    def check_init(self) -> None:
        """Refuse starting weights that do not exist. A trained model needs none."""

    def unused(self) -> dict[str, str]:
        """The keys that the other settings leave without effect, each with the reason."""
        unused = {}
        if self.best == "last":
            unused["patience"] = "with best=last"
        if self.schedule == "steps":
            unused["final_learning_rate"] = "with schedule=steps"
        if self.schedule != "wsd":
            unused["cooldown"] = "without schedule=wsd"
        if not self.geometry.patch:
            unused["augment.zoom"] = unused["augment.copy_paste"] = "without a patch"
        return unused


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, key by key. `a.b` is short for `b` inside `a`."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for dotted, value in layer.items():
            key, dot, rest = str(dotted).partition(".")
            value = {rest: value} if dot else value
            if isinstance(value, Mapping):
                value = merge(merged[key] if isinstance(merged.get(key), dict) else {}, value)
            merged[key] = value
    return merged


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings under dotted keys, which `merge` nests again."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        inner = flatten(value) if isinstance(value, Mapping) else {"": value}
        flat |= {f"{key}.{name}".rstrip("."): item for name, item in inner.items()}
    return flat


def _nearest(key: str, keys: Sequence[str]) -> str:
    word = key.rpartition(".")[2].lower()
    meant = [k for k in keys if k.rpartition(".")[2] == word]
    meant += [k for k, others in SYNONYMS.items() if word in others and k in keys]
    return (meant or difflib.get_close_matches(key, keys, n=1, cutoff=0))[0]


def _keys(section: type[BaseModel]) -> Iterator[str]:
    for name, info in section.model_fields.items():
        if isinstance(info.default, Section):
            yield from (f"{name}.{key}" for key in _keys(type(info.default)))
        else:
            yield name
            for entry in get_args(info.annotation):  # a list of sections
                if isinstance(entry, type) and issubclass(entry, Section):
                    yield from (f"{name}.0.{key}" for key in _keys(entry))
