"""Train the leaf model for a given time, on real sheets and on composites made as it runs."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from plantseg.herbarium.leaf_processor import LeafExample
from plantseg.herbarium.nn.model import LeafModel
from plantseg.herbarium.settings import LEAVES, HerbariumSettings
from plantseg.nn.device import find_device
from recipes.leaves.composites import compose
from recipes.leaves.stock import Stock
from recipes.leaves.views import Scene

log = logging.getLogger(__name__)

RATE, ENCODER_RATE, WARMUP_STEPS = 2.5e-3, 1.2e-3, 60
DECAY_FROM = 0.25  # the rate falls in a line from that share of the time on
REAL, COMPOSED, SIDE = 2, 4, 320  # the views of each kind in a batch, and their side
COMPOSITES_KEPT = 150  # each step makes one, and forgets the oldest
SAVE_EVERY = 120  # seconds


def train(sheets: Path, out: Path, seconds: float) -> None:
    """Write the model to `out`, or go on from it."""
    torch.manual_seed(0)
    model = LeafModel(HerbariumSettings.resolve({"arch": LEAVES, "half_weights": True}))
    if out.exists():
        model.load_weights(out)
    else:
        model.load_pretrained("imagenet")
    model.to(find_device("auto"), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    _freeze(model.network.get_submodule("encoder"))
    optimiser = Optimiser(model)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)

    batches, losses = _batches(Stock(sheets)), list[Tensor]()
    start = saved = time.monotonic()
    for step, examples in enumerate(batches, 1):
        left = 1 - (time.monotonic() - start) / seconds
        with torch.autocast(model.device.type, torch.bfloat16):
            terms = model.loss(examples, np.ones(1), 0)
        (values := torch.stack(list(terms.values()))).sum().backward()
        optimiser.step(max(min(1, step / WARMUP_STEPS, left / (1 - DECAY_FROM)), 0))
        average.update_parameters(model)
        losses.append(values.detach())
        if left <= 0 or time.monotonic() - saved > SAVE_EVERY:
            means = zip(terms, torch.stack(losses).mean(0).tolist(), strict=True)
            log.info("Step %d: %s", step, ", ".join(f"{name} {x:.3f}" for name, x in means))
            (partial := out.with_suffix(".partial")).write_bytes(average.module.serialize())
            partial.replace(out)
            saved, losses = time.monotonic(), []
        if left <= 0:
            return


def _batches(stock: Stock) -> Iterator[list[LeafExample]]:
    rng, real = np.random.default_rng(0), [Scene(scene) for scene in stock.scenes]
    chances = np.array([1.5 + scene.blades for scene in real]) ** 0.6
    made = deque((Scene(compose(rng, stock)) for _ in range(30)), COMPOSITES_KEPT)
    while True:
        made.append(Scene(compose(rng, stock)))
        scenes = [real[index] for index in rng.choice(len(real), REAL, p=chances / chances.sum())]
        scenes += [made[index] for index in rng.choice(len(made), COMPOSED, replace=False)]
        yield [scene.view(rng, SIDE) for scene in scenes]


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
