"""An exponential moving average of a model's weights."""

from collections.abc import Sequence

from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from plantseg.nn.model import Model


def moving_average(model: Model, decay: float) -> AveragedModel:
    """The decay rises to its value over the first steps, so the starting weights soon fade."""

    def update(averages: Sequence[Tensor], values: Sequence[Tensor], steps: Tensor | int) -> None:
        weight = 1 - min(decay, (1 + int(steps)) / (10 + int(steps)))
        for average, value in zip(averages, values, strict=True):
            if average.is_floating_point():
                average.lerp_(value, weight)
            else:
                average.copy_(value)

    return AveragedModel(model, multi_avg_fn=update, use_buffers=True).requires_grad_(False)
