"""All that a stopped run needs to go on, in one file so that a kill cannot leave it half saved."""

import io
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from plantseg.errors import UsageError
from plantseg.io.tables import Row

FORMAT = 1
STATE_NAME = "state.pt"


@dataclass
class TrainerState:
    """Where a run has got to."""

    step: int = 0
    seconds: float = 0.0
    finished: bool = False
    skipped_steps: int = 0
    history: list[Row] = field(default_factory=list)
    saved_epoch: int | None = None  # the one that the model file holds
    epoch_losses: list[dict[str, float]] = field(default_factory=list)  # of the epoch under way


@dataclass(frozen=True)
class State:
    position: TrainerState
    tensors: dict[str, Any]  # the state dicts of the model, the optimiser and the loss scaler

    def serialize(self) -> bytes:
        content = io.BytesIO()  # torch would report a full disk as an obscure RuntimeError
        torch.save({"format": FORMAT, "position": asdict(self.position), **self.tensors}, content)
        return content.getvalue()


def read_state(path: Path) -> State:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
        raise UsageError(f"{path} is damaged; start again with --overwrite") from error
    if saved.pop("format") > FORMAT:
        raise UsageError(f"{path} was written by a newer plantseg; upgrade to resume it")
    return State(TrainerState(**saved.pop("position")), saved)
