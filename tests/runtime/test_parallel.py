import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, rows, sets

from plantseg import UsageError
from plantseg.cli.launch import launch
from plantseg.store.folder import Store
from plantseg.store.shard import Shard


def torchrun(*arguments):
    options = [
        "--nproc-per-node",
        2,
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        *options,
        "-m",
        "plantseg",
        *arguments,
    ]
    ran = subprocess.run(
        [*map(str, command), "--device", "cpu", "--precision", "fp32", "--json"],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def test_shards_then_one_run_that_redoes_nothing(cli, sheets, sheet_model):
    predict = ["predict", sheets / "train/images", "--model", sheet_model, "--json", "--out"]
    counts = [
        cli(*predict, "out", "--shard", f"{i}/8", "--overwrite").report["counts"]["ok"]
        for i in range(8)
    ]
    assert sum(counts) == 6
    assert [len(rows(f"out/shards/{i}-of-8/images.csv")) for i in range(8)] == counts
    assert not Path("out/images.csv").exists()
    assert cli(*predict, "out").report["counts"] == {"ok": 6, "failed": 0, "reused": 6}
    cli(*predict, "whole")
    assert rows("out/images.csv") == rows("whole/images.csv")
    assert contents("out", "*.png") == contents("whole", "*.png")
    assert cli(*predict, "out", "--shard", "8/8").code == 2


@pytest.mark.parametrize(
    ("shard", "model", "allowed"),
    [
        (Shard(1, 2), "a", True),
        (Shard(0, 2), "a", False),
        (Shard(1, 3), "a", False),
        (Shard(), "a", False),
        (Shard(1, 2), "b", False),
    ],
)
def test_only_shards_that_cannot_meet_run_at_once(tmp_path, shard, model, allowed):
    with Store(tmp_path, Shard(0, 2)).open({"model": "a"}, [], False, shard=Shard(0, 2)):
        try:
            with Store(tmp_path, shard).open({"model": model}, [], True, shard=shard):
                assert allowed
        except UsageError:
            assert not allowed


def test_two_ranks_train_and_predict_as_one_does(cli, fields, compact, field_model):
    settings = compact | {"epochs": 2, "batch_size": 4, "micro_batch": 1}
    train = ["train", "--data", fields, *sets(settings), "--out"]
    assert torchrun(*train, "two")["details"]["processes"] == 2
    cli(*train, "one")
    # With one image to a pass, batch norm sees the same on either, so the steps are the same.
    losses = [
        [float(row["train_loss"]) for row in rows(f"{run}/history.csv")] for run in ("one", "two")
    ]
    assert np.allclose(*losses, rtol=2e-3)

    predict = ["predict", fields / "train/images", "--model", field_model, "--out"]
    assert torchrun(*predict, "by-two")["counts"] == {"ok": 6, "failed": 0, "reused": 0}
    cli(*predict, "by-one")
    assert len(contents("by-two/.plantseg", "journal-*")) == 2
    assert contents("by-two", "*.png") == contents("by-one", "*.png")
    assert rows("by-two/plants.csv") == rows("by-one/plants.csv")


def test_a_list_of_devices_starts_a_rank_on_each_and_keeps_the_exit_code(cli, sheets, tiny):
    train = [str(word) for word in ("train", "--data", sheets, "--out", "run", *sets(tiny))]
    assert launch(train, ["cpu", "cpu"]) == 0
    assert json.loads(Path("run/report.json").read_text())["details"]["processes"] == 2
    assert launch(train, ["cpu", "cpu"]) == 2
    assert "cuda:98" in cli(*train, "--device", "cuda:98,99").err
