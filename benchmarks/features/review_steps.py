"""The server's part of each step on the review page. review_page.py times the browser's too."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import floors
from inputs import Inputs

from plantseg.review.pictures import LARGEST_PREVIEW, coarsest_step
from plantseg.review.routes import create_app
from plantseg.review.session import Session

# Each is an input, a view, one of its tools, and the label files of the first image.
REVIEWS = {
    "review-sheets": ("sheets", "mask", "erase", "out/0.png"),
    "review-photos": ("photos", "plants", "clear", "out/*/0.png"),
    "review-many": ("many", "mask", "erase", "out/0.png"),
}


def review_steps(review: tuple[str, ...], inputs: Inputs) -> Iterator[tuple[str, float, float]]:
    """Yield each step's name, seconds and floor."""
    source, view, tool, labels = review
    inputs.make(f"{source}-done")
    shutil.rmtree(out := Path("out"), ignore_errors=True)
    inputs.copy_finished(f"{source}-done", out)
    Session(out)  # the first pays for its imports
    sessions, image = [], f"{source}/0.jpg"

    def step(name: str, work: object, *reads: str, side: int | None = None) -> tuple:
        before, seconds = floors.modified(out), floors.seconds_of(work)
        written = [path for path, time in floors.modified(out).items() if before.get(path) != time]
        reading = floors.seconds_of(lambda: floors.read(*reads, side=side))
        return name, seconds, reading + floors.writing(written)

    def request(path: str, **body: object) -> object:
        answer = http.post(f"/_/api/{path}", json=body) if body else http.get(f"/_/api/{path}")
        assert answer.status_code == 200, answer.text
        return answer.json

    def act(action: dict) -> None:
        request(first, result=request(first)["result"], actions=[action])
        sessions[0].poll(finish=True)

    records = ("out/.plantseg/*.jsonl", "out/images.csv")
    yield step("start", lambda: sessions.append(Session(out)), *records)
    http = create_app(sessions[0], "_").test_client()
    yield step("list the images", lambda: (request("folder"), request("images")), *records)
    first = next(f"images/{row[0]}" for row in request("images") if row[1] == "0.jpg")
    yield step("a thumbnail", lambda: request(f"{first}/thumbnail"), image, labels, side=400)
    height, width = floors.cv2.imread(image).shape[:2]
    for name, zoom, side in (
        ("show an image", coarsest_step((height, width)), LARGEST_PREVIEW),
        ("zoom to full size", 1, None),
    ):
        paths = [f"{first}/{kind}/{zoom}/0/0" for kind in ("picture", f"overlay/{view}")]
        yield step(name, lambda paths=paths: list(map(request, paths)), image, labels, side=side)
    points = [(width * x // 10, height * y // 10) for x, y in ((3, 3), (7, 3), (5, 7))]
    edit = {"kind": "edit", "view": view, "tool": tool, "points": points, "width": width // 20 + 1}
    yield step("edit, measure and save", lambda: act(edit), labels)
    yield step("accept", lambda: act({"kind": "verdict", "verdict": "accepted"}), *records)
