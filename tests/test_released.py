"""What version 0.1.0 wrote still opens. released/ has facts that its own code gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import rows, save

import plantseg
from plantseg.runtime.files import digest
from plantseg.task import get_task

RELEASED = json.loads((Path(__file__).parent / "released/0.1.0.json").read_text())


@pytest.mark.parametrize("name", RELEASED["networks"])
def test_its_networks_have_the_same_tensors_and_settings(name):
    task, settings, tensors = RELEASED["networks"][name].values()
    engine = get_task(task)
    model = engine.build_model(engine.settings_type.resolve(settings))
    assert fingerprint(model) == tensors


def fingerprint(model):
    """The optimiser's saved state goes by the order of the parameters, so that counts too."""
    shapes = sorted((name, list(tensor.shape)) for name, tensor in model.state_dict().items())
    order = [name for name, _ in model.named_parameters()]
    return digest(json.dumps([shapes, order]).encode())


def as_released(folder, command):
    record = Path(folder, ".plantseg/job.json")
    job = json.loads(record.read_text())["job"]
    record.write_text(json.dumps({"format": 1, "job": {k: job[k] for k in RELEASED[command]}}))


def test_its_run_folders_resume(fields, compact, tmp_path):
    plantseg.train(data=fields, out=tmp_path, settings=compact)
    as_released(tmp_path, "train")
    assert plantseg.train(data=fields, out=tmp_path, settings=compact, resume=True).exit_code == 0


def test_its_output_folders_are_reused(cli):
    save("a.png", np.full((40, 40, 3), 200, np.uint8))
    cli("predict", "a.png", "--out", "out")
    as_released("out", "predict")
    (journal,) = Path("out/.plantseg").glob("journal-*")
    entry = json.loads(journal.read_text())
    journal.write_text(json.dumps({key: entry[key] for key in RELEASED["entry"]}) + "\n")
    assert cli("predict", "a.png", "--out", "out", "--json").report["counts"]["reused"] == 1
    assert rows("out/images.csv")[0]["status"] == "ok"
