import inspect
import re
import subprocess
import sys

import pytest
from typer import Context
from typer.main import get_command
from typer.testing import CliRunner

import plantseg
from plantseg.cli import app


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "plantseg", *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    return ran.stdout, {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}


def test_help_lists_the_commands_without_importing_torch():
    text, modules = imported_by("--help")
    assert all(name in text for name in ("prep", "train", "eval", "predict", "count-leaves"))
    assert "typer" in modules
    assert not {"torch", "numpy"} & modules


def test_help_groups_the_options_and_names_their_values(cli):
    commands = get_command(app.app).commands
    for name, command in commands.items():
        text = cli(name, "--help").out
        shown = [p for p in command.get_params(Context(command)) if not p.hidden]
        assert not re.search("<[a-z]|None", text)
        assert all(f" {o}" in text for p in shown for o in p.opts if o.startswith("-"))
    hardware = cli("predict", "-h").out.partition("Hardware:")[2].partition("\n\n")[0]
    assert "--device NAME" in hardware
    assert "--out" not in hardware
    assert "column:" not in cli("eval", "-h").out  # it refuses a scale from a column


def test_scoring_saved_predictions_needs_no_torch(fields, tmp_path):
    _, modules = imported_by("eval", fields, "--predictions", fields / "val", "--out", tmp_path)
    assert "numpy" in modules
    assert "torch" not in modules


@pytest.mark.parametrize("task", ["herbarium", "phenobench"])
def test_the_bundled_models_need_none_of_the_slow_imports(sheets, fields, tmp_path, task):
    data = sheets if task == "herbarium" else fields
    options = "--task", task, "--device", "cpu", "--out", tmp_path
    _, modules = imported_by("predict", data / "val/images", *options)
    assert "onnxruntime" in modules
    assert (
        not {"torch", "timm", "torchvision", "scipy.optimize", "matplotlib", "rasterio"} & modules
    )


@pytest.mark.parametrize("name", ["prep", "train", "evaluate", "study", "export"])
def test_each_command_has_its_functions_parameters_and_defaults(name):
    def defaults(function):
        parameters = inspect.signature(function).parameters.items()
        only_python = ("transform", "callback")  # these take functions
        return {key: value.default for key, value in parameters if key not in only_python}

    assert defaults(getattr(app, name)) == defaults(getattr(plantseg, name)) | {
        "json": False,
        "quiet": False,
    }


@pytest.mark.parametrize("name", ["predict", "count-leaves"])
def test_a_batch_command_has_its_functions_parameters(name):
    command = get_command(app.app).commands[name]
    shown = [p for p in command.get_params(Context(command)) if not p.hidden]
    parameters = {p.name for p in shown if "--help" not in p.opts}
    function = getattr(plantseg, name.replace("-", "_"))
    assert parameters == {*inspect.signature(function).parameters, "json", "quiet"}


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        ("predict in --out a --out b", "--out"),
        ("predict in --out a --dpi=300 --dpi 600", "--dpi"),
        ("predict in --out a --leaves --no-leaves", "--no-leaves"),
        ("predict in --out a --set threshold=0.4 --set threshold=0.6", "threshold=0.4"),
        ("prep in --class-map 1=crop --class-map 1=weed", "1=crop"),
        ("train --task herbarium --task phenobench", "--task"),
        ("review a --port 1 --port 2", "--port"),
        ("predict in --out a --out a --tta --tta -q --quiet", None),
        ("train --data a --data b --set width=8 --set epochs=1", None),
        ("eval a --fail-under miou=0.5 --fail-under dice=0.5", None),
    ],
)
def test_an_option_may_not_be_given_two_values(monkeypatch, line, refused):
    monkeypatch.setattr(app, "run", lambda *_: None)
    ran = CliRunner().invoke(app.app, line.split())
    assert ran.exit_code == (2 if refused else 0)
    assert (refused or "") in ran.stderr
