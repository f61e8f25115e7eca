"""One optimiser step, on accelerate: mixed precision, accumulation, clipping, and bad losses."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, cast

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState

from plantseg.errors import PlantsegError
from plantseg.nn.depthwise import depthwise_in_fp32
from plantseg.nn.device import Compute, is_out_of_memory
from plantseg.nn.model import Model
from plantseg.runtime.world import World
from plantseg.training.ema import moving_average
from plantseg.training.schedule import rate_factor

# accelerate would take these for a request to join other processes, or to use another device.
LAUNCHER_VARIABLES = ("PMI_", "OMPI_COMM_WORLD_", "MV2_COMM_WORLD_", "ACCELERATE_")
RANK_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE")


class _Loss(torch.nn.Module):
    """DistributedDataParallel watches only `forward`, and must see which parameters went unused."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, *arguments: Any) -> dict[str, torch.Tensor]:
        return self.model.loss(*arguments)


class TrainStep:
    def __init__(self, model: Model, compute: Compute, world: World) -> None:
        self.model, self.world = model, world
        self.settings = model.settings
        self.accelerator = _accelerator(compute, world)
        model.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = moving_average(model, self.settings.ema) if self.settings.ema else None
        if compute.compile:
            model.compile_layers()
        elif compute.device.type == "cpu" and compute.precision == "bf16":
            depthwise_in_fp32(model)
        optimizer = _optimizer(model, compute)
        self.top_rates = [group["lr"] for group in optimizer.param_groups]
        self.prepared, self.optimizer = self.accelerator.prepare(_Loss(model), optimizer)

    def __call__(self, batch: Sequence[Any], progress: float) -> dict[str, float] | None:
        """Take a step and return the loss's terms. If it is not finite, change nothing."""
        for group, rate in zip(self.optimizer.param_groups, self.top_rates, strict=True):
            group["lr"] = rate * rate_factor(self.settings, progress)
        self.model.train()
        buffers, scaler = (
            [buffer.clone() for buffer in self.model.buffers()],
            self.accelerator.scaler,
        )
        scaler_state = scaler and scaler.state_dict()
        while True:
            self.optimizer.zero_grad()
            terms = self._backpropagate(batch, progress * self.settings.epochs)
            limit = self.settings.clip_norm or math.inf
            norm = self.accelerator.clip_grad_norm_(self.model.parameters(), limit)
            finite_loss = math.isfinite(sum(terms.values()))
            if finite_loss and norm.isfinite():
                self.optimizer.step()
                self.optimizer.zero_grad()
                if self.average:
                    self.average.update_parameters(self.model)
                return terms
            # Batch norm has already taken this pass into its running statistics.
            for buffer, before in zip(self.model.buffers(), buffers, strict=True):
                buffer.copy_(before)
            if not scaler:
                return None
            # In fp16, gradients that overflow under a finite loss only need a lower loss scale.
            scale = scaler.get_scale()
            scaler.update()
            if not (finite_loss and 1 <= scaler.get_scale() < scale):
                scaler.load_state_dict(scaler_state)
                return None

    @property
    def result(self) -> Model:
        """The model that is validated and saved: the moving average, if there is one."""
        return cast(Model, self.average.module) if self.average else self.model

    def state_dicts(self) -> dict[str, Any]:
        scaler = self.accelerator.scaler
        return {
            "model": self.model.state_dict(),
            "optimiser": self.optimizer.state_dict(),
            "average": self.average.state_dict() if self.average else None,
            "scaler": scaler.state_dict() if scaler else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimiser"])
        if self.average:
            self.average.load_state_dict(state["average"])
        if self.accelerator.scaler and state["scaler"]:
            self.accelerator.scaler.load_state_dict(state["scaler"])

    def share_statistics(self) -> None:
        """Each rank's batch norm has seen its own images; the main rank's are the ones saved."""
        if self.world.size > 1:
            for buffer in self.result.buffers():
                torch.distributed.broadcast(buffer, src=0)

    def _backpropagate(self, batch: Sequence[Any], epoch: float) -> dict[str, float]:
        """Leave the gradient of the mean loss over every rank's examples, and return its terms."""
        by_rank = self.world.gather([self.model.target_counts(example) for example in batch])
        counts = [count for counts in by_rank for count in counts]
        target_counts, size = np.sum(counts, axis=0), self.settings.micro_batch or len(batch)
        totals: dict[str, Any] = defaultdict(float)
        for start in range(0, len(batch), size):
            part = batch[start : start + size]
            share = len(part) / len(counts)
            more = start + size < len(batch)
            try:
                with self.accelerator.no_sync(self.prepared) if more else nullcontext():
                    terms = self.prepared(part, target_counts, epoch)
                    # The ranks' gradients get averaged, but these shares must be summed.
                    self.accelerator.backward(sum(terms.values()) * share * self.world.size)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                advice = (
                    f"pass --set micro_batch={size // 2}, which keeps the batch size"
                    if size > 1
                    else self.settings.memory_advice
                )
                raise PlantsegError(f"{self.model.device} ran out of memory; {advice}") from error
            for name, term in terms.items():
                totals[name] += term.detach() * share
        summed: Counter[str] = Counter()
        for own in self.world.gather({name: float(total) for name, total in totals.items()}):
            summed.update(own)
        return dict(summed)


def _optimizer(model: Model, compute: Compute) -> torch.optim.Optimizer:
    settings, groups = model.settings, model.parameter_groups()
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, rate, settings.momentum, weight_decay=decay)
    if settings.optimizer == "muon":
        from plantseg.training.muon import muon_for  # timm is slow to import

        muon = muon_for(compute.precision)
        return muon(groups, rate, decay, settings.momentum, nesterov=True, betas=(0.9, 0.99))
    adam = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    return adam(groups, rate, (settings.momentum, 0.999), weight_decay=decay, fused=True)


def _accelerator(compute: Compute, world: World) -> Accelerator:
    # accelerate keeps its first configuration for the life of the process, and the Python API may
    # train many times in one.
    AcceleratorState._reset_state(reset_partial_state=True)
    prefixes = LAUNCHER_VARIABLES + (RANK_VARIABLES if world.size == 1 else ())
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefixes)}
    # With partial labels, a step may leave a whole decoder out.
    ddp = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    try:
        return Accelerator(
            cpu=compute.device.type == "cpu",
            mixed_precision={"fp32": "no"}.get(compute.precision, compute.precision),
            device_placement=False,
            kwargs_handlers=[ddp],
        )
    finally:
        os.environ.update(hidden)
