"""Random sequences of what users do to a project, with the store's promises checked after each."""

import csv
import math
import os
import random
import shutil
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count, product
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, pixels, rows, save

import plantseg
from plantseg.field.result import CROP, WEED, PanopticResult
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import read_image
from plantseg.review.actions import Actions
from plantseg.review.session import Session
from plantseg.store.journal import Journal
from plantseg.tasks import get_task

SIDE, CELL = 24, 8
NAMES = [f"{stem}.{kind}" for stem in ("a", "b", "x/a") for kind in ("tif", "bmp")]
# Of the layers that the runs ask for, which leaves out the organs.
FOLDERS = {"masks": "", **{x: x for x in ("semantics", "plant_instances", "leaf_instances")}}


class Killed(BaseException):
    pass


def blocks(image):
    """Ids (H, W) of a block in most cells of a grid, and a score for each, from the noise."""
    ids, scores = np.zeros((SIDE, SIDE), np.uint16), {}
    for top, left in product(range(0, SIDE, CELL), repeat=2):
        if (level := int(image[top, left, 0])) > 60 or not scores:
            scores[len(scores) + 1] = round(0.5 + level / 512, 3)
            ids[top + 1 : top + 7, left + 1 : left + 7] = len(scores)
    return ids, scores


def sheet(image):
    return SheetMask((blocks(image)[0] > 0) * np.uint8(255), 0.5)


def sheet_leaves(image, mask):
    """Its `whole` is not what the outlines alone would say."""
    ids, scores = blocks(image)
    return Leaves(ids * (mask > 0), scores=scores, whole={leaf: leaf % 2 == 0 for leaf in scores})


def field(image):
    """The plants are so small that the image is flagged."""
    plants, scores = blocks(image)
    probabilities = np.array([0.1 if plant % 3 == 0 else 0.9 for plant in scores])
    semantics = np.r_[0, np.where(probabilities > 0.5, CROP, WEED)].astype(np.uint8)[plants]
    leaves = plants * (semantics == CROP)
    return PanopticResult(
        semantics, plants, leaves, None, None, scores, scores, crop_probabilities=probabilities
    )


class Project:
    """What a person has done is kept by the pixels of the image that they did it to."""

    def __init__(self, seed, task, monkeypatch):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.task, self.monkeypatch = task, monkeypatch
        self.inputs, self.tta = Path("in"), False
        self.given = {"leaves": True} if task == "herbarium" else {}  # until a run has finished
        self.kept = {}  # the options that the folder should have
        self.edits = set()  # every label file's content as a person last saved it
        self.corrections, self.verdicts, self.scales, self.notes = {}, {}, {}, {}
        self.seen = {}  # each image's pixels at the last finished run
        for name in NAMES[::2]:
            self.replace(name)

    def images(self):
        return sorted(contents(self.inputs))

    def content(self, name):
        return pixels(self.inputs / name).tobytes()

    def label_files(self, name):
        stem = name.rpartition(".")[0]
        twins = [other for other in self.seen if other.rpartition(".")[0] == stem]
        file = f"{name if len(twins) > 1 else stem}.png"
        layers = [layer.name for layer in get_task(self.task).labels.predicted]
        return {layer: Path("out", FOLDERS[layer], file) for layer in layers if layer in FOLDERS}

    def labels(self, name):
        return {layer: pixels(path) for layer, path in self.label_files(name).items()}

    def predict(self, overwrite=False, kill=math.inf):
        with self.killing(kill):
            before, self.seen = self.seen, {}
            options = self.given | {"task": self.task, "tta": self.tta, "overwrite": overwrite}
            try:
                report = plantseg.predict(self.inputs, "out", **options)
            except plantseg.UsageError as error:
                assert "not the same tta" in str(error)
                return
            assert (report.counts.ok, report.exit_code) == (len(self.images()), 0)
            self.kept, self.given = self.kept | self.given, {}
            self.seen = {name: self.content(name) for name in self.images()}
            if before == self.seen and not overwrite:  # whatever was tagged, copied or saved again
                assert report.counts.reused == len(before)
            assert Path("out/cutouts").exists() or not self.kept.get("cutouts")
            assert Path("out/coco.json").exists() or not self.kept.get("coco")
            self.check()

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

    def check(self):
        """The tables are those of the label files, and all of a person's work is in use."""
        for name, row in by_image().items():
            content, labels = self.seen[name], self.labels(name)
            image = np.frombuffer(content, np.uint8).reshape(SIDE, SIDE, 3)
            own = get_task(self.task).labels.encode((sheet if "masks" in labels else field)(image))
            corrected = self.corrections.get(content, {})
            for layer in labels.keys() & (own | corrected).keys():
                assert np.array_equal(labels[layer], (own | corrected)[layer]), (name, layer)
            assert row["corrected"] == str(bool(corrected)).lower()
            assert row["verdict"] == ("corrected" if corrected else self.verdicts.get(content, ""))
            assert row.get("note", "") == self.notes.get(content, "")
            self.check_figures(name, row, labels, self.scales.get(content))

    def check_figures(self, name, row, labels, clicked):
        if "masks" in labels:
            assert int(row["plant_pixels"]) == np.count_nonzero(labels["masks"])
        else:
            assert float(row["crop_cover"]) == pytest.approx(np.mean(labels["semantics"] == CROP))
            is_accepted = row["verdict"] == "accepted"
            assert ("small_leaves" in row["flags"]) != is_accepted
        mm = clicked or self.kept.get("mm_per_pixel")
        for table, layer in self.instance_tables().items():
            found = self.instance_rows(table, name)
            areas = Counter(labels[layer][labels[layer] > 0].tolist())
            assert {key: int(own["area_px"]) for key, own in found.items()} == areas
            for key, own in found.items():
                expected = mm and pytest.approx(areas[key] * mm**2 / 100)
                assert (float(own["area_cm2"]) if own["area_cm2"] else None) == expected

    def instance_tables(self):
        plants = {"plants": "plant_instances"} if self.task == "phenobench" else {}
        return plants | {"leaves": "leaf_instances"}

    def instance_rows(self, table, name):
        key = {"plants": "plant_id", "leaves": "leaf_id"}[table]
        return {int(row[key]): row for row in rows(f"out/{table}.csv") if row["image"] == name}

    @contextmanager
    def editing(self, name):
        """Take note of the labels that a person changes, whichever program they use."""
        files, before = self.label_files(name), self.labels(name)
        saved = {layer: path.read_bytes() for layer, path in files.items()}
        yield
        for layer, now in self.labels(name).items():
            was_edited = saved[layer] in self.edits
            if files[layer].read_bytes() != saved[layer]:
                self.edits.discard(saved[layer])
                if was_edited or not np.array_equal(now, before[layer]):
                    self.edits.add(files[layer].read_bytes())
                    self.corrections.setdefault(self.seen[name], {})[layer] = now

    def correct(self):
        if self.seen:
            name = self.random.choice(sorted(self.seen))
            layer, path = next(iter(self.label_files(name).items()))
            value = 255 if layer == "masks" else WEED
            labels = pixels(path).copy()
            labels[::CELL] = self.rng.integers(0, 2, labels[::CELL].shape) * value
            with self.editing(name):
                save(path, labels)

    def save_again(self):
        if self.seen:
            name = self.random.choice(sorted(self.seen))
            path = self.random.choice(list(self.label_files(name).values()))
            with self.editing(name):
                save(path, pixels(path).astype(np.uint8), compress_level=self.random.randrange(9))

    def note(self):
        if self.seen:
            table = rows(path := Path("out/images.csv"))
            row = self.random.choice(table)
            row["note"] = self.notes[self.seen[row["image"]]] = str(self.random.random())
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, dict.fromkeys([*table[0], "note"]))
                writer.writeheader()
                writer.writerows(table)

    def review(self):
        """Edit, undo, judge or set a scale, on a folder that is up to date."""
        self.predict()
        if not self.seen:
            return
        name, session = self.random.choice(sorted(self.seen)), Session(Path("out"))
        entry = next(entry for entry in session.catalogue.entries if entry.image == name)
        content, labels = self.seen[name], self.labels(name)
        before = {table: self.instance_rows(table, name) for table in self.instance_tables()}

        def act(*actions):
            session.act(entry, Actions(result=session.describe(entry)["result"], actions=actions))

        point = [self.random.randrange(1, SIDE - 1) for _ in "xy"]
        tool = self.random.choice(["erase", "delete", "brush"])
        edit = {"kind": "edit", "view": "leaves", "tool": tool, "points": [point], "width": 2}
        match self.random.choice(["edit", "edit", "undo", "verdict", "scale"]):
            case "edit":
                with self.editing(name):
                    act(edit)
            case "undo":
                tables = contents("out", "[pl]*.csv")
                act(edit)
                act({"kind": "undo"})
                assert contents("out", "[pl]*.csv") == tables
            case "verdict" if content not in self.corrections:
                self.verdicts[content] = self.random.choice(["accepted", "rejected"])
                act({"kind": "verdict", "verdict": self.verdicts[content]})
                before = {}
            case _:
                self.scales[content] = self.random.choice([0.5, 2.0])
                act({"kind": "scale", "mm_per_pixel": self.scales[content]})
                before = {}
        self.check()
        for table, old in before.items():
            layer, new = self.instance_tables()[table], self.instance_rows(table, name)
            for key in old:
                if np.array_equal(labels[layer] == key, self.labels(name)[layer] == key):
                    assert new[key] | {"leaf_count": ""} == old[key] | {"leaf_count": ""}

    def rename(self):
        """To a free name, or by a swap."""
        one, other = (self.inputs / self.random.choice(own) for own in (self.images(), NAMES))
        other.parent.mkdir(exist_ok=True)
        if one != other:
            one.rename("spare")
            if other.exists():
                other.rename(one)
            Path("spare").rename(other)

    def replace(self, name=None):
        """All have one size and one time."""
        path = self.inputs / (name or self.random.choice(NAMES))
        path.unlink(missing_ok=True)
        os.utime(save(path, self.rng.integers(0, 256, (SIDE, SIDE, 3), np.uint8)), (1e9, 1e9))

    def tag(self):
        path = self.inputs / self.random.choice(self.images())
        kind = "TIFF" if path.read_bytes().startswith(b"II") else "BMP"
        dpi = [self.random.randrange(70, 700)] * 2
        save(path, pixels(path), format=kind, dpi=dpi, description="x" * self.random.randrange(99))

    def delete(self):
        if len(self.images()) > 1:
            (self.inputs / self.random.choice(self.images())).unlink()

    def move(self):
        here, there = Path.cwd(), Path(f"{Path.cwd()}m")
        self.random.choice([shutil.move, shutil.copytree])(here, there)
        self.monkeypatch.chdir(there)

    def copy_inputs(self):
        self.predict()
        if self.seen:
            self.inputs = Path(shutil.copytree(self.inputs, f"{self.inputs}c"))
            self.predict()

    def change_option(self):
        """It is given to one run. Later ones drop it, and the folder has to keep it."""
        name = self.random.choice(["cutouts", "coco", "tta", "mm_per_pixel"])
        if name == "tta":
            self.tta = not self.tta
        elif name != "mm_per_pixel":
            self.given[name] = not self.kept.get(name)
        elif self.task == "herbarium":  # a field's scale is part of its job
            self.given[name] = self.random.choice([None, 0.25])

    def overwrite(self):
        self.predict(overwrite=True)

    def kill(self):
        self.predict(self.random.random() < 0.4, kill=self.random.randrange(40))


@pytest.mark.parametrize("task", ["herbarium", "phenobench"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("PLANTSEG_SEQUENCES", 8))))
def test_no_work_is_lost_and_every_row_describes_its_image(seed, task, tmp_path, monkeypatch):
    (tmp_path / "p").mkdir()
    monkeypatch.chdir(tmp_path / "p")

    def extend(_, result, image, read, layers):
        return SheetMask(
            result.plant, result.confidence, leaves=sheet_leaves(image.pixels, result.plant)
        )

    # A model whose right answer is known, and that needs no network.
    answer = sheet if task == "herbarium" else field
    monkeypatch.setattr("plantseg.batch.photograph.screen", lambda *_: [])
    monkeypatch.setattr(Predictor, "open", lambda self, images=1: self)
    monkeypatch.setattr(Predictor, "map", lambda _, work, items, total: map(work, items))
    monkeypatch.setattr(
        Predictor, "read", lambda _, path, scale, digested: read_image(path, None, digested)
    )
    monkeypatch.setattr(Predictor, "predict", lambda _, image: answer(image.pixels))
    monkeypatch.setattr(Predictor, "extend", extend)
    project = Project(seed, task, monkeypatch)
    steps = ["predict", "review"] * 3 + ["correct", "kill", "rename", "change_option"] * 2
    steps += ["note", "tag", "save_again", "replace", "delete", "move", "copy_inputs", "overwrite"]
    for step in [*project.random.choices(steps, k=40), "overwrite"]:
        getattr(project, step)()
        assert project.edits <= set(contents("out").values())
