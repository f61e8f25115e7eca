"""Containers, network drives and Windows, with their behaviour patched in."""

import errno
import os
from pathlib import Path

import pytest

from plantseg.errors import UsageError
from plantseg.runtime import hardware
from plantseg.store.folder import Store
from plantseg.store.paths import is_same_file, refuse_inputs

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "50000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/a/b", {"a/cpu.max": "250000 100000\n", "a/b/cpu.max": "max 100000\n"}, 3),
        ("3:cpu,cpuacct:/docker/1", V1 | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        ("3:cpu,cpuacct:/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 64),
    ],
)
def test_a_containers_cpu_limit_bounds_the_cores(tmp_path, monkeypatch, own, files, cores):
    for name, text in (files | {"own": f"{own}\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(hardware, "GROUPS", tmp_path)
    monkeypatch.setattr(hardware, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert hardware.cpu_count() == cores


def test_files_are_told_apart_on_a_drive_that_numbers_none(tmp_path, monkeypatch):
    image, mask, real = tmp_path / "a.jpg", tmp_path / "a.png", Path.stat
    image.touch(), mask.touch()

    def stat(path, **options):
        mode, _, *others = real(path, **options)
        return os.stat_result([mode, 0, *others])

    monkeypatch.setattr(Path, "stat", stat)
    assert not is_same_file(image, mask)
    refuse_inputs([mask], image)
    with pytest.raises(UsageError, match="is an input"):
        refuse_inputs([mask], tmp_path / ".." / tmp_path.name / "a.png")


def test_a_file_system_without_locks_is_refused(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    with pytest.raises(UsageError, match="cannot lock files"), Store(tmp_path).locked():
        pass


def test_a_table_that_is_open_elsewhere_is_named_and_written_next_time(tmp_path, monkeypatch):
    def denied(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    with Store(tmp_path).open({"command": "predict"}, [], False) as store:
        store.write_bytes("images.csv", b"old")
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", denied)
            with pytest.raises(OSError, match=r"images\.csv: Access is denied; .* close it"):
                store.write_bytes("images.csv", b"new")
        store.write_bytes("images.csv", b"new")
    assert (tmp_path / "images.csv").read_bytes() == b"new"
    assert not (tmp_path / ".plantseg/set-aside").exists()
