"""The training loop. Workers draw patches as it runs, so it needs no dataset on disk."""

import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from plantseg.field.nn.anchored.batch import FieldBatch
from plantseg.field.nn.anchored.loss import field_loss
from plantseg.field.nn.anchored.targets import make_field_example
from plantseg.field.nn.model import PanopticModel
from plantseg.field.result import PanopticResult
from plantseg.field.settings import PanopticSettings
from plantseg.nn.device import Compute
from recipes.field.mix import Mix

log = logging.getLogger(__name__)
T = TypeVar("T")

WARMUP_STEPS, DECAY_FROM = 150, 0.45  # the rate falls in a line from that share of the work on
AVERAGE_EVERY, AVERAGE_RATE = 8, 0.03
SAVE_EVERY = 500
ECHO_AFTER = 60  # batches


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first."""

    steps: int
    minutes: float = np.inf
    workers: int = 0  # processes that draw patches


@dataclass(frozen=True)
class Batches(Dataset[tuple[np.ndarray, FieldBatch]]):
    """Each batch's images (B, H, W, 3) and targets, which depend only on its number."""

    mix: Mix
    settings: PanopticSettings

    def __getitem__(self, number: int) -> tuple[np.ndarray, FieldBatch]:
        rng, examples = np.random.default_rng([self.settings.seed, number]), []
        for pixels, labels in (self.mix.draw(rng) for _ in range(self.settings.batch_size)):
            semantics, plants, leaves = cv2.split(labels)
            result = PanopticResult(semantics.astype(np.uint8), plants, leaves)
            examples.append(make_field_example(rng, pixels, result, self.settings.downscale))
        return np.stack([example.image for example in examples]), FieldBatch.of(examples)


class Training:
    """Trains `model`, and keeps a moving `average` of its weights. It resumes from `state`."""

    def __init__(self, model: PanopticModel, compute: Compute, budget: Budget, state: Path) -> None:
        self.model = model.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.model.taught.fill_(True)
        self.average = deepcopy(model)
        self.step, self.minutes = 0, 0.0
        self._budget, self._compute, self._state = budget, compute, state
        self._adamw = torch.optim.AdamW(model.parameter_groups(), betas=(0.9, 0.99), fused=True)
        self._rates = [group["lr"] for group in self._adamw.param_groups]
        if state.exists():
            saved = torch.load(state, map_location=compute.device)
            self.step, self.minutes = saved["step"], saved["minutes"]
            for name in ("model", "average", "_adamw"):
                getattr(self, name).load_state_dict(saved[name])

    @property
    def progress(self) -> float:
        return max(self.step / self._budget.steps, self.minutes / self._budget.minutes)

    def run(self, mix: Mix, until: float) -> None:
        """Train up to that share of the budget."""
        if self.progress >= until:
            return
        self.model.train()
        loader = DataLoader(
            Batches(mix, self.model.settings),
            batch_size=None,
            sampler=range(self.step, self._budget.steps),
            num_workers=self._budget.workers,
            pin_memory=self._compute.device.type == "cuda",
        )
        started = time.monotonic() - 60 * self.minutes
        for images, targets in _echoed(loader):
            loss = self._take_step(images, targets)
            self.step, self.minutes = self.step + 1, (time.monotonic() - started) / 60
            done = self.progress >= until
            if self.step % AVERAGE_EVERY == 0 or done:
                self._update_average()
            if self.step % SAVE_EVERY == 0 or done:
                log.info("Step %d, at %.1f minutes: loss %.2f", self.step, self.minutes, loss)
                self._save()
            if done:
                break

    def _take_step(self, images: Tensor, targets: FieldBatch) -> float:
        settings, device = self.model.settings, self._compute.device
        left = (1 - self.progress) / (1 - DECAY_FROM)
        for group, rate in zip(self._adamw.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(1, (self.step + 1) / WARMUP_STEPS, max(left, 0.01))

        targets = targets.map(lambda tensor: tensor.to(device, non_blocking=True))
        with self._compute.autocast():
            output, size = self.model.run_network(list(images.to(device, non_blocking=True)))
        loss = torch.stack(list(field_loss(settings.loss, output, targets, size).values())).sum()
        loss.backward()
        limit = settings.clip_norm or torch.inf
        if torch.nn.utils.clip_grad_norm_(self.model.parameters(), limit).isfinite():
            self._adamw.step()
        self._adamw.zero_grad()
        return loss.item()

    def _update_average(self) -> None:
        rate = max(AVERAGE_RATE, 3 * AVERAGE_EVERY / (self.step + 3 * AVERAGE_EVERY))
        pairs = zip(
            self.average.state_dict().values(), self.model.state_dict().values(), strict=True
        )
        for mean, value in pairs:
            mean.copy_(mean.lerp(value, rate) if mean.is_floating_point() else value)

    def _save(self) -> None:
        saved = {name: getattr(self, name).state_dict() for name in ("model", "average", "_adamw")}
        partial = self._state.with_suffix(".partial")
        torch.save(saved | {"step": self.step, "minutes": self.minutes}, partial)
        partial.replace(self._state)


def _echoed(batches: Iterable[T]) -> Iterator[T]:
    """Data echoing: each batch comes again later, as drawing one takes longer than a GPU's step."""
    waiting: deque[T] = deque()
    for batch in batches:
        yield batch
        waiting.append(batch)
        if len(waiting) > ECHO_AFTER:
            yield waiting.popleft()
