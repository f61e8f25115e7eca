"""Every request here goes to a server of the test's own, on the loopback interface."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from user_files import archive_members, encoded, zipped
from web_server import WebServer

import plantseg
from plantseg.herbarium.labels import SheetMask
from plantseg.inference.predictor import Predictor


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")  # which also outranks the system's own settings
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setattr("plantseg.remote.web.BACKOFF", (0.001,) * 4)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def dark_is_plant(monkeypatch):
    def predict(_, image, **__):
        return SheetMask(np.uint8(255) * (image.whole()[..., 0] < 128), confidence=0.9)

    monkeypatch.setattr(Predictor, "predict", predict)
    monkeypatch.setattr(Predictor, "open", lambda *_: None)
    monkeypatch.setattr("plantseg.batch.photograph.screen", lambda *_: [])


@pytest.fixture(scope="session")
def sheet():
    """Gives a PNG of 40×40 pixels, in which the plant has 10 for each of its `rows`."""

    def draw(rows):
        pixels = np.full((40, 40, 3), 240, np.uint8)
        pixels[:rows, :10] = 30
        return encoded(pixels, "PNG")

    return draw


@pytest.fixture
def server(sheet):
    """It has /1.png to /12.png, with so many rows of plant."""
    with WebServer() as running:
        running.files = {f"/{n}.png": sheet(n) for n in range(1, 13)}
        yield running


@pytest.fixture
def archive(server):
    """Writes dwca.zip, with an occurrence for each of these paths or addresses."""

    def write(*places, **columns):
        ids = [str(n) for n in range(len(places))]
        addresses = [server.url + x if x.startswith("/") else x for x in places]
        columns = {"occurrenceID": [f"urn:{n}" for n in ids]} | columns
        tables = ("Occurrence", ids, columns), ("Multimedia", ids, {"identifier": addresses})
        Path("dwca.zip").write_bytes(zipped(archive_members(*tables)))
        return "dwca.zip"

    return write


@pytest.fixture
def predict():
    def run(inputs, out="out", **options):
        usual = {"task": "herbarium", "ruler": False, "allow_host": "127.0.0.1"}
        return plantseg.predict(inputs, out, **usual | options)

    return run
