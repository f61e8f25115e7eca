"""Every input ends in a row, and no bad one ends the batch."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import by_image, contents, pixels, save

import plantseg


def test_a_former_output_folder_may_hold_inputs(predict, sheet_model):
    plantseg.predict("in/a.jpg", "in/2025", model=sheet_model, cutouts=True)
    plantseg.predict(Path("in").iterdir(), "globbed", model=sheet_model)
    assert list(by_image("globbed")) == ["a.jpg", "b.jpg"]
    save("in/2025/maps/scan.jpg", pixels("in/b.jpg"))
    predict()
    assert list(by_image()) == ["2025/maps/scan.jpg", "a.jpg", "b.jpg"]
    Path("in/2025/.plantseg/job.json").write_text("{")
    assert predict().report["counts"] == {"ok": 2, "failed": 1, "reused": 2}


def test_an_unplugged_disk_is_a_failed_row_and_costs_no_work(predict):
    save("disk/c.jpg", pixels("in/a.jpg"))
    Path("in/box").symlink_to("../disk")
    Path("in/d.jpg").symlink_to("../disk/c.jpg")
    predict()
    Path("disk").rename("away")
    assert predict().report["counts"] == {"ok": 2, "failed": 2, "reused": 2}
    assert {by_image()[name]["status"] for name in ("box", "d.jpg")} == {"failed"}
    Path("away").rename("disk")
    assert predict().report["counts"] == {"ok": 4, "failed": 0, "reused": 4}


def test_a_folder_that_cannot_be_listed_is_a_failed_row(predict, monkeypatch):
    Path("in/private").mkdir()
    real = os.scandir

    def scandir(path):
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    ran = predict()
    assert (ran.code, ran.report["counts"]["ok"]) == (1, 2)
    assert "Permission denied" in by_image()["private"]["error"]


def test_a_name_too_long_for_its_mask_fails_alone(predict):
    for suffix in ("jpg", "tif"):
        save(f"in/{'x' * 251}.{suffix}", pixels("in/a.jpg"))
    for reused in (0, 2):
        assert predict().report["counts"] == {"ok": 2, "failed": 2, "reused": reused}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_with_an_images_name_is_not_waited_for(predict):
    for name in ("pipe.jpg", "pipe.tif", "pipe"):
        os.mkfifo(f"in/{name}")
    assert predict().report["counts"] == {"ok": 2, "failed": 2, "reused": 0}


def test_a_name_cannot_forge_a_message(predict):
    Path("in/x\nDone: 99 ok, 0 failed.\ny.jpg").touch()
    assert [line[:7] for line in predict("--dpi", 60).err.splitlines()] == ["warning", "Done in"]


@pytest.mark.parametrize("arguments", [("in", "--out", "loop"), ("in", "loop", "--out", "out")])
def test_a_link_to_itself_is_wrong_usage(predict, cli, arguments):
    Path("loop").symlink_to("loop")
    assert cli("predict", *arguments).code == 2


def test_reports_hold_no_path_that_was_not_typed(predict, cli, sheet_model):
    shutil.copytree(sheet_model, "run")
    Path("in/empty.jpg").touch()
    assert cli("predict", "in", "--out", "out", "--model", "run").code == 1
    for content in contents("out").values():
        assert os.fsencode(Path.cwd()) not in content


def test_a_full_disks_error_names_the_file(predict, monkeypatch):
    real = Path.write_bytes

    def full(path, content):
        if path.parent.name == "out":
            raise OSError(28, "No space left on device")
        return real(path, content)

    monkeypatch.setattr(Path, "write_bytes", full)
    assert predict().err == "error: No space left on device: out/a.png\n"


def test_python_callers_may_pass_any_iterable(predict, sheet_model, sheets):
    assert plantseg.predict(Path("in").glob("*.jpg"), "o", model=sheet_model).counts.ok == 2
    assert plantseg.evaluate(sheets, model=sheet_model, fail_under="miou=0.01").gates[0].passed
    with pytest.raises(plantseg.UsageError, match="pass a path"):
        plantseg.predict([3], "o")
    with pytest.raises(plantseg.UsageError, match="for TIFF"):
        plantseg.predict("in", "f", bands=[3, 2, 1])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a POSIX shell and /dev/full")
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_finished_batch_needs_neither_standard_error_nor_torch(predict, sheet_model, redirection):
    predict()
    Path("out/images.csv").unlink()
    script = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))\n"
        "from plantseg.cli.app import main; main()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "predict",
        "in",
        "--out",
        "out",
        "--model",
        sheet_model,
    ]
    ran = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *command], capture_output=True)
    assert (ran.returncode, ran.stdout, len(by_image())) == (0, b"False\n", 2)
