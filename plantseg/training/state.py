"""state.pt: all that a stopped run needs, in one file so that a kill cannot half save it."""

import io
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from plantseg.errors import UsageError
from plantseg.evaluation.intervals import Jackknife
from plantseg.io.tables.write import Row

FORMAT = 1
STATE_NAME = "state.pt"


@dataclass
class TrainerState:
    step: int = 0
    seconds: float = 0.0
    setup_seconds: float = 0.0  # those of them that passed before the first step
    finished: bool = False
    skipped_steps: int = 0
    history: list[Row] = field(default_factory=list)
    by_source: list[Row] = field(default_factory=list)  # each validation, for each dataset
    saved_epoch: int | None = None  # the one that the model file holds; 0 is the starting model
    start_scores: Row | None = None  # of a trained starting model, on the validation split
    must_improve: bool = False  # whether an epoch is saved only if it is better than that model
    start_jackknife: Jackknife | None = None  # of its scores; 0.3.0 went by the scores alone
    epoch_losses: list[dict[str, float]] = field(default_factory=list)  # of the epoch under way

    @property
    def saved_row(self) -> Row | None:
        """The scores and the step of the saved epoch."""
        if self.saved_epoch == 0:
            return {**(self.start_scores or {}), "steps": 0}
        return self.history[self.saved_epoch - 1] if self.saved_epoch else None

    def serialize(self, state_dicts: dict[str, Any]) -> bytes:
        """With the state dicts of the model, the optimiser and the loss scaler."""
        content = io.BytesIO()  # torch would report a full disk as an obscure RuntimeError
        torch.save({"format": FORMAT, "position": asdict(self), **state_dicts}, content)
        return content.getvalue()


def read_state(path: Path) -> tuple[TrainerState, dict[str, Any]]:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
        advice = "start again with --overwrite, which sets the model aside"
        raise UsageError(f"{path} is damaged; {advice}") from error
    if saved["format"] > FORMAT:
        raise UsageError(f"{path} was written by a newer plantseg; upgrade to resume it")
    return migrate(saved)


def migrate(saved: dict[str, Any]) -> tuple[TrainerState, dict[str, Any]]:
    """Read any release's state. All have format 1, and a newer field takes its default."""
    return TrainerState(**saved.pop("position")), saved
