"""The count error after a person has taught and trained through the review page's own requests.

Usage: python benchmarks/teach_by_clicks.py SET WORK [--patches N] [--no-teach] [options of predict]

SET has images/ and a points.csv of every crop, which stands in for the person. They mark some
mistakes in the gallery's first image, and then the plants that the page is least sure of. Then they
count the crops in a window of each of the first images, train, and take the model. What they
clicked, windows included, is not scored.
`--patches` trains for so many, in place of the page's time limit.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from timing import PLANTSEG, measure

from plantseg.review import next_steps
from plantseg.review.learning import Learning
from plantseg.review.routes import create_app
from plantseg.review.session import Session

MISTAKES, ROUNDS, ANSWERS = 8, 6, 4  # the batch is decided again after each round of answers
WINDOWS, SIDE, NEAR = 3, 490, 20


class Person:
    def __init__(self, points):
        session = Session(Path("out"))
        self.points, self.learning = points, Learning(session)
        self.page = create_app(session, "token", self.learning).test_client()
        self.names = {number: name for number, name, *_ in self.get("images")}
        self.clicks, self.boxes, self.stages = 0, [], []

    def get(self, path):
        return self.page.get(f"/token/api/{path}").json

    def click(self, number, kind, *points, **others):
        action = {"kind": kind, "points": np.int32(points).tolist(), "width": 8, **others}
        answer = self.page.post(f"/token/api/marks/{number}", json={"actions": [action]})
        assert not answer.json["notices"], answer.json
        self.clicks += len(points)

    def correct(self):
        number, image, *_ = self.get("images")[0]
        plants = (
            pd.read_csv("out/plants.csv").query("image == @image").sample(frac=1, random_state=0)
        )
        shown = plants[["x", "y", "class"]].itertuples(index=False)
        wrong = [(number, x, y) for x, y, name in shown if name != self.class_at(image, x, y)]
        self.mark(wrong[:MISTAKES], offered=False)

    def answer(self):
        for _ in range(ROUNDS):
            self.mark(self.get("teaching")["doubtful"][:ANSWERS], offered=True)

    def mark(self, plants, offered):
        for number, *place in plants:
            image, place = self.names[number], np.array(place)
            self.click(number, "example", place, name=self.class_at(image, *place), offered=offered)
            self.boxes.append((image, place - NEAR, place + NEAR))
        self.wait(self.learning.teaching.worker)

    def class_at(self, image, x, y):
        return "crop" if np.hypot(*(self.points[image] - (x, y)).T).min() < NEAR else "weed"

    def train(self):
        for number, image, *_ in self.get("images")[:WINDOWS]:
            corners, own = np.array([(0, 0), (SIDE, SIDE)]), self.points[image]
            self.click(number, "window", *corners)
            self.boxes.append((image, *corners))
            for point in own[inside(own, *corners)]:
                self.click(number, "count", point)
        for order in ("start", "take"):
            self.page.post(f"/token/api/training/{order}")
            self.wait(self.learning.training.worker)
            if trained := self.get("training")["trained"]:
                print("The page compares:", *trained["parts"])

    def wait(self, worker):
        worker.wait()
        assert not worker.error, worker.error

    def note(self, stage):
        crops = pd.read_csv("out/plants.csv").query("`class` == 'crop'")
        self.stages.append((stage, places_in(crops), self.clicks, sum(os.times()[:4])))

    def unclicked(self, places):
        """The number of places in each image."""
        places = {image: places.get(image, np.zeros((0, 2))) for image in self.points}
        for image, *corners in self.boxes:
            places[image] = places[image][~inside(places[image], *corners)]
        return pd.Series({image: len(own) for image, own in places.items()})

    def report(self):
        true, start = self.unclicked(self.points), self.stages[0][-1]
        print(f"{true.sum()} crops are scored:", true.to_dict())
        for stage, crops, clicks, seconds in self.stages:
            errors = self.unclicked(crops) - true
            error, spent = errors.abs().sum() / true.sum(), seconds - start
            print(f"{stage}: {error:.1%}, {clicks} clicks, {spent:.0f} s of CPU", errors.tolist())


def inside(places, first, last):
    return ((places >= first) & (places < last)).all(1)


def places_in(table):
    return {image: own[["x", "y"]].to_numpy() for image, own in table.groupby("image")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path), parser.add_argument("work", type=Path)
    parser.add_argument("--patches", type=int, help="0 skips the training")
    parser.add_argument("--teach", action=argparse.BooleanOptionalAction, default=True)
    given, for_predict = parser.parse_known_args()
    if given.patches:
        size, untimed = f"epoch_size={given.patches}", next_steps.FROM_CLICKS[2:]
        next_steps.FROM_CLICKS = [size if x.startswith("epoch_size") else x for x in untimed]
    table, images = pd.read_csv(given.set / "points.csv"), (given.set / "images").absolute()
    given.work.mkdir(parents=True, exist_ok=True), os.chdir(given.work)
    measure(*PLANTSEG, "predict", images, "--out", "out", "--task", "phenobench", *for_predict)
    person = Person(places_in(table))
    person.note("Before")
    if given.teach:
        person.correct(), person.note("Mistakes marked")
        person.answer(), person.note("Least sure marked")
    if given.patches != 0:
        person.train(), person.note("Trained")
    person.report()
