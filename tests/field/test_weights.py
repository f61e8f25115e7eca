import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
from safetensors.torch import load_file, save_file

import plantseg
from plantseg.field.nn.layers.outputs import mask_logits
from plantseg.training.model_init import ModelInit

STAGES = {"out_features": ["stage1", "stage2", "stage3", "stage4"]}


def mask2former(backbone, folder):
    """With every tensor disturbed: a norm left at one, or a bias at zero, would hide a mix-up."""
    torch.manual_seed(0)
    config = transformers.Mask2FormerConfig(
        backbone_config=backbone, decoder_layers=5, num_queries=20
    )
    model = transformers.Mask2FormerForUniversalSegmentation(config).eval()
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor += torch.randn_like(tensor) * 0.02
    model.save_pretrained(folder)
    return model


def started_from(path):
    return ModelInit("phenobench", {"init": str(path)}).build(load_weights=True).eval()


def error(got, expected):
    return float((got - expected).norm() / expected.norm())


@pytest.mark.parametrize(
    ("backbone", "size"),
    [
        (transformers.ResNetConfig(**STAGES), (96, 128)),
        (transformers.SwinConfig(**STAGES), (256, 288)),
    ],
    ids=["resnet", "swin"],
)
@torch.no_grad()
def test_transformers_mask2former_gives_the_same_answers(tmp_path, backbone, size):
    theirs = mask2former(backbone, tmp_path)
    ours = started_from(tmp_path).network
    images = torch.randn(1, 3, *size)
    expected = theirs.model(images, output_hidden_states=True)

    pyramid, features = ours.pixel_decoder(ours.pixel_decoder.project(ours.backbone(images)))
    assert error(features, expected.pixel_decoder_last_hidden_state) < 1e-4
    for got, wanted in zip(pyramid, expected.pixel_decoder_hidden_states, strict=True):
        assert error(got, wanted) < 1e-4
    states = []
    ours.leaf_decoder.norm.register_forward_hook(lambda *call: states.append(call[-1]))
    output = ours(images)
    for depth in range(4):
        wanted = expected.transformer_decoder_intermediate_states[depth].transpose(0, 1)
        assert error(states[depth], wanted) < 1e-3
        for answers in (output.plants, output.leaves):
            masks = mask_logits(answers.layers[depth].embeddings[0], answers.features[0])
            assert error(masks, expected.masks_queries_logits[depth][0]) < 1e-3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.pop("model.pixel_level_module.decoder.level_embed"), "level_codes is missing"),
        (lambda t: t.update(extra=torch.zeros(1)), "extra has no place"),
        (
            lambda t: t.update(
                {"model.transformer_module.level_embed.weight": torch.zeros(4, 256)}
            ),
            r"\[4, 256\], not",
        ),
    ],
)
def test_every_tensor_is_accounted_for(resnet_folder, tmp_path, change, message):
    tensors = load_file(resnet_folder / "model.safetensors")
    change(tensors)
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(plantseg.UsageError, match=message):
        started_from(tmp_path)


@pytest.fixture(scope="module")
def resnet_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mask2former")
    mask2former(transformers.ResNetConfig(**STAGES), folder)
    return folder


def test_starting_weights_are_not_a_model(resnet_folder):
    with pytest.raises(plantseg.UsageError, match="--init"):
        plantseg.load_model(resnet_folder)


def test_coco_weights_in_detectron2s_layout(real_data, tmp_path, monkeypatch):
    """The authors' tensor list, turned back into Mask2Former's: one decoder of nine layers."""
    rng, model = np.random.default_rng(0), {"criterion.empty_weight": np.ones(134)}
    for name, (shape, *_) in json.loads(
        (real_data / "conformance/network/r50.tensors.json").read_text()
    ).items():
        if "leaf_decoder" not in name:
            name = name.replace("plant_decoder.", "").replace("query_feat", "static_query")
            shape = [134, *shape[1:]] if "class_embed" in name else shape
            for layer in range(2, 9):
                copy = re.sub(r"(transformer_\w+_layers)\.2\.", rf"\1.{layer}.", name)
                if copy not in model:
                    model[copy] = rng.random(shape, np.float32)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    cached = tmp_path / "hub/checkpoints/model_final_94dc52.pkl"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(pickle.dumps({"model": model, "__author__": "test"}, protocol=4))

    network = started_from("coco").network
    head = "sem_seg_head.predictor"
    assert np.array_equal(network.queries.weight.detach(), model[f"{head}.static_query.weight"])
    for decoder in (network.plant_decoder, network.leaf_decoder):
        wanted = model[f"{head}.transformer_ffn_layers.2.linear1.weight"]
        assert np.array_equal(decoder.layers[2].mlp[0].weight.detach(), wanted)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("name", ["model.pkl", "model.pth"])
def test_a_pickle_cannot_run_code(cli, fields, name):
    with Path(name).open("wb") as file:
        (pickle.dump if name.endswith("pkl") else torch.save)({"model": Trap()}, file)
    ran = cli("eval", fields, "--model", name)
    assert (ran.code, Path("ran").exists()) == (2, False)
    assert "will not load" in ran.err


@pytest.mark.parametrize(
    ("backbone", "source"),
    [("r50", "resnet50.a1_in1k"), ("swint", "swin_tiny_patch4_window7_224.ms_in1k")],
)
@torch.no_grad()
def test_imagenet_weights_give_timms_features(monkeypatch, backbone, source):
    theirs = timm.create_model(source, num_classes=0).eval()
    monkeypatch.setattr(timm, "create_model", lambda name, **_: {source: theirs}[name])
    model = ModelInit("phenobench", {"backbone": backbone, "init": "imagenet"}).build(True).eval()
    images = torch.randn(1, 3, 224, 224)
    expected = theirs.forward_features(images)
    expected = expected.permute(0, 3, 1, 2) if backbone == "swint" else expected
    assert error(model.network.backbone(images)[-1], expected) < 1e-4
