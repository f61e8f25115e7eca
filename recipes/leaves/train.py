"""Train the leaf model for a given time, on real sheets and on composites made as it runs."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from plantseg.herbarium.nn.leaf_loss import leaf_loss
from plantseg.herbarium.nn.model import LeafModel
from plantseg.herbarium.organs.masks import LeafTargets
from plantseg.herbarium.settings import LEAVES, HerbariumSettings
from plantseg.nn.device import choose_compute
from plantseg.runtime.files import write_atomically
from recipes.leaves.composites import compose
from recipes.leaves.stock import Stock
from recipes.leaves.views import Scene

log = logging.getLogger(__name__)

RATE, ENCODER_RATE, WARMUP_STEPS = 2.5e-3, 1.2e-3, 60
DECAY_FROM = 0.25  # the rate falls in a line from that share of the time on
SAVE_EVERY = 60  # seconds


@dataclass(frozen=True)
class Effort:
    """The defaults suit one CPU core."""

    real: int = 2  # views in a batch
    composed: int = 4
    side: int = 320  # of a view
    composites: int = 150  # each batch makes one, and forgets the oldest
    workers: int = 0


ON_GPU = Effort(real=8, composed=16, side=384, composites=100, workers=4)


def train(sheets: Path, out: Path, effort: Effort, deadline: float) -> None:
    """Train until `deadline`, by `time.monotonic`. Write the model to `out`, or go on from it."""
    cv2.setNumThreads(0)  # its threads do not survive a fork
    stock, compute = Stock(sheets), choose_compute()
    torch.manual_seed(0)
    model = LeafModel(HerbariumSettings.resolve({"arch": LEAVES, "half_weights": True}))
    if out.exists():
        model.load_weights(out)
    else:
        model.load_pretrained("imagenet")
    model.to(compute.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    if compute.device.type == "cpu":
        _freeze(model.network.get_submodule("encoder"))
    optimiser = Optimiser(model)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)

    pin = compute.device.type == "cuda"
    batches = DataLoader(Batches(stock, effort), None, num_workers=effort.workers, pin_memory=pin)
    start = saved = time.monotonic()
    losses = list[Tensor]()
    for step, batch in enumerate(batches, 1):
        left = (deadline - time.monotonic()) / max(deadline - start, 1e-9)
        images, maps = (part.to(compute.device, non_blocking=True) for part in batch)
        with compute.autocast():
            terms = leaf_loss(model.heads(images), LeafTargets(*maps))
        (values := torch.stack(list(terms.values()))).sum().backward()
        optimiser.step(max(min(1, step / WARMUP_STEPS, left / (1 - DECAY_FROM)), 0))
        average.update_parameters(model)
        losses.append(values.detach())
        if left <= 0 or time.monotonic() - saved > SAVE_EVERY:
            means = zip(terms, torch.stack(losses).mean(0).tolist(), strict=True)
            log.info("Step %d: %s", step, ", ".join(f"{name} {x:.3f}" for name, x in means))
            write_atomically(out, cast(LeafModel, average.module).serialize())
            saved, losses = time.monotonic(), []
        if left <= 0:
            return


class Batches(IterableDataset[tuple[np.ndarray, np.ndarray]]):
    """Endless images (B, S, S, 3) and their `LeafTargets` (4, B, S, S)."""

    def __init__(self, stock: Stock, effort: Effort) -> None:
        self._stock, self._effort = stock, effort
        self._real = [Scene(scene) for scene in stock.scenes]

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        worker, effort, real = get_worker_info(), self._effort, self._real
        rng = np.random.default_rng(worker.seed if worker else 0)
        chances = np.array([1.5 + scene.blades for scene in real]) ** 0.6
        chances /= chances.sum()
        first = (Scene(compose(rng, self._stock)) for _ in range(effort.composed))
        made = deque(first, effort.composites)
        while True:
            made.append(Scene(compose(rng, self._stock)))
            scenes = [real[index] for index in rng.choice(len(real), effort.real, p=chances)]
            scenes += [made[index] for index in rng.permutation(len(made))[: effort.composed]]
            views = [scene.view(rng, effort.side) for scene in scenes]
            yield np.stack([v.image for v in views]), np.stack([v.targets for v in views], 1)


def _freeze(encoder: nn.Module) -> None:
    """On a CPU, the first stages' and the depthwise kernels' gradients would double a step."""
    for name in ("conv_stem", "bn1", "blocks.0", "blocks.1"):
        encoder.get_submodule(name).requires_grad_(False).eval()
    for module in encoder.modules():
        if isinstance(module, nn.Conv2d) and module.groups > 1:
            module.requires_grad_(False)


class Optimiser:
    """Muon for the inner convolutions, which suits so short a run, and AdamW for the rest."""

    def __init__(self, model: LeafModel) -> None:
        self._model, self._matrices = model, list[tuple[Tensor, Tensor]]()
        inner, rest = list[dict[str, object]](), list[dict[str, object]]()
        for name, weight in model.network.named_parameters():
            rate = ENCODER_RATE if name.startswith("encoder") else RATE
            if not weight.requires_grad:
                continue
            if weight.ndim == 1 or "head" in name or ".se." in name:
                rest.append({"params": [weight], "initial_lr": rate})
            else:  # Muon takes only matrices, so it gets a view of the same memory
                self._matrices.append((weight, matrix := _as_matrix(weight.detach())))
                inner.append({"params": [matrix], "initial_lr": rate})
        self._parts = [
            torch.optim.Muon(
                inner, weight_decay=0.03, momentum=0.9, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0),
        ]

    def step(self, share_of_rate: float) -> None:
        if nn.utils.clip_grad_norm_(self._model.parameters(), 5).isfinite():
            for weight, matrix in self._matrices:
                assert weight.grad is not None
                matrix.grad = _as_matrix(weight.grad)
            for part in self._parts:
                for group in part.param_groups:
                    group["lr"] = share_of_rate * group["initial_lr"]
                part.step()
        self._model.zero_grad()


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
