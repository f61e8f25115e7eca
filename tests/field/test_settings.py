import pytest

import plantseg
from plantseg.field.nn.model import PanopticModel
from plantseg.field.settings import PanopticSettings


def test_backbone_compact_is_short_for_the_arch():
    short = PanopticSettings.resolve({"backbone": "compact"})
    assert short == PanopticSettings.resolve({"arch": "compact"})
    assert (short.arch, short.backbone, short.network_name) == ("compact", "resnet18", "compact")
    assert PanopticSettings.resolve({"backbone": "resnet18"}).arch == "mask2former"


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"arch": "mask2former", "backbone": "compact"}, "short for"),
        ({"arch": "compact", "backbone": "r50"}, "takes a timm backbone"),
        ({"backbone": "swinl", "freeze_backbone": True}, "only for --backbone r50"),
        ({"init": "none", "freeze_backbone": True}, "random weights"),
        ({"backbone": "compact", "init": "coco"}, "COCO"),
    ],
)
def test_settings_that_contradict_each_other(chosen, message):
    with pytest.raises(plantseg.UsageError, match=message):
        PanopticSettings.resolve(chosen).check_init()


@pytest.mark.parametrize(
    ("chosen", "now", "in_old_files"),
    [
        ({"backbone": "r50", "init": "coco"}, True, True),
        ({"backbone": "r50", "init": "imagenet"}, False, True),
        ({"backbone": "r50", "init": "none"}, False, False),
        ({"backbone": "swinl", "init": "coco"}, False, False),
        ({"backbone": "compact", "init": "imagenet"}, False, False),
    ],
)
def test_only_the_papers_recipe_freezes_but_old_files_keep_their_meaning(chosen, now, in_old_files):
    settings = PanopticSettings.resolve(chosen)
    assert settings.freeze_backbone == now
    assert PanopticSettings.from_saved(settings.model_dump()) == settings
    assert PanopticSettings.from_saved(chosen).freeze_backbone == in_old_files


def test_freezing_follows_its_setting_alone():
    for init, frozen in (("coco", False), ("imagenet", True)):
        model = PanopticModel(PanopticSettings.resolve({"init": init, "freeze_backbone": frozen}))
        assert model.network.backbone.conv1.weight.requires_grad != frozen


def test_a_model_from_a_run_named_coco_loads(cli, fields, compact):
    plantseg.train(data=fields, out="runs/coco", settings=compact)
    plantseg.train(data=fields, out="tuned", settings=compact | {"init": "runs/coco"})
    assert plantseg.load_model("tuned").spec.settings.init == "./coco"
    # Earlier releases saved only the folder's name.
    assert PanopticSettings.from_saved({"backbone": "compact", "init": "coco"}).arch == "compact"
