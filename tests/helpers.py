import csv
import html
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from plantseg.io.images.read import LoadedImage
from plantseg.store.folder import Store
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import Verdicts
from plantseg.task.measure import FullSizeImage
from plantseg.task.predict import PredictOptions
from plantseg.tasks import get_task


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def save(path, array, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(path, **options)
    return path


def contents(folder, pattern="*"):
    files = [path for path in Path(folder).rglob(pattern) if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def sets(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def interrupted(arguments, ready, signal):
    """Run plantseg in another process, signal it once `ready()`, and return its exit code."""
    command = [sys.executable, "-m", "plantseg", *map(str, arguments), "--precision", "fp32"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=os.environ) as process:
        while process.poll() is None and not ready():
            time.sleep(0.005)
        process.send_signal(signal)
    return process.returncode


def processor_of(model):
    return get_task(model.spec.task).processor(model.spec, PredictOptions())


def measured(task, result):
    """The rows that `predict` would write for a result whose image does not matter."""
    image = LoadedImage(np.zeros((1, 1, 3), np.uint8), getattr(result, "size", (1, 1)))
    return get_task(task).measurements["predict"][0].measure(FullSizeImage(image), result)


def by_image(folder="out"):
    return {row["image"]: row for row in rows(f"{folder}/images.csv")}


def listed_in_report(heading, folder="out"):
    """The names that report.html lists under a heading, by flag. Each flag must have a reason."""
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    part = page.partition(f"<h2>{heading}</h2>")[2].partition("<h2>")[0]
    lists = re.findall(r"<code>(\w+)</code>: [A-Z].*?\.</summary>(.*?)</details>", part, re.DOTALL)
    return {
        word: html.unescape(", ".join(re.findall("<p>(.*?)</p>", names))).split(", ")
        for word, names in lists
    }


def judge(image, verdict):
    store = Store(Path("out"))
    Verdicts(store).set_verdict(ImageRecord.load(store, image), verdict)


def correct(path, side=10):
    """Replace a label image by one square, as a person's correction, and return its bytes."""
    drawn = np.zeros_like(pixels(path))
    drawn[:side, :side] = 255 if drawn.dtype == np.uint8 else 1
    return save(path, drawn).read_bytes()


def example_of(model, pixels, labels):
    """The training example of a whole image, without augmentation."""
    from plantseg.training.dataset import ExampleDataset  # it imports torch
    from plantseg.training.mixture import Mixture

    image = LoadedImage(pixels, pixels.shape[:2])
    return ExampleDataset(model, Mixture([])).example(image, labels)
