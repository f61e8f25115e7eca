import copy

import torch
from torch import nn

from plantseg.nn.depthwise import depthwise_in_fp32


def test_depthwise_gradients_keep_their_precision_and_prediction_is_unchanged():
    torch.manual_seed(0)
    plain, x = nn.Conv2d(8, 8, 5, stride=2, groups=8), torch.randn(2, 8, 16, 16).bfloat16()
    changed = copy.deepcopy(plain)
    depthwise_in_fp32(changed)
    plain(x.float()).sum().backward()
    with torch.autocast("cpu", torch.bfloat16):
        (output := changed(x)).sum().backward()
        with torch.no_grad():
            assert torch.equal(changed(x), plain(x))
    assert output.dtype == torch.bfloat16
    torch.testing.assert_close(changed.weight.grad, plain.weight.grad)
