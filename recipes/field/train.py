"""The training loop. It draws fresh patches at each step, so it needs no dataset on disk."""

import logging
from copy import deepcopy
from pathlib import Path

import cv2
import numpy as np
import torch

from plantseg.nn.device import Compute
from plantseg.panoptic.field_targets import make_field_example
from plantseg.panoptic.nn.model import PanopticModel
from plantseg.panoptic.result import PanopticResult
from recipes.field.mix import Mix

log = logging.getLogger(__name__)

WARMUP_STEPS, DECAY_FROM = 100, 0.48  # the rate falls in a line from that share of the steps on
AVERAGE_EVERY, AVERAGE_RATE = 8, 0.025
SAVE_EVERY = 200


class Training:
    """Trains `model`, and keeps a moving `average` of its weights. It resumes from `state`."""

    def __init__(self, model: PanopticModel, compute: Compute, steps: int, state: Path) -> None:
        self.model = model.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = deepcopy(model)
        self.step, self._steps, self._compute, self._state = 0, steps, compute, state
        self._adamw = torch.optim.AdamW(model.parameter_groups(), betas=(0.9, 0.99), fused=True)
        self._rates = [group["lr"] for group in self._adamw.param_groups]
        if state.exists():
            saved = torch.load(state, map_location=compute.device)
            self.step = saved["step"]
            for name in ("model", "average", "_adamw"):
                getattr(self, name).load_state_dict(saved[name])

    def run(self, mix: Mix, until: int) -> None:
        self.model.train()
        while self.step < until:
            loss = self._take_step(mix)
            self.step += 1
            if self.step % AVERAGE_EVERY == 0 or self.step == until:
                self._update_average()
            if self.step % SAVE_EVERY == 0 or self.step == until:
                log.info("Step %d of %d: loss %.2f", self.step, self._steps, loss)
                self._save()

    def _take_step(self, mix: Mix) -> float:
        settings, rng = (
            self.model.settings,
            np.random.default_rng([self.model.settings.seed, self.step]),
        )
        examples = []
        for pixels, labels in (mix.draw(rng) for _ in range(settings.batch_size)):
            semantics, plants, leaves = cv2.split(labels)
            result = PanopticResult(semantics.astype(np.uint8), plants, leaves)
            examples.append(make_field_example(rng, pixels, result, settings.downscale))
        left = (1 - self.step / self._steps) / (1 - DECAY_FROM)
        for group, rate in zip(self._adamw.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(1, (self.step + 1) / WARMUP_STEPS, max(left, 0.01))

        counts = np.sum([self.model.target_counts(example) for example in examples], 0)
        with self._compute.autocast():
            loss = torch.stack(list(self.model.loss(examples, counts, 0).values())).sum()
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
        torch.save(saved | {"step": self.step}, partial)
        partial.replace(self._state)
