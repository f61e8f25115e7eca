"""The training loop. Its schedule follows the clock, so it ends on time on any machine."""

import logging
import time
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from plantseg.herbarium.nn.loss import sheet_loss
from plantseg.herbarium.nn.model import HerbariumModel
from plantseg.nn.depthwise import depthwise_in_fp32
from plantseg.nn.device import Compute
from plantseg.runtime.files import write_atomically
from recipes.herbarium.mix import WIDTH, Mix
from recipes.herbarium.shelf import Shelf
from recipes.herbarium.stock import SIDE
from recipes.herbarium.views import Batch, draw_views

log = logging.getLogger(__name__)

WARMUP, DECAY_FROM = 0.03, 0.3  # shares of the time; the rate then falls in a line to nothing
SETTLING = 0.07  # for this share of the time before it is frozen, batch norm averages for longer
FEW_PIXELS = 300  # a plant this small does not count as much as a whole one
SAVE_EVERY = 45  # seconds


@dataclass(frozen=True)
class Effort:
    """The defaults suit one CPU core."""

    patch: int = 320
    patches: int = 6  # in a batch
    whole_sheets: int = 2  # in a batch
    # Patches hold more plant, but the encoder pools over all it sees, so it ends on whole sheets.
    whole_from: float = 0.86  # of the time
    frozen_from: float = 0.72  # likewise, for batch norm
    shelf: int = 200  # sheets, of 5 MB each
    new_sheets: float = 0.7  # at most, for each step
    workers: int = 1
    rate: float = 1e-3  # of the decoder; the encoder's is less than half


ON_GPU = Effort(
    patch=512,
    patches=16,
    whole_sheets=8,
    whole_from=0.5,
    frozen_from=0.85,
    shelf=1500,
    new_sheets=4,
    workers=3,
)


def train(
    model: HerbariumModel, mix: Mix, compute: Compute, effort: Effort, deadline: float, out: Path
) -> None:
    """Train until `deadline`, by `time.monotonic`, and keep the latest weights in `out`.

    A run that was stopped goes on from the state beside `out`, and fits the rest into this time.
    """
    model.to(compute.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    if compute.device.type == "cpu":
        depthwise_in_fp32(model)
    adamw = torch.optim.AdamW(_groups(model, effort.rate), betas=(0.9, 0.99))
    rates, state = [group["lr"] for group in adamw.param_groups], out.with_name("state.pt")
    begun, first = _resume(state, model, adamw)
    shelf = Shelf(mix, compute.device, effort.shelf, effort.workers, seed=first)
    try:
        rng, losses = np.random.default_rng(first), list[Tensor]()
        start = saved = time.monotonic()
        progress, step, at_first = begun, first, 3 * effort.patches
        while progress < 1:
            shelf.restock(at_first, at_first + int((step - first) * effort.new_sheets))
            warm = min(progress / WARMUP, (step + 1) / 60)
            for group, rate in zip(adamw.param_groups, rates, strict=True):
                group["lr"] = rate * min(warm, 1, (1 - progress) / (1 - DECAY_FROM))
            if progress > effort.frozen_from - SETTLING:
                _settle(model, is_frozen=progress > effort.frozen_from)
            batch = _batch(rng, shelf, effort, is_whole=progress > effort.whole_from)
            losses.append(_take_step(model, adamw, compute, batch))
            step, now = step + 1, time.monotonic()
            progress = begun + (1 - begun) * (now - start) / max(deadline - start, 1e-9)
            if now - saved > SAVE_EVERY or progress >= 1:
                loss = torch.stack(losses).mean().item()
                log.info("%.0f%%, step %d, %d sheets: %.4f", 100 * progress, step, shelf.made, loss)
                write_atomically(out, model.serialize())
                file = BytesIO()
                torch.save((model.state_dict(), adamw.state_dict(), progress, step), file)
                write_atomically(state, file.getvalue())
                saved, losses = now, []
    finally:
        shelf.close()


def _resume(state: Path, model: HerbariumModel, adamw: torch.optim.AdamW) -> tuple[float, int]:
    """Load the state if there is one, and return the share and the steps that are done."""
    if not state.exists():
        return 0, 0
    weights, moments, progress, step = torch.load(state, map_location="cpu")
    model.load_state_dict(weights)
    adamw.load_state_dict(moments)
    return progress, step


def _batch(rng: np.random.Generator, shelf: Shelf, effort: Effort, is_whole: bool) -> Batch:
    if not is_whole:
        return draw_views(rng, shelf, effort.patches, (effort.patch, effort.patch))
    batch = draw_views(rng, shelf, effort.whole_sheets, (SIDE, WIDTH))
    if rng.random() < 0.3:  # on their sides
        return Batch(*(part.transpose(1, 2).contiguous() for part in batch))
    return batch


def _take_step(
    model: HerbariumModel, adamw: torch.optim.AdamW, compute: Compute, batch: Batch
) -> Tensor:
    with compute.autocast():
        logits = model.logits(batch.images).float()
    terms = sheet_loss(model.settings.loss, logits, batch.targets, batch.known)
    # A mean over sheets, as the score is, so that a slender plant counts as much as a leafy one.
    plant, targets = logits.sigmoid() * batch.known, batch.targets * batch.known
    wrong = (plant - targets).square().sum((1, 2))
    each = wrong / ((plant.square() + targets.square()).sum((1, 2)) + FEW_PIXELS)
    loss = 3 * terms["cross_entropy"] + 0.3 * terms["dice"] + each.mean()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    adamw.step()
    adamw.zero_grad()
    return loss.detach()


def _groups(model: HerbariumModel, rate: float) -> list[dict[str, object]]:
    groups: dict[tuple[bool, bool], list[Tensor]] = {}
    for name, parameter in model.named_parameters():
        groups.setdefault((".encoder." in name, parameter.ndim > 1), []).append(parameter)
    return [
        {"params": group, "lr": rate * (0.4 if is_encoder else 1), "weight_decay": 0.02 * decays}
        for (is_encoder, decays), group in groups.items()
    ]


def _settle(model: HerbariumModel, is_frozen: bool) -> None:
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum, module.training = 0.01, not is_frozen
