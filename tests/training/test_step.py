import numpy as np
import pytest
import torch

from plantseg.herbarium.nn.model import Example
from plantseg.nn.device import choose_compute
from plantseg.runtime.world import World
from plantseg.training.model_init import ModelInit
from plantseg.training.step import TrainStep


def scaled_step(tiny, scale):
    torch.manual_seed(0)
    model = ModelInit("herbarium", tiny).build(load_weights=False)
    step = TrainStep(model, choose_compute("cpu", "fp32"), World())
    step.accelerator.scaler = step.optimizer.scaler = torch.GradScaler("cpu", init_scale=scale)
    step.accelerator.native_amp, step.accelerator.state._mixed_precision = True, "fp16"
    step.optimizer._optimizer_original_step_method = step.optimizer.optimizer.step
    step.optimizer._optimizer_patched_step_method = step.optimizer.optimizer.step
    step.optimizer._accelerate_step_called = False
    return step


@pytest.fixture
def batch():
    image = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    return [Example(image, image[..., 0])] * 2


def test_an_overflow_is_tried_again_at_a_lower_scale(tiny, batch):
    calm, overflowing = scaled_step(tiny, 2.0**4), scaled_step(tiny, 2.0**30)
    head = overflowing.model.network.head.weight
    head.register_hook(lambda gradient: gradient + 0 * gradient.half())  # fp16's range
    assert overflowing(batch, 0) == calm(batch, 0) != None  # noqa: E711
    assert 1 < overflowing.accelerator.scaler.get_scale() < 2**30
    torch.testing.assert_close(overflowing.model.state_dict(), calm.model.state_dict())


def test_a_gradient_that_no_scale_mends_changes_nothing(tiny, batch):
    step = scaled_step(tiny, 8.0)
    before = {name: tensor.clone() for name, tensor in step.model.state_dict().items()}
    step.model.network.head.weight.register_hook(lambda gradient: gradient * torch.nan)
    assert (step(batch, 0), step.accelerator.scaler.get_scale()) == (None, 8)
    torch.testing.assert_close(step.model.state_dict(), before, rtol=0, atol=0)
