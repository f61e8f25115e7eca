"""What `--init` means for a run's settings and its first weights."""

from collections.abc import Mapping
from typing import Any

from plantseg.errors import PlantsegError, UsageError
from plantseg.inference.models import FoundModel, find_model
from plantseg.nn.model import Model
from plantseg.settings import PUBLISHED_WEIGHTS, Settings, flatten, merge
from plantseg.tasks import get_task, model_class


class ModelInit:
    def __init__(
        self, task: str | None, chosen: Mapping[str, Any], recorded: Settings | None = None
    ) -> None:
        """`chosen` holds the settings that the user gave. The rest are `recorded`, if given."""
        init = str(chosen.get("init", "none"))
        parent = None if init in ("none", *PUBLISHED_WEIGHTS) else find_model(init, task)
        self.chosen, self.parent, self.file = dict(chosen), parent, parent.file if parent else None
        self.task = parent.task if parent else get_task(task)
        self._is_recorded = recorded is not None
        if recorded:
            chosen = merge(recorded.model_dump(mode="json"), chosen)
        elif parent:
            chosen = _inherit(parent, chosen)
        self.settings = self.task.settings.resolve(chosen)
        # A bundled model goes by its name, so that an upgrade never stops a run from resuming.
        self.parent_hash = (
            parent.identity.hash if parent and init not in self.task.bundled_names else None
        )
        self._suited: dict[str, Any] = {}
        self.settings.check_init()
        choices = ["val_loss", "last", *self.task.evaluator.metrics]
        if self.settings.best not in choices:
            raise UsageError(f"setting best={self.settings.best!r}: choose {', '.join(choices)}")

    @property
    def is_trained(self) -> bool:
        return bool(self.parent and self.parent.spec.trained_layers)

    def apply_finetune_defaults(self, images: int) -> None:
        """Take the defaults for fine-tuning, unless the user has set the length of the run."""
        has_length = self._is_recorded or {"epochs", "epoch_size"} & self.chosen.keys()
        if self.parent and self.is_trained and not has_length:
            self._suited = self.settings.fine_tuning(images)
            chosen = merge(self._suited, _inherit(self.parent, self.chosen))
            self.settings = self.settings.resolve(chosen)

    def unused(self, has_val: bool) -> dict[str, str]:
        """The settings that can have no effect on this run, each with the reason."""
        without_val = [] if has_val else ["patience", "best", "val_interval"]
        return dict.fromkeys(without_val, "without a val/ split") | self.settings.unused()

    def ignored(self, has_val: bool) -> dict[str, str]:
        """An error for each of those that the user gave. Switching one off is no mistake."""
        given = flatten(self.chosen)
        return {
            key: f"the setting {key} has no effect {reason}; leave it out"
            for key, reason in self.unused(has_val).items()
            if given.get(key) not in (None, "last") and given[key] is not False
        }

    def is_default(self, key: str) -> bool:
        """Whether this dotted key would have the same value if the user had not given it."""
        others = flatten(self.settings.model_dump(mode="json"))
        del others[key]
        return self.settings.resolve(merge(others)) == self.settings

    def resume_from(self, recorded: Settings, original: Mapping[str, Any] | None) -> None:
        """Keep a run's own values for the defaults that an upgrade may have changed.

        `original` holds its settings as an earlier release saved them, if one began it.
        """
        if self._is_recorded:
            return
        keys = recorded.migrate(original).keys() - original.keys() if original else set()
        if (
            self.parent
            and recorded.init == self.settings.init
            and (original or not self.parent_hash)
        ):
            keys |= {*recorded.ARCHITECTURE, *recorded.INHERITED}
        inherited = _inherit(self.parent, self.chosen) if self.parent else {}
        kept = recorded.model_dump(mode="json", include=keys | self._suited.keys())
        self.settings = recorded.resolve(merge(inherited, kept, recorded.expand(self.chosen)))

    def build(self, load_weights: bool) -> Model:
        model = model_class(self.task).build(self.settings)
        model.freeze(self.settings.freeze)
        init = self.settings.init
        if load_weights and self.parent:
            _inherit(self.parent, self.settings.model_dump(mode="json"))  # checks the architecture
            # So only a head that a setting swaps can be left out.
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
