"""Unpack the projects that make_fixtures.py packed, go on with them, and compare the results."""

import hashlib
import json
import os
import shutil
import tarfile
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from helpers import pixels, rows

import plantseg

RELEASES = ("0.1.0", "0.2.0", "0.3.0")
COMPUTE = {"device": "cpu", "precision": "fp32"}
CORRECTED = ("a.png", "box/c.png")  # masks in out/sheets
MOSAIC_CUTS = [0, 192, 320, 448]  # where the releases divide the mosaic, both down and across


def origin(version):
    """Where the release wrote its project."""
    return Path(f"/tmp/plantseg-{version}/project")


def call(case, function, arguments):
    return getattr(plantseg, function)(out=f"out/{case}", **arguments, **COMPUTE)


def digest(value):
    """The digest with which the releases name JSON values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def fingerprint(model):
    """The optimiser's saved state goes by the order of the parameters, so that counts too."""
    shapes = sorted((name, list(tensor.shape)) for name, tensor in model.state_dict().items())
    return digest([shapes, [name for name, _ in model.named_parameters()]])


def read_json(path):
    return json.loads(Path(path).read_bytes())


def unpack(version, folder):
    with tarfile.open(Path(__file__).with_name(f"{version}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
        for member in archive:
            nanoseconds = int(Decimal(member.pax_headers["mtime"]) * 10**9)
            os.utime(folder / member.name, ns=(nanoseconds, nanoseconds))
    return folder


@dataclass(frozen=True)
class Case:
    """One output folder of a release's project, to be used in the working directory."""

    version: str
    name: str
    unpacked: Path

    @property
    def out(self):
        return Path("out", self.name)

    @property
    def expected(self):
        return self.unpacked / "expected" / self.name

    @property
    def call(self):
        return read_json(self.unpacked / "calls.json")[self.name]

    def copy_here(self):
        for part in ("inputs", "data", "models", self.out):
            shutil.copytree(self.unpacked / "project" / part, part)

    def rewrite_paths(self):
        """Make a batch's records what the release would have written in the working directory."""
        old, new = origin(self.version), Path.cwd()
        for path in self.out.rglob("report.json"):
            path.write_text(path.read_text().replace(old.as_posix(), new.as_posix()))
        path, inputs = self.out / ".plantseg/job.json", self.call["arguments"]["inputs"]
        record = read_json(path)
        if record["format"] > 1:  # its paths are relative
            return
        before = record["job"]
        assert before["inputs"] == digest([(old / inputs).as_posix()])
        after = before | {"inputs": digest([str(new / inputs)])}
        path.write_text(json.dumps(record | {"job": after}, indent=2))
        for mosaic in self.out.glob(".plantseg/mosaics/*"):
            status = Path(inputs).stat()
            stamp, cuts = [status.st_size, status.st_mtime_ns], [MOSAIC_CUTS] * 2
            source, target = (mosaic / digest([stamp, [], job, cuts]) for job in (before, after))
            source.rename(target)

    def resume(self, **changes):
        """Repeat the release's call with today's code, and return report.json."""
        function, arguments = self.call["function"], self.call["arguments"] | changes
        assert call(self.name, function, arguments).exit_code == 0
        return read_json(self.out / "report.json")

    def assert_tables(self, *names, rel=0.0):
        for name in names:
            expected = rows(self.expected / name)
            if name == "spray.csv":  # the release sprayed beyond the plots
                (found,), (wanted,) = rows(self.out / name), expected
                field = sum(float(plot["imaged_m2"]) for plot in rows(self.out / "plots.csv"))
                assert float(found["field_m2"]) == pytest.approx(field, rel=0.01)
                assert float(found["sprayed_m2"]) <= float(wanted["sprayed_m2"])
                expected = [{key: wanted[key] for key in ("image", "threshold", "buffer_m")}]
            if name == "summary.csv":  # the releases' tests overlooked the shared images
                for found, wanted in zip(rows(self.out / name), expected, strict=True):
                    assert float(found["p_value"] or 1) >= float(wanted.pop("p_value") or 1)
                    del wanted["significant_0.1"], wanted["significant_0.05"]
            assert_rows(rows(self.out / name), expected, rel)

    def assert_labels(self, pattern):
        """Another processor may round a few pixels the other way."""
        paths = list(self.expected.rglob(pattern))
        assert paths
        for path in paths:
            assert_pixels(pixels(self.out / path.relative_to(self.expected)), pixels(path))


def assert_pixels(found, expected):
    assert found.shape == expected.shape
    assert np.count_nonzero(found != expected) <= 0.005 * np.count_nonzero(expected)


def assert_rows(found, expected, rel=0.0):
    """Compare the columns that the release wrote. Later versions may add others."""
    assert len(found) == len(expected) > 0
    for row, wanted in zip(found, expected, strict=True):
        is_unscaled = wanted.get("px_per_cm") == "" and not wanted["scale_source"]
        if is_unscaled and "no_scale" not in wanted["flags"]:  # 0.3.0 did not flag that
            wanted = wanted | {"flags": f"{wanted['flags']};no_scale".lstrip(";")}
        if wanted.get("class") == "weed":  # the releases wrote 0, though they counted no leaves
            wanted = wanted | {"leaf_count": ""}
        for name in wanted.keys() - {"seconds"}:
            # pq_dagger was undefined where there are no weeds.
            if row[name] != wanted[name] and (name, wanted[name]) != ("pq_dagger", ""):
                assert "" not in (row[name], wanted[name]), name
                assert float(row[name]) == pytest.approx(float(wanted[name]), rel=rel), name
