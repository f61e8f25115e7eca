"""How much of a model's error goes when ten images are corrected and it is trained on them.

Usage: python benchmarks/review_loop.py DATA WORK [--model MODEL] [options for `plantseg train`]

DATA is a prepared dataset. Its training images are predicted, and the ten least confident are
corrected to their true labels through the page's requests. The page's own commands then run in the
folder WORK, and both models are scored on DATA's validation images.
"""

import argparse
import json
import os
import shlex
from pathlib import Path

import cv2
import numpy as np
from timing import PLANTSEG, measure

import plantseg
from plantseg.io.images.labels import read_ids
from plantseg.review.actions import MAX_ACTIONS
from plantseg.review.routes import create_app
from plantseg.review.session import Session
from plantseg.tasks import task_of_data

IMAGES = 10
EVERYTHING = [[-1, -1], [10**5, -1], [10**5, 10**5], [-1, 10**5]]


def edit(view, tool, points):
    return {"kind": "edit", "view": view, "tool": tool, "points": points}


def loops(region, view, add, clear="clear"):
    """Draw round each part of a region, then round its holes, then round what lies in those."""
    contours, _ = cv2.findContours(
        region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    yield from (edit(view, add, contour[:, 0].tolist()) for contour in contours)
    filled = cv2.fillPoly(np.zeros(region.shape, np.uint8), contours, 1).view(bool)
    if (holes := filled & ~region).any():
        yield from loops(holes, view, clear, add)


def sheet_edits(labels):
    yield edit("mask", "clear", EVERYTHING)
    yield from loops(labels("masks") > 0, "mask", "fill")


def field_edits(labels):
    """Plants only. Where a set has no ids, each connected patch is a plant."""
    yield edit("plants", "clear", EVERYTHING)
    semantics, plants = labels("semantics"), labels("plant_instances")
    for value, tool in ((1, "add-crop"), (2, "add-weed")):
        own = semantics == value
        ids = cv2.connectedComponents(own.view(np.uint8))[1] if plants is None else plants * own
        for plant in np.unique(ids[ids > 0]):
            drawn = list(loops(ids == plant, "plants", tool))
            first, *others = (part["points"][0] for part in drawn if part["tool"] == tool)
            yield from drawn
            yield from (edit("plants", "merge", [first, other]) for other in others)


def correct(data, edits_for):
    """Return the commands that the page then shows."""
    page = create_app(Session(Path("out")), "token").test_client()
    for number, name, *_ in page.get("/token/api/images").json[:IMAGES]:

        def labels(layer, name=name):
            path = data / "train" / layer / Path(name).with_suffix(".png")
            return read_ids(path) if path.exists() else None

        address, edits = f"/token/api/images/{number}", list(edits_for(labels))
        result = page.get(address).json["result"]
        for start in range(0, len(edits), MAX_ACTIONS):
            actions = edits[start : start + MAX_ACTIONS]
            answer = page.post(address, json={"result": result, "actions": actions})
            assert answer.status_code == 200, answer.json
    return [shlex.split(line)[1:] for _, line in page.get("/token/api/training").json["commands"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path), parser.add_argument("work", type=Path)
    parser.add_argument("--model")
    given, for_train = parser.parse_known_args()
    data, task = given.data.absolute(), task_of_data(given.data)
    given.work.mkdir(parents=True), os.chdir(given.work)

    start = plantseg.predict(data / "train/images", "out", task=task, model=given.model, force=True)
    prep, train, _ = correct(data, sheet_edits if task == "herbarium" else field_edits)
    measure(*PLANTSEG, *prep)
    before = os.times()
    run = json.loads(measure(*PLANTSEG, *train, *for_train, "--json").printed)
    print(f"Trained for {sum(os.times()[2:4]) - sum(before[2:4]):.0f} s of CPU: {run['details']}")
    old, new = (
        plantseg.evaluate(data, model=model, out=name).metrics
        for name, model in (("before", start.model.name), ("after", run["model"]["name"]))
    )
    for name, value in old.items():
        if value is not None and new[name] is not None:
            print(f"{name:16} {value:8.3f} -> {new[name]:8.3f}")
