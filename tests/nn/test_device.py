import signal
import subprocess

import pytest
import torch
from pretend_cuda import stub_driver

from plantseg import UsageError
from plantseg.cli import launch
from plantseg.nn.device import Compute, choose_compute, find_device
from plantseg.runtime.world import World

TORCHRUN = {"RANK": "1", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}


@pytest.mark.parametrize(
    ("capability", "built", "runs"),
    [
        ((7, 0), "sm_75 sm_80 compute_90", False),
        ((8, 9), "sm_75 sm_86", True),
        ((8, 0), "sm_75 sm_86", False),
        ((12, 0), "sm_90", False),
        ((12, 0), "sm_90 compute_90", True),
        ((10, 3), "sm_100a compute_100a", False),
        ((9, 4), "gfx90a gfx942", True),
    ],
)
def test_auto_skips_a_gpu_that_torch_has_no_kernels_for(
    monkeypatch, caplog, capability, built, runs
):
    stub_driver(monkeypatch, [capability], built.split())
    assert (find_device("auto").type == "cuda") == runs
    assert ("skips a GPU" in caplog.text) != runs
    if not runs:
        with pytest.raises(UsageError, match="install its build"):
            find_device("cuda")


def test_auto_takes_the_first_gpu_that_works(monkeypatch):
    stub_driver(monkeypatch, [(6, 1), (8, 0)])
    monkeypatch.setenv("LOCAL_RANK", "5")
    assert choose_compute() == Compute(torch.device("cuda:1"), "bf16")


def test_fp32_turns_tf32_off(monkeypatch):
    stub_driver(monkeypatch)
    choose_compute("cuda", "fp32")
    assert not torch.backends.cudnn.allow_tf32


def test_a_gpu_plans_no_attention_for_each_shape(monkeypatch):
    stub_driver(monkeypatch)
    torch.backends.cuda.enable_cudnn_sdp(True)
    choose_compute("cuda")
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_apples_gpu_is_taken_only_by_name(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert find_device("auto").type == "cpu"
    assert find_device("mps").type == "mps"


def test_prediction_shares_no_cast_weights_between_threads():
    with Compute(torch.device("cpu"), "bf16").autocast():
        assert torch.is_autocast_enabled("cpu")
        assert not torch.is_autocast_cache_enabled()


def test_the_launcher_selects_no_gpu(monkeypatch):
    stub_driver(monkeypatch, [(8, 0)] * 2)
    monkeypatch.setattr(torch.cuda, "set_device", pytest.fail)
    assert launch.listed_devices("cuda:0,1") == ["cuda:0", "cuda:1"]


@pytest.mark.parametrize(("platform", "sent"), [("win32", []), ("darwin", [signal.SIGINT])])
def test_ctrl_c_reaches_each_rank_once_without_sighup(monkeypatch, platform, sent):
    received = []

    class Rank:
        def __init__(self, *_, **__):
            self.send_signal, self.wait, self.kill = received.append, lambda *_: 130, lambda: None

        def poll(self):
            signal.raise_signal(signal.SIGINT)
            return 130

    monkeypatch.setattr(subprocess, "Popen", Rank)
    monkeypatch.setattr(launch.sys, "platform", platform)
    monkeypatch.delattr(signal, "SIGHUP", raising=False)
    assert (launch.launch(["train"], ["cpu"]), received) == (130, sent)


def test_gpus_meet_over_gloo_where_there_is_no_nccl(monkeypatch):
    asked, dist = [], torch.distributed
    monkeypatch.setattr(dist, "is_nccl_available", lambda: False)
    monkeypatch.setattr(dist, "init_process_group", lambda backend, **_: asked.append(backend))
    monkeypatch.setattr(dist, "destroy_process_group", lambda: None)
    with World(0, 2).assembled(on_gpu=True):
        assert asked == ["gloo"]


@pytest.mark.parametrize(
    "change", [{"MASTER_ADDR": ""}, {"MASTER_PORT": ""}, {"RANK": "gpu"}, {"WORLD_SIZE": "1"}]
)
def test_ranks_need_all_of_torchruns_variables(monkeypatch, change):
    monkeypatch.setattr("os.environ", TORCHRUN | {"LOCAL_RANK": "3"})
    assert World.from_environment() == World(1, 2, 3)
    monkeypatch.setattr("os.environ", TORCHRUN | change)
    assert World.from_environment() == World()


@pytest.mark.parametrize("listed", [["--device", "cuda:0,1"], ["--device=cuda:0,1"]])
def test_each_rank_is_given_only_its_own_device(listed):
    words = launch._on_device(["train", *listed, "--json"], "cuda:1")
    assert words == ["train", "--device", "cuda:1", "--json"]


def test_a_torch_without_cuda_beside_an_nvidia_card_says_what_to_install(monkeypatch, caplog):
    monkeypatch.setattr("plantseg.nn.device.has_nvidia_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert find_device("auto").type != "cuda"
    assert "built without CUDA" in caplog.text
    with pytest.raises(UsageError, match="install its CUDA build"):
        find_device("cuda")
