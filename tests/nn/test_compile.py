"""`--compile` changes the speed, and nothing else."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
from helpers import pixels, sets

import plantseg
from plantseg.field.nn.layers.positions import cell_centres
from plantseg.field.nn.mask2former.pixel_decoder import EncoderLayer


@pytest.fixture(autouse=True)
def forget_compiled():
    yield
    torch.compiler.reset()


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that are traced. They run as they are, since generating code takes minutes."""
    traced = []

    def backend(graph, _):
        traced.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    return traced


@pytest.mark.skipif(not (shutil.which("g++") or torch.cuda.is_available()), reason="no compiler")
def test_a_compiled_encoder_layer_gives_the_same_tokens_and_gradients():
    torch.manual_seed(0)
    device, shapes = torch.device("cuda" if torch.cuda.is_available() else "cpu"), [(2, 3)] * 3
    layer = EncoderLayer().to(device)
    for linear in (layer.attention.sampling_offsets, layer.attention.attention_weights):
        torch.nn.init.normal_(linear.weight, std=0.05)
    x, pos_embed, pull = torch.randn(3, 2, 18, 256, device=device)
    centres = torch.cat([cell_centres(*shape, device) for shape in shapes])

    def run():
        tokens = layer(x.requires_grad_(), pos_embed[0], centres, shapes)
        return tokens, *torch.autograd.grad(tokens, [x, *layer.parameters()], pull)

    expected = run()
    layer.compile(fullgraph=True)
    for got, wanted in zip(run(), expected, strict=True):
        assert (got - wanted).norm() < 1e-4 * wanted.norm()


def test_predict_gives_the_same_labels(cli, fields, graphs, tmp_path):
    image = next((fields / "val/images").iterdir())
    for out, flags in (("plain", []), ("compiled", ["--compile"])):
        options = ["--model", "field-rosettes", "--precision", "fp32", "--out", out]
        assert cli("predict", image, *options, *flags).code == 0
        assert (len(graphs) > 1) == bool(flags)  # the first is the check for a compiler
    plain, compiled = (pixels(f"{out}/semantics/{image.stem}.png") for out in ("plain", "compiled"))
    assert plain.any()
    assert np.mean(plain == compiled) > 0.999


def test_train_saves_a_model_that_runs_uncompiled(cli, sheets, tiny, graphs):
    ran = cli("train", "--data", sheets, "--out", "run", *sets(tiny | {"epochs": 1}), "--compile")
    assert (ran.code, len(graphs) > 1) == (0, True)
    assert plantseg.evaluate(sheets, model="run", out="scores").counts.ok == 2


def test_a_missing_compiler_is_named_before_anything_is_written(cli, sheets, monkeypatch, tmp_path):
    def fail(*_):
        raise OSError("no working C++ compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=fail))
    ran = cli("predict", sheets / "val/images", "--out", tmp_path / "out", "--compile")
    assert (ran.code, "--compile needs" in ran.err) == (2, True)
    assert not (tmp_path / "out").exists()
