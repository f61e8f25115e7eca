import math

import pytest
import torch

import plantseg
from plantseg.herbarium.nn.build import build_network
from plantseg.herbarium.nn.loss import sheet_loss
from plantseg.herbarium.settings import HerbariumSettings, Loss


def test_the_default_is_the_papers_network():
    network = build_network(HerbariumSettings.resolve({}))
    assert sum(parameter.numel() for parameter in network.parameters()) == 14_855_809


@pytest.mark.parametrize(
    "network",
    [
        {"arch": "light", "patch": 64},
        {"backbone": "resnet18"},
        {"arch": "hussein", "backbone": "resnet18"},
        *({"arch": arch, "width": 8} for arch in ("shoaib", "kaur", "unet-block")),
        {"arch": "UnetPlusPlus", "backbone": "efficientnet-b0"},
    ],
    ids=str,
)
def test_every_network_trains_saves_loads_and_predicts(sheets, tmp_path, network):
    settings = network | {"init": "none", "size": [64, 64], "epochs": 1, "epoch_size": 2}
    plantseg.train(data=sheets, out=tmp_path, settings=settings)
    image = next((sheets / "val/images").iterdir())
    assert plantseg.load_model(tmp_path, tta=True)(image).plant.shape == (128, 87)


def test_the_loss_by_hand():
    # Probabilities 3/4, 1/2 and 1/4, 1/2: Dice pools both images.
    logits = torch.tensor([[[math.log(3), 0]], [[-math.log(3), 0]]])
    terms = sheet_loss(Loss(), logits, torch.tensor([[[1.0, 1]], [[0, 0]]]))
    assert float(terms["cross_entropy"]) == pytest.approx(-(math.log(0.75) + math.log(0.5)) / 2)
    assert float(terms["dice"]) == pytest.approx(1 - (2 * 1.25 + 1) / (2 + 2 + 1))
