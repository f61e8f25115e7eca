"""What `--init` means for a run's settings and its first weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plantseg.errors import PlantsegError, UsageError
from plantseg.inference.models import FoundModel, find_model
from plantseg.nn.model import Model
from plantseg.settings import PUBLISHED_WEIGHTS, merge
from plantseg.tasks import get_task, model_class


class ModelInit:
    def __init__(self, task: str | None, chosen: Mapping[str, Any]) -> None:
        init = str(chosen.get("init", "none"))
        self.file: Path | None = None
        self.parent: FoundModel | None = None
        if init not in ("none", *PUBLISHED_WEIGHTS):
            self.parent = find_model(init, task)
            self.file, task = self.parent.file, self.parent.task.name
            chosen = _inherit(self.parent, chosen)
        self.task = get_task(task)
        self.settings = self.task.settings.resolve(chosen)
        self.settings.check_init()
        choices = ["val_loss", "last", *self.task.evaluator.metrics]
        if self.settings.best not in choices:
            raise UsageError(f"setting best={self.settings.best!r}: choose {', '.join(choices)}")

    def build(self, load_weights: bool) -> Model:
        model = model_class(self.task)(self.settings)
        init = self.settings.init
        if load_weights and self.parent:
            # The architectures agree, so only a head that a setting swaps can be left out.
            model.load_state_dict(self.parent.load().state_dict(), strict=False)
        elif load_weights and init in PUBLISHED_WEIGHTS:
            try:
                model.load_pretrained(init)
            except PlantsegError:
                raise
            except Exception as error:  # each library and transport raises its own
                cause = " ".join(str(error).split())[:300]
                raise PlantsegError(
                    f"cannot fetch the {init} weights for {self.settings.network_name}: {cause}\n"
                    "Go online, or choose --init coco, imagenet, none, or a model file."
                ) from error
        return model


def _inherit(parent: FoundModel, chosen: Mapping[str, Any]) -> dict[str, Any]:
    settings = parent.spec.settings
    chosen = settings.expand(chosen)
    inherited = settings.model_dump(
        mode="json", include={*settings.ARCHITECTURE, *settings.INHERITED}
    )
    for key in settings.ARCHITECTURE:
        if chosen.get(key, inherited[key]) != inherited[key]:
            raise UsageError(
                f"--init {chosen['init']} brings {key}={inherited[key]}, not {chosen[key]}"
            )
    return merge(inherited, chosen)
