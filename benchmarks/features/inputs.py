"""The generated inputs, in the current folder. Each is made when it is first needed."""

import shutil
from pathlib import Path
from unittest.mock import patch

import cv2
import label_files
import numpy as np
import yaml
from drawn_sheets import RULERS, lay, with_barcode
from mosaic_files import write_mosaic, write_plots

import plantseg
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.task import TASK
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.io.images.read import encode_png
from plantseg.store.folder import Store
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import ACCEPTED, Verdicts

# Each is a writer of `label_files`, and the kind of shape that it is to write.
FORMATS = {
    "coco": ("coco", "polygon"),
    "coco-masks": ("coco", "mask"),
    "labelme": ("labelme", "polygon"),
    "cvat": ("cvat", "polygon"),
    "label-studio": ("label_studio", "polygon"),
    "label-studio-brush": ("label_studio", "mask"),
    "voc": ("voc", "mask"),
    "yolo": ("yolo", "polygon"),
    "points": ("table", "point"),
    "label-images": ("rasters", "mask"),
}
FINISHED = {
    "sheets": {"task": "herbarium"},
    "fields": {"task": "phenobench"},
    "photos": {"task": "phenobench"},
    "many": {"task": "herbarium", "force": True},
    "mosaic": {"task": "phenobench"},
}
TILE, PLOT = 1024, 500  # pixels of a millimetre
OUTLINE_POINTS = 40


class Inputs:
    def __init__(self, large: bool) -> None:
        self.large, self.rng = large, np.random.default_rng(int(large))

    def make(self, *names: str) -> None:
        for name in names:
            if (made := Path(f"{name}.made")).exists():
                continue
            shutil.rmtree(name, ignore_errors=True)
            Path(name).mkdir()
            if (source := name.removesuffix("-done")) != name:
                self.make(source)
                plantseg.predict(source, name, **FINISHED[source])
            elif (source := name.removesuffix("-accepted")) != name:
                self.make(source)
                plantseg.predict(source, name, **FINISHED[source])
                verdicts = Verdicts(store := Store(Path(name)))
                for record in ImageRecord.load_all(store):
                    verdicts.set_verdict(record, ACCEPTED)
            elif name in FORMATS:
                self._labelled(name)
            else:
                getattr(self, name)()
            made.touch()

    def copy_finished(self, name: str, out: Path) -> None:
        """The first run on a copy checks every file's content, so it is got out of the way."""
        shutil.copytree(name, out)
        plantseg.predict(source := name.removesuffix("-done"), out, **FINISHED[source])

    def sheets(self) -> None:
        """One scan of 6 megapixels, or six of 25, each with a ruler and a barcode."""
        size, count = ((4100, 6100), 6) if self.large else ((2050, 3050), 1)
        for number in range(count):
            image = cv2.resize(generate_sheet(self.rng, 768).image, size)
            image = lay(image, RULERS["ticks"]().pixels, size[0] / 29 / 200, place=(0.5, 0.05))
            image = with_barcode(image, f"K{number:08}", module=size[0] / 1000, place=(0.7, 0.95))
            self._save(f"sheets/{number}.jpg", image)

    def many(self) -> None:
        """So many tiny sheets that the bookkeeping shows."""
        small = [cv2.resize(generate_sheet(self.rng, 128).image, (28, 42)) for _ in range(4)]
        for number in range(600 if self.large else 20):
            self._save(f"many/{number}.jpg", small[number % len(small)])

    def metadata(self) -> None:
        lines = (
            f"{number}.jpg,Viola {number % 97},Collector {number % 31},{1900 + number % 120}\n"
            for number in range(100_000 if self.large else 20)
        )
        Path("metadata/all.csv").write_text("image,species,collector,year\n" + "".join(lines))

    def fields(self) -> None:
        """One tile or twelve, of about 150 leaves. Their labels go in `truth`."""
        for number in range(12 if self.large else 1):
            image, labels = generate_field(self.rng, TILE)
            self._save(f"fields/{number}.jpg", image)
            for layer, array in TASK.labels.encode(labels).items():
                Path("truth", layer).mkdir(parents=True, exist_ok=True)
                Path("truth", layer, f"{number}.png").write_bytes(encode_png(array))
        shutil.copytree("fields", "truth/images", dirs_exist_ok=True)

    def photos(self) -> None:
        """One photograph of 2 megapixels, or of 12."""
        self._save("photos/0.jpg", self._ground(*((3000, 4000) if self.large else (1200, 1600))))

    def mosaic(self) -> None:
        """4 or 25 megapixels, with a grid of plots in `trial`."""
        height, width = self.mosaic_size
        layout = {"tiled": True, "compress": "deflate", "zlevel": 1}
        write_mosaic(self._ground(height, width), "mosaic/0.tif", **layout)

    def trial(self) -> None:
        height, width = self.mosaic_size
        places = [(x, y) for y in range(0, height, PLOT) for x in range(0, width, PLOT)]
        boxes = [(x, y, x + 0.9 * PLOT, y + 0.9 * PLOT) for x, y in places]
        treatments = ["ABCD"[number % 4] for number in range(len(boxes))]
        write_plots(boxes, "trial/plots.gpkg", treatment=treatments)
        write_plots([(0, 0, width, height)], "trial/corners.gpkg")

    def dataset(self) -> None:
        count, size = (20, 512) if self.large else (5, 128)
        plantseg.prep(task="herbarium", synthetic=count, size=size, out="dataset")

    def recipe(self) -> None:
        settings = {"width": 8, "size": [64, 64], "epochs": 2, "batch_size": 3}
        variants = {"plain": {}, "wide": {"width": 16}}
        recipe = {"task": "herbarium", "repeats": 2, "settings": settings, "variants": variants}
        Path("recipe/study.yaml").write_text(yaml.safe_dump(recipe))

    @property
    def mosaic_size(self) -> tuple[int, int]:
        return (5000, 5000) if self.large else (2000, 2000)

    def _ground(self, height: int, width: int) -> np.ndarray:
        tile = generate_field(self.rng, TILE)[0]
        return np.pad(tile, [(0, height - TILE), (0, width - TILE), (0, 0)], "symmetric")

    def _labelled(self, name: str) -> None:
        """Three images of a megapixel with 20 plants each, or eight of 3 with 100."""
        (height, width), count, plants = (
            ((1500, 2000), 8, 100) if self.large else ((1024, 1024), 3, 20)
        )
        photo = cv2.imencode(".jpg", self._ground(height, width))[1].tobytes()
        step, kinds = height // 10, label_files.NAMES
        places = [(kinds[n % 2], n % 10 * step, n // 10 * step, step // 2) for n in range(plants)]
        angles = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
        circle = (np.stack([np.cos(angles), np.sin(angles)], 1) + 1) / 2
        larger = {
            "HEIGHT": height,
            "WIDTH": width,
            "PLANTS": {f"field{number}": places for number in range(count)},
            "SPLITS": {f"field{number}": "train" if number else "val" for number in range(count)},
            "photo": lambda name: photo + name.encode(),  # so that no two are copies
            "square": lambda x, y, side: (circle * side + (x, y)).round(2).tolist(),
        }
        with patch.multiple(label_files, **larger):
            truth = label_files.truth("field0")
            with patch.object(label_files, "truth", lambda _: truth):
                writer, geometry = FORMATS[name]
                label_files.write(getattr(label_files, writer)(geometry), Path(name))

    def _save(self, path: str, image: np.ndarray) -> None:
        grain = np.resize(self.rng.integers(0, 12, 10**6 + 3, np.uint8), image.shape)
        cv2.imwrite(path, cv2.subtract(image[..., ::-1].copy(), grain))
