import math

import pytest
import torch

import plantseg
from plantseg.herbarium.nn.build import build_network
from plantseg.herbarium.nn.loss import sheet_loss
from plantseg.herbarium.nn.model import HerbariumModel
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


def test_dice_by_image_weighs_a_slender_plant_as_a_leafy_one():
    targets = torch.zeros(2, 200, 200)
    targets[0], targets[1, :, :6] = 1, 1
    logits = torch.stack([torch.full((200, 200), 20.0), torch.full((200, 200), -20.0)])
    assert float(sheet_loss(Loss(), logits, targets)["dice"]) < 0.02
    by_image = sheet_loss(Loss(dice="image"), logits, targets)["dice"]
    assert float(by_image) == pytest.approx(1200 / (1200 + 300) / 2)


@pytest.mark.parametrize("arch", ["light", "leaves", "unet"])
def test_the_backbone_has_a_rate_of_its_own(arch):
    chosen = {"arch": arch, "learning_rate": 0.01, "backbone_rate": 0.25}
    model = HerbariumModel.build(HerbariumSettings.resolve(chosen))
    optimizer = torch.optim.SGD(model.parameter_groups(), lr=0.01)
    rates = {p: group["lr"] for group in optimizer.param_groups for p in group["params"]}
    backbone = set(model.network.encoder.parameters())
    assert rates == {p: 0.0025 if p in backbone else 0.01 for p in model.parameters()}
