"""Decide a batch's classes again from the examples that a person clicks. No network runs."""

import heapq
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.batch.clicks import EXAMPLES_TABLE, Click, ClickTable
from plantseg.batch.example_folder import given_examples
from plantseg.batch.stored_tables import predicted_of
from plantseg.io.tables.write import Row
from plantseg.review.cache import Cache
from plantseg.review.catalogue import UNREVIEWED, Catalogue, Entry
from plantseg.review.folder import Folder
from plantseg.review.next_steps import Words, predict_again, present_model
from plantseg.review.session import Session
from plantseg.review.worker import Worker
from plantseg.runtime.files import json_digest, stamp
from plantseg.store.journal import Unit
from plantseg.store.locks import is_running
from plantseg.store.paths import is_same_file
from plantseg.store.records import ImageRecord
from plantseg.task.classify import ClassOptions, Decisions

TAUGHT = Unit("review", "taught")  # its key is a digest of the examples that were last applied
SEARCHED, OFFERED = 200, 100  # so many of the least confident images give so many plants
MOST_SHOWN = 5000  # changes on one image
WAIT = 0.5  # seconds between looks at a folder that another job is writing


class Teaching:
    def __init__(self, session: Session) -> None:
        self._folder, self._catalogue = session.folder, session.catalogue
        self.examples = ClickTable(self._folder.store.folder / EXAMPLES_TABLE)
        self.worker, self._writing = Worker(), threading.Lock()
        self._first: dict[tuple[str, str], Decisions] = {}  # by image and model, before any click
        self._changes: dict[str, np.ndarray] = {}  # by image: (N, 2), x and y
        self._doubtful = Cache[list[list[float]]](1)

    @property
    def classes(self) -> list[str]:
        """There are none if the folder cannot be taught."""
        classifier = None if self._folder.remote else self._folder.task.classifier
        return list(classifier.classes) if classifier and self._folder.batch.outputs.layers else []

    def follow(self) -> None:
        """Call it when the examples have changed. Those that come meanwhile share the next run."""
        self.worker.start(self._decide)

    def status(self) -> dict[str, Any]:
        """This also takes up examples that were typed in, or that an earlier server left."""
        worker, catalogue = self.worker, self._catalogue
        if not (worker.is_busy or worker.error or self._is_applied()):
            self.follow()
        is_busy, changes = worker.is_busy, self._changes
        return {
            "busy": is_busy,
            "line": worker.line,
            "error": worker.error,
            "warnings": [text for text in worker.warnings if "examples" in text],
            "examples": len(self.examples.rows),
            "changed": sum(map(len, changes.values())),
            "changes": [[catalogue.named(x).number, *at[0].tolist()] for x, at in changes.items()],
            "doubtful": self._doubtful.get("", catalogue.revision, self._least_sure),
        }

    def changes_in(self, image: str) -> list[list[float]]:
        """The places of the plants whose class the examples have changed, since review began."""
        return list(self._changes[image][:MOST_SHOWN].tolist()) if image in self._changes else []

    def forget_changes(self) -> None:
        self._first, self._changes = {}, {}

    def predict(self, worker: Worker, options: Words, model: str | Path | None = None) -> None:
        """Predict the batch again once any other job is over, as that may change its model."""
        folder = self._folder
        with self._writing:
            while _is_taken(folder):
                worker.line = "Waiting for predict to finish"
                worker.pause(WAIT)
            words = predict_again(folder, model or present_model(folder, self._catalogue))
            worker.run([*words, *options])
        with folder.locked():
            self._catalogue.read_table(folder)

    def _is_applied(self) -> bool:
        key = json_digest(self.examples.rows)
        return not self.examples.is_from_review or self._folder.store.is_done(TAUGHT, key)

    def _decide(self) -> None:
        folder = self._folder
        with folder.locked():
            if self._is_applied():
                return
            options = self._take_over_examples()
            key, written = json_digest(self.examples.rows), stamp(self.examples.path)
        for record in self._undecided():
            if (own := (record.image, record.model.hash)) not in self._first:
                self._first[own] = decisions_of(folder, record)
        self.predict(self.worker, options)
        with folder.locked():
            # A click and its undo leave the rows as they were, but the run may have read it.
            is_current = stamp(self.examples.path) == written
            with folder.store.write(TAUGHT, key if is_current else ""):
                pass
        changes = {
            record.image: _changed(first, decisions_of(folder, record))
            for record in self._undecided()
            if (first := self._first.get((record.image, record.model.hash)))
        }
        self._changes = {image: places for image, places in changes.items() if len(places)}

    def _take_over_examples(self) -> Words:
        """The option that applies the clicks. The folder's earlier examples are added to them."""
        folder, table, request = self._folder, self.examples, self._folder.batch.request
        assert isinstance(request, ClassOptions)
        out, given = folder.store.folder, request.examples
        if given and (is_same_file(given, out) or is_same_file(given, table.path)):
            return []
        earlier = example_rows(folder, self._catalogue, table)
        known = {(row["image"], row["x"], row["y"]) for row in table.rows}
        if new := [row for row in earlier if (row["image"], row["x"], row["y"]) not in known]:
            table.write([*new, *table.rows])  # the later of two marks on a plant decides
        return ["--examples", str(table.path)]

    def _unreviewed(self) -> list[Entry]:
        catalogue = self._catalogue
        return [e for e in catalogue.entries if catalogue.state(self._folder, e) == UNREVIEWED]

    def _undecided(self) -> Iterator[ImageRecord]:
        """The images whose classes the examples decide."""
        records = (ImageRecord.load(self._folder.store, e.image) for e in self._catalogue.entries)
        return (record for record in records if record and not record.is_reviewed)

    def _least_sure(self) -> list[list[float]]:
        """For each plant: its image's number, and its x and y."""
        found: list[list[float]] = []
        for entry in heapq.nsmallest(SEARCHED, self._unreviewed(), lambda e: e.confidence or 1):
            if record := ImageRecord.load(self._folder.store, entry.image):
                places, _, doubts = decisions_of(self._folder, record)
                worst = [i for i in np.argsort(-doubts)[:OFFERED] if doubts[i] > 0]
                found += ([float(doubts[i]), entry.number, *places[i].tolist()] for i in worst)
        return [plant[1:] for plant in heapq.nlargest(OFFERED, found)]


def example_rows(folder: Folder, catalogue: Catalogue, table: ClickTable) -> list[Row]:
    """The folder's `--examples`, of whatever kind, as rows for this table."""
    if not isinstance(request := folder.batch.request, ClassOptions):
        return []
    out, images = folder.store.folder, {entry.image for entry in catalogue.entries}
    found = given_examples(request, folder.task, out, folder.root, images, catalogue.mosaics)
    return [
        table.row(folder.root / image, Click(name, x, y, offered=offered))
        for image, own in found.items()
        for y, x, name, offered in own
    ]


def decisions_of(folder: Folder, record: ImageRecord) -> Decisions:
    """The model's, whatever a person has corrected since."""
    assert folder.task.classifier
    return folder.task.classifier.decisions(predicted_of(record, folder.store.folder))


def _is_taken(folder: Folder) -> bool:
    with folder.locked():
        return is_running(folder.store.folder)


def _changed(before: Decisions, after: Decisions) -> np.ndarray:
    """(N, 2): where a plant came, went or changed class. Its id may change, but not its centre."""
    both = np.vstack([np.column_stack([own.places, own.classes]) for own in (before, after)])
    plants, counts = np.unique(both, axis=0, return_counts=True)
    return np.unique(plants[counts == 1, :2], axis=0)
