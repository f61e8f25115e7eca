from pathlib import Path

import huggingface_hub
import pytest
from safetensors.numpy import save_file

import plantseg
from plantseg.io import model_file


def test_a_hub_name_fetches_that_repositorys_model(cli, sheets, sheet_model, monkeypatch):
    files = {("lab/sheets", "model.safetensors", "v2"): sheet_model / "model.safetensors"}
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *at, revision: files[*at, revision]
    )
    assert (
        cli("eval", sheets, "--model", "hf:lab/sheets@v2", "--json").report["model"]["name"]
        == "hf:lab/sheets@v2"
    )
    ran = cli("eval", sheets, "--model", "hf:lab/other")
    assert ran.code == 1
    assert "cannot fetch" in ran.err


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT", model_file.FORMAT + 1)
        save_file(
            {}, tmp_path / "model.safetensors", model_file.header_metadata("herbarium", {}, {})
        )
    with pytest.raises(plantseg.UsageError, match="newer plantseg"):
        plantseg.load_model(tmp_path)


def test_a_model_file_cannot_name_a_place_to_load_from(tmp_path):
    settings = {"arch": "light", "backbone": "local-dir:elsewhere"}
    save_file(
        {}, tmp_path / "model.safetensors", model_file.header_metadata("herbarium", settings, {})
    )
    with pytest.raises(plantseg.UsageError, match="backbone"):
        plantseg.load_model(tmp_path)


def test_half_a_model_file_is_refused(tmp_path, sheet_model):
    Path(tmp_path, "model.safetensors").write_bytes(
        (sheet_model / "model.safetensors").read_bytes()[:-99]
    )
    with pytest.raises(plantseg.UsageError, match="damaged"):
        plantseg.load_model(tmp_path)
