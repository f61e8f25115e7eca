"""A new model beside the folder's present results, in pictures and in counts."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from plantseg.batch.clicks import EXAMPLES_TABLE, Click, ClickTable
from plantseg.datasets.facts import SCALE_COLUMN
from plantseg.imaging.scale import COLUMN
from plantseg.imaging.tiling import box_window, overlaps
from plantseg.io.images.files import copy_image, copy_name
from plantseg.io.images.read import encode_png
from plantseg.io.tables.write import write_table
from plantseg.review.catalogue import UNREVIEWED, Filters
from plantseg.review.next_steps import Round, Words, predict_with
from plantseg.review.pictures import Tile, coarsest_step
from plantseg.review.session import Session
from plantseg.review.teaching import decisions_of, example_rows
from plantseg.review.windows import HELD_OUT, Counted, mm_per_pixel, pixels_in
from plantseg.review.worker import Worker
from plantseg.runtime.files import BOOKKEEPING
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import ACCEPTED, CORRECTED

PLACE = f"{BOOKKEEPING}/comparison"
SIDES = ("before", "after")
MOST_WINDOWS, IMAGES = 6, 3
MARGIN = 512  # pixels round a window, as the plants nearby help to tell the crop from weeds
PICTURE = 720  # pixels along the longer side


@dataclass(frozen=True)
class Part:
    """A window with its clicks, or else a whole image."""

    record: ImageRecord
    box: Click | None = None
    points: Sequence[Click] = ()

    @property
    def surroundings(self) -> Click:
        assert self.box
        (_, x, y, width, height, _), (bottom, right) = self.box, self.record.size
        left, top = max(x - MARGIN, 0), max(y - MARGIN, 0)
        right, bottom = min(x + width + MARGIN, right), min(y + height + MARGIN, bottom)
        return Click("", left, top, right - left, bottom - top)

    def in_cutout(self, record: ImageRecord) -> "Part":
        """The same ground, in the image that was made of its `surroundings`."""
        if not self.box:
            return Part(record)
        _, left, top, *_ = self.surroundings
        box, *points = (c._replace(x=c.x - left, y=c.y - top) for c in (self.box, *self.points))
        return Part(record, box, points)


def parts_to_compare(session: Session, windows: Sequence[Counted]) -> list[Part]:
    """Windows, or else the least confident images that are still unreviewed.

    Those that are held out come first, but they may not show the fault that was trained on.
    """
    catalogue, folder = session.catalogue, session.folder
    if chosen := sorted(windows, key=lambda window: window.box.name != HELD_OUT):
        # Clicks may have changed their results while training ran.
        return [Part(folder.record(x.record.image), x.box, x.points) for x in chosen[:MOST_WINDOWS]]
    names = (row[1] for row in catalogue.select(folder, Filters(state=UNREVIEWED)))
    photographs = [name for name in names if name not in catalogue.mosaics]
    return [Part(folder.record(name)) for name in photographs[:IMAGES]]


def compare(
    session: Session, worker: Worker, parts: Sequence[Part], this: Round
) -> list[dict[str, Any]]:
    """Predict the parts with the round's model, and save a picture of each for both `SIDES`."""
    place = session.folder.store.folder / PLACE
    shutil.rmtree(place, ignore_errors=True)
    if not parts:
        return []
    (inputs := place / "images").mkdir(parents=True)
    names = [_save(session, part, inputs, number) for number, part in enumerate(parts)]
    words = predict_with(session.folder, [inputs], place / "results", this.model)
    if parts[0].record.model.scales:
        scales = [mm_per_pixel(session, part.record) for part in parts]
        rows = [{"image": x, SCALE_COLUMN: mm} for x, mm in zip(names, scales, strict=True)]
        write_table(table := place / "scales.csv", list(rows[0]), rows)
        words += "--metadata", str(table), "--mm-per-pixel", COLUMN + SCALE_COLUMN
    worker.run([*words, "--force", *_label_options(session, place)])

    other, found = Session(place / "results"), []
    for number, (part, name) in enumerate(zip(parts, names, strict=True)):
        row: dict[str, Any] = {"image": part.record.image, "clicked": len(part.points) or None}
        row["held_out"] = _is_held_out(session, part)
        pairs = (session, part), (other, part.in_cutout(other.folder.record(name)))
        for side, (shown_by, own) in zip(SIDES, pairs, strict=True):
            _picture(shown_by, own, this.layer).save(place / f"{number}-{side}.jpg", quality=88)
            row[side] = _crops(shown_by, own)
        found.append(row)
    return found


def _save(session: Session, part: Part, folder: Path, number: int) -> str:
    if part.box:
        pixels = pixels_in(session, part.record, part.surroundings.window)
        (path := folder / f"{number}.png").write_bytes(encode_png(pixels))
    else:
        path = folder / f"{number}{Path(copy_name(part.record.image)).suffix}"
        copy_image(session.folder.image_file(part.record.image), path)
    return path.name


def _is_held_out(session: Session, part: Part) -> bool:
    """A window's plants are labels all the same if their image or area was checked."""
    record, box, verdicts = part.record, part.box, session.folder.verdicts
    if not box or box.name != HELD_OUT:
        return not box
    if not record.mosaic:
        return verdicts.of(record) not in (ACCEPTED, CORRECTED)
    areas = verdicts.remarks(record).areas_checked_on(record.prediction_digest)
    return not any(overlaps(box_window(area), box.window) for area in areas)


def _label_options(session: Session, place: Path) -> Words:
    """The options that the folder keeps, and that change its labels."""
    batch = session.folder.batch
    request, classifier = batch.request, batch.task.classifier
    words = [request.flag(m.switch) for m in batch.asked if m.layer and m.switch]
    words += [request.flag("allow_coarse")] * request.allow_coarse
    for name, field in classifier.options.model_fields.items() if classifier else ():
        value = getattr(request, name)
        if isinstance(value, bool) and value != field.default:
            words.append(request.flag(name, on=value))
    # The examples may name their images as inputs, which they are not in this run.
    table = ClickTable(place / EXAMPLES_TABLE)
    if rows := example_rows(session.folder, session.catalogue, table):
        table.write(rows)
        words += request.flag("examples"), str(table.path)
    return words


def _crops(session: Session, part: Part) -> int | None:
    if not part.box:
        return None
    places, classes, _ = decisions_of(session.folder, part.record)
    return sum(part.box.holds(x + 0.5, y + 0.5) for x, y in places[classes == 1].tolist())


def _picture(session: Session, part: Part, layer: str | None) -> Image.Image:
    record, box, pictures = part.record, part.box, session.pictures
    tile = Tile.of(record.size, coarsest_step(record.size), 0, 0)
    tile = Tile(box.window, (box.height, box.width), whole=False) if box else tile
    views = session.folder.task.editor.views_of(record.layers)
    view = next((view for view in views if view.needs == layer), views[0])
    picture = Image.open(BytesIO(pictures.picture(record, tile)))
    overlay = Image.open(BytesIO(pictures.overlay(record, view, tile))).convert("RGBA")
    picture.paste(overlay, mask=overlay)
    zoom = PICTURE / max(picture.size)
    shown = picture.resize(
        (max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1))
    )
    for _, x, y, *_ in part.points:
        assert box
        centre = (x + 0.5 - box.x) * zoom, (y + 0.5 - box.y) * zoom
        ImageDraw.Draw(shown).circle(centre, 6, "white", "black", 2)
    return shown
