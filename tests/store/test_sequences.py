"""Random sequences of what users do to a project, with the store's promises checked after each."""

import math
import os
import random
import shutil
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, pixels, save

import plantseg
from plantseg.herbarium.labels import SheetMask
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import read_image
from plantseg.store.journal import Journal

SIDE, NAMES = 24, [f"{stem}.{kind}" for stem in ("a", "b", "x/a") for kind in ("tif", "bmp")]


class Killed(BaseException):
    pass


def mask_of(image):
    return (image[..., 0] > 127) * np.uint8(255)


class Project:
    def __init__(self, seed, model, monkeypatch):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.model, self.monkeypatch = model, monkeypatch
        self.options = {}
        self.edits = set()  # every file's content as a person last saved it
        self.meant_for = {}  # the pixels that each correction was drawn on, by its content
        self.seen = {}  # each image's pixels at the last finished run
        for name in NAMES[::2]:
            self.replace(name)

    def noise(self, *shape):
        return self.rng.integers(0, 256, (SIDE, SIDE, *shape), np.uint8)

    def images(self):
        return sorted(contents("in"))

    def predict(self, overwrite=False, kill=math.inf):
        with self.killing(kill):
            self.seen = {}
            try:
                report = plantseg.predict(
                    "in", "out", model=self.model, overwrite=overwrite, **self.options
                )
            except plantseg.UsageError as error:
                assert "another job" in str(error)
                return
            assert (report.counts.ok, report.exit_code) == (len(self.images()), 0)
            self.seen = {name: pixels(f"in/{name}").tobytes() for name in self.images()}
            self.check_rows()

    @contextmanager
    def killing(self, countdown):
        """Nothing more happens on disk after so many renames, deletions and records."""
        done = count()

        def guarded(real):
            def step(*arguments, **options):
                if next(done) >= countdown and ".lock" not in str(arguments[0]):
                    raise Killed
                return real(*arguments, **options)

            return step

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            for owner, name in [(os, "rename"), (os, "replace"), (os, "unlink"), (Journal, "add")]:
                patch.setattr(owner, name, guarded(getattr(owner, name)))
            yield

    def check_rows(self):
        for name, row in by_image().items():
            file, image = Path("out", row["mask"]), pixels(f"in/{name}")
            assert int(row["plant_pixels"]) == np.count_nonzero(pixels(file))
            if row["corrected"] == "true":
                assert self.meant_for[file.read_bytes()] == image.tobytes()
            else:
                assert np.array_equal(pixels(file), mask_of(image))

    def edit(self, path, write):
        self.edits.discard(path.read_bytes())
        write()
        self.edits.add(path.read_bytes())

    def correct(self):
        if self.seen:
            name = self.random.choice(sorted(self.seen))
            path = Path("out", by_image()[name]["mask"])
            self.edit(path, lambda: save(path, mask_of(self.noise(1))))
            self.meant_for[path.read_bytes()] = self.seen[name]

    def note(self):
        if self.seen and b"notes" not in (path := Path("out/images.csv")).read_bytes():
            lines = path.read_text().splitlines()
            text = "".join(
                f"{x},{self.random.random() if i else 'notes'}\n" for i, x in enumerate(lines)
            )
            self.edit(path, lambda: path.write_text(text))

    def rename(self):
        """To a free name, or by a swap."""
        one, other = (
            Path("in", self.random.choice(self.images())),
            Path("in", self.random.choice(NAMES)),
        )
        other.parent.mkdir(exist_ok=True)
        if one != other:
            one.rename("spare")
            if other.exists():
                other.rename(one)
            Path("spare").rename(other)

    def replace(self, name=None):
        """All have one size and one time."""
        path = Path("in", name or self.random.choice(NAMES))
        path.unlink(missing_ok=True)
        os.utime(save(path, self.noise(3)), (1e9, 1e9))

    def delete(self):
        if len(self.images()) > 1:
            Path("in", self.random.choice(self.images())).unlink()

    def move(self):
        here, there = Path.cwd(), Path(f"{Path.cwd()}m")
        self.random.choice([shutil.move, shutil.copytree])(here, there)
        self.monkeypatch.chdir(there)

    def add_option(self):
        name = self.random.choice(["cutouts", "coco", "tta"])
        self.options[name] = not self.options.get(name)

    def overwrite(self):
        self.predict(overwrite=True)

    def kill(self):
        self.predict(self.random.random() < 0.4, kill=self.random.randrange(25))


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLANTSEG_SEQUENCES", 12))))
def test_no_edit_is_lost_and_every_row_describes_its_image(
    seed, sheet_model, tmp_path, monkeypatch
):
    (tmp_path / "p").mkdir()
    monkeypatch.chdir(tmp_path / "p")
    # A model whose right answer is known, and that needs no network.
    monkeypatch.setattr(Predictor, "open", lambda self: self)
    monkeypatch.setattr(Predictor, "map", lambda _, work, items, total: map(work, items))
    monkeypatch.setattr(Predictor, "read", lambda _, path, *rest: read_image(path))
    monkeypatch.setattr(Predictor, "predict", lambda _, x: SheetMask(mask_of(x.pixels), 0.5))
    project = Project(seed, sheet_model, monkeypatch)
    steps = ["predict", "correct"] * 3 + ["kill", "rename"] * 2
    steps += ["note", "replace", "delete", "move", "add_option", "overwrite"]
    for step in [*project.random.choices(steps, k=40), "overwrite"]:
        getattr(project, step)()
        assert project.edits <= set(contents("out").values())
