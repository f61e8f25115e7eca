"""Small batches whose labels are known, since a stand-in answers for the network."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import small_trial
from helpers import save
from review_tab import Tab
from stand_in import answer_from_paint

import plantseg
from plantseg.field.result import CROP, WEED, PanopticResult
from plantseg.herbarium.labels import SheetMask
from plantseg.inference.predictor import Predictor
from plantseg.review.learning import Learning
from plantseg.review.routes import create_app
from plantseg.review.server import Server
from plantseg.review.session import Session

SIZE = 100, 120
NAMES = ("a.png", "b.png", "c.png")


def sheet(image):
    """A block of 40×40 and one of 10×10. The confidence falls from a.png to c.png."""
    mask = np.zeros(image.size, np.uint8)
    mask[10:50, 10:50] = mask[70:80, 90:100] = 255
    return SheetMask(mask, confidence=float(image.pixels[0, 0, 0]) / 255)


def field(image):
    """Crop 1 with leaves 1 and 2 side by side, crop 2 with leaf 3, and weed 3."""
    semantics, plants, leaves = np.zeros((3, *image.size), np.uint8)
    for leaf, plant, left in ((1, 1, 10), (2, 1, 30), (3, 2, 70)):
        block = np.s_[10:40, left : left + 20]
        semantics[block], plants[block], leaves[block] = CROP, plant, leaf
    semantics[70:80, 90:100], plants[70:80, 90:100] = WEED, 3
    scores = dict.fromkeys([1, 2, 3], 0.9)
    return PanopticResult(semantics, plants, leaves, plant_scores=scores, leaf_scores=scores)


def run(command, task, **options):
    with pytest.MonkeyPatch.context() as patch:
        answer = sheet if task == "herbarium" else field
        patch.setattr(Predictor, "predict", lambda _, image, **__: answer(image))
        patch.setattr("plantseg.batch.photograph.screen", lambda *given: _flags(given[2]))
        return command("in", "out", task=task, **options)


def _flags(path):
    return ["blurred"] * (path.name == "b.png")


@pytest.fixture
def batch(tmp_path, monkeypatch):
    """Fills `in/`. The function that it gives runs a command on that, into `out/`."""
    monkeypatch.chdir(tmp_path)
    for name, level in zip(NAMES, (230, 180, 130), strict=True):
        save(f"in/{name}", np.full((*SIZE, 3), level, np.uint8))
    Path("plants.csv").write_text(
        'image,species\na.png,Viola alba\nb.png,"<img src=x>, 2\nlines"\nc.png,Viola hirta\n'
    )
    return lambda task, command=plantseg.predict, **options: run(command, task, **options)


@pytest.fixture
def trial(tmp_path, monkeypatch):
    """The mosaic of `small_trial`, predicted into `out/`."""
    monkeypatch.chdir(tmp_path)
    answer_from_paint(monkeypatch)
    small_trial.write_trial()
    small_trial.predict()


@dataclass
class Client:
    """Makes the page's requests, without a browser or a socket."""

    session: Session

    def __post_init__(self):
        self.learning = Learning(self.session)
        self.http = create_app(self.session, "token", self.learning).test_client()

    def get(self, path, **query):
        return self.http.get(f"/token/api/{path}", query_string=query)

    def names(self, **filters):
        return [row[1] for row in self.get("images", **filters).json]

    def commands(self):
        return [command for _, command in self.get("training").json["commands"]]

    def path(self, name):
        return next(f"images/{row[0]}" for row in self.get("images").json if row[1] == name)

    def act(self, name, *actions, result=None, **others):
        path = self.path(name)
        result = result or self.get(path).json["result"]
        body = {"result": result, "actions": actions, **others}
        return self.http.post(f"/token/api/{path}", json=body)

    def edit(self, name, view, tool, *points, width=1):
        edit = {"kind": "edit", "view": view, "tool": tool, "points": points, "width": width}
        return self.act(name, edit)

    def judge(self, name, verdict):
        return self.act(name, {"kind": "verdict", "verdict": verdict})


@pytest.fixture
def connect():
    return lambda out="out": Client(Session(Path(out)))


@pytest.fixture(scope="module")
def window(browser):
    return browser.new_context(viewport={"width": 1100, "height": 640})


@pytest.fixture
def visit(window):
    """Opens `out/` in a new tab each time. A script's error fails the test."""
    errors, servers = [], []
    with ExitStack() as held:

        def new_tab(**options):
            if not servers:
                servers.append(held.enter_context(Server(Session(Path("out")))))
            page = held.enter_context(window.new_page())
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(servers[0].address)
            return Tab(page, **options)

        yield new_tab
    assert not errors
