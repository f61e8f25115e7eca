from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import example_of

import plantseg
from plantseg.errors import UsageError
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.nn.anchored.edges import EdgeHead
from plantseg.field.nn.layers.outputs import DecoderOutput, EdgeMaps, LayerOutput, NetworkOutput
from plantseg.field.nn.layers.upsampling import Cells
from plantseg.field.nn.mask2former.postprocess import QueryPostProcessor
from plantseg.field.nn.model import PanopticModel
from plantseg.field.result import PanopticResult
from plantseg.field.settings import PanopticSettings
from plantseg.training.model_init import ModelInit

SETTINGS = PanopticSettings.resolve({"backbone": "compact", "init": "none", "fine_edges": True})
CROP, WEED, LEAF = [0, 0.9, 0, 0.1], [0, 0, 0.9, 0.1], [0, 0.9, 0.1]


def digits(text):
    return torch.tensor([int(digit) for digit in text])


def read(semantics, plants, leaves=((LEAF, None),)):
    """One row of pixels. A query is its class probabilities, and its mask's in tenths."""

    def answers(queries):
        classes = torch.tensor([shares for shares, _ in queries])
        masks = torch.stack([digits(mask or "0" * len(semantics)) for _, mask in queries]) / 10
        layer = LayerOutput(classes.log()[None], torch.eye(len(queries))[None])
        return DecoderOutput([layer], masks.logit(1e-4)[None, :, None])

    logits = F.one_hot(digits(semantics), 3).T[None, :, None].float()
    size = (1, len(semantics))
    no_contrast = torch.zeros_like(logits[:, :1])
    edges = EdgeMaps(torch.cat([logits[:, 1:] - logits[:, :1], no_contrast], 1), no_contrast)
    output = NetworkOutput(answers(plants), answers(leaves), edges=edges)
    tensors = QueryPostProcessor(SETTINGS, size, size)(output, 0)
    scene = PanopticResult.from_arrays({name: x.numpy() for name, x in tensors.items()})
    return ["".join(map(str, x[0])) for x in (scene.semantics, scene.plants, scene.leaves)]


def test_an_instance_has_the_foliages_outline():
    """It loses the soil in its mask, and gains a faint stalk, but not a weed or what lies apart."""
    _, plants, leaves = read("01011121", [(CROP, "99999110")], [(LEAF, "00991110")])
    assert (plants, leaves) == ("01011100", "00011100")


def test_a_mask_on_bare_soil_is_nothing():
    assert read("0" * 15 + "1" * 4, [(CROP, "9" * 19)])[1] == "0" * 19


def test_what_a_dropped_duplicate_had_won_goes_to_the_plant_that_stays():
    assert read("11111", [(CROP, "99996"), ([0, 0.8, 0, 0.2], "77779")])[1] == "11111"


def test_doubt_between_crop_and_weed_does_not_lose_the_plant():
    assert read("022220", [([0, 0.4, 0.45, 0.15], "099990")])[:2] == ["022220", "011110"]


def test_a_speck_is_cover_but_no_plant():
    assert read("02220", [(WEED, "09990")])[:2] == ["02220", "00000"]


@pytest.mark.parametrize("side", [1, 2, 4, 6])
def test_an_image_goes_into_cells_and_back(side):
    image = torch.arange(3 * side * 5 * side).view(3 * side, -1)
    cells = Cells((3, 5), side, (3 * side - 1, 5 * side), image.device)
    assert torch.equal(cells.as_image(cells.of_image(image)), image[:-1])


def test_the_head_sees_a_stalk_thinner_than_its_maps_cells():
    head = EdgeHead(4, 2).eval()
    images = torch.zeros(1, 3, 32, 32)
    images[:, 1, :, 13] = 2  # a green line
    edges = head(torch.zeros(1, 4, 4, 4), torch.zeros(1, 2, 8, 8), images)
    assert (edges.logits()[0].argmax(0) > 0).equal(images[0, 1] > 0)


def test_leaves_alone_teach_the_outlines():
    torch.manual_seed(0)
    model = PanopticModel(SETTINGS)
    image, scene = generate_field(np.random.default_rng(1), 96)
    example = example_of(model, image, replace(scene, semantics=None, plants=None))
    optimiser, losses = torch.optim.Adam(model.network.semantics.parameters(), 0.03), []
    for _ in range(12):
        optimiser.zero_grad()
        losses.append(model.loss([example], model.target_counts(example), 0)["semantic"])
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.7 * losses[0]


def test_init_passes_it_on_and_can_add_it(fields, compact, tmp_path):
    plantseg.train(data=fields, out=tmp_path / "plain", settings=compact)
    added = compact | {"init": str(tmp_path / "plain"), "fine_edges": True}
    plantseg.train(data=fields, out=tmp_path / "fine", settings=added)
    assert ModelInit(None, {"init": str(tmp_path / "fine")}).settings.fine_edges

    plain = ModelInit(None, {"init": str(tmp_path / "plain")}).build(True).state_dict()
    fine = ModelInit(None, {"init": added["init"], "fine_edges": True}).build(True).state_dict()
    shared = [name for name in plain if not name.startswith("network.semantics.")]
    assert all(plain[name].equal(fine[name]) for name in shared)


def test_other_networks_refuse_it():
    with pytest.raises(UsageError, match="only the compact network"):
        PanopticSettings.resolve({"backbone": "r50", "fine_edges": True})
