import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

import plantseg
from plantseg.cli.app import app

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_configure(config):
    if config.getoption("numprocesses", None):
        # Workers that each used every core would wait on one another.
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)


@pytest.fixture(scope="session", autouse=True)
def full_precision():
    """Tests compare runs closely, and must do so alike whether or not the processor has bf16."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
        yield


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in an empty folder. An unexpected exception fails the test.

    Tests add options to a fixture's own, so here alone a later option overrides an earlier one.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("plantseg.cli.help.refuse_repeats", lambda *_: None)

    def run(*arguments):
        result = CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
        return Ran(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("PLANTSEG_TEST_DATA"):
        pytest.skip("needs real data; set PLANTSEG_TEST_DATA")
    return Path(os.environ["PLANTSEG_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def sheets(tmp_path_factory):
    """A prepared dataset of ten small generated sheets."""
    out = tmp_path_factory.mktemp("sheets") / "data"
    plantseg.prep(task="herbarium", synthetic=10, size=128, out=out)
    return out


@pytest.fixture(scope="session")
def tiny():
    """Settings for the paper's sheet network at its smallest."""
    return {"width": 8, "size": [64, 64], "epochs": 2, "batch_size": 3}


@pytest.fixture(scope="session")
def sheet_model(tmp_path_factory, sheets, tiny):
    out = tmp_path_factory.mktemp("sheet-model") / "run"
    settings = tiny | {"epochs": 4, "epoch_size": 48, "learning_rate": 0.01}
    plantseg.train("herbarium", data=sheets, out=out, settings=settings)
    return out


@pytest.fixture(scope="session")
def fields(tmp_path_factory):
    out = tmp_path_factory.mktemp("fields") / "data"
    plantseg.prep(task="phenobench", synthetic=10, size=160, out=out)
    return out


@pytest.fixture(scope="session")
def compact():
    """Settings for a few quick steps of the compact network."""
    return {
        "backbone": "compact",
        "init": "none",
        "epochs": 1,
        "epoch_size": 4,
        "batch_size": 2,
        "augment.patch": 128,
    }


@pytest.fixture(scope="session")
def field_model(tmp_path_factory, fields, compact):
    """Trained just enough to find plants and leaves."""
    out = tmp_path_factory.mktemp("field-model") / "run"
    settings = compact | {"epoch_size": 300, "backbone_rate": 1, "augment.camera": False}
    plantseg.train(data=fields, out=out, settings=settings)
    return out
