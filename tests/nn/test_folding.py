import copy

import torch
from torch import nn

from plantseg.herbarium.nn.build import build_network
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.nn.folding import fold_batch_norm


def with_statistics(network):
    torch.manual_seed(0)
    for _ in range(3):
        network(torch.randn(2, 3, 64, 64) + 1)
    return network.eval()


def norms(network):
    return sum(isinstance(module, nn.BatchNorm2d) for module in network.modules())


def test_folding_removes_norms_and_keeps_answers():
    network = with_statistics(build_network(HerbariumSettings.resolve({"arch": "light"})))
    folded, image = copy.deepcopy(network), torch.randn(1, 3, 96, 128)
    fold_batch_norm(folded)
    assert norms(folded) == 4 < norms(network)  # those four follow a sum
    assert torch.allclose(folded(image), network(image), atol=1e-4)


def test_a_convolution_that_is_also_used_unnormalised_is_left_alone():
    class Shortcut(nn.Sequential):
        def forward(self, x):
            x = self[0](x)
            return x + self[1](x)

    network = with_statistics(Shortcut(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)))
    before = list(network)
    fold_batch_norm(network)
    assert list(network) == before
