import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from plantseg.training.muon import muon_for


@pytest.mark.parametrize(
    ("precision", "dtype"), [("fp32", torch.float32), ("bf16", torch.bfloat16)]
)
def test_muon_multiplies_in_bf16_only_where_the_network_does(precision, dtype):
    products = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if "mm" in function.__name__:
                products.add(result.dtype)
            return result

    weight = torch.nn.Parameter(torch.eye(8))
    weight.grad = torch.ones(8, 8)
    with Watch():
        muon_for(precision)([weight]).step()
    assert products == {dtype}
