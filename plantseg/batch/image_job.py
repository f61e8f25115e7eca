"""One image of a batch as a unit of work: whether it needs doing, and doing it."""

import errno
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, cast

from plantseg.batch.illustrations import Illustrations
from plantseg.batch.long_tables import has_long_tables, save_long_tables
from plantseg.batch.measuring import cutout, derive, forget, measure
from plantseg.batch.mosaic_job import MosaicJob
from plantseg.batch.outputs import CUTOUT
from plantseg.batch.plan import Plan
from plantseg.batch.thumbnails import Thumbnails
from plantseg.errors import BadFileError, PlantsegError
from plantseg.inference.screening import screen
from plantseg.io.images.read import encode_png, read_image
from plantseg.io.tables.write import ok_row
from plantseg.runtime.files import stamp
from plantseg.runtime.stopping import Stopped
from plantseg.store.folder import Draft, Owner
from plantseg.store.images import (
    IMAGE,
    FileIdentity,
    ImageData,
    changed_alone,
    identify,
    same_content,
    source_stamp,
)
from plantseg.store.journal import Record, Unit, Written
from plantseg.store.verdicts import ACCEPTED, CORRECTED
from plantseg.task.labels import AS_WRITTEN, Sample
from plantseg.task.measure import FLAGS

# These concern one file's name. Any other, such as a full disk, ends the batch.
BAD_NAME = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.EILSEQ)


class Outcome(NamedTuple):
    image: str
    error: str | None = None
    reused: bool = False  # its labels are an earlier run's, or a person's


def attempt(image: str, work: Callable[[], bool | None]) -> Outcome:
    """`work` returns true if it reused the image's labels."""
    try:
        return Outcome(image, reused=bool(work()))
    except BadFileError as error:
        return Outcome(image, str(error))
    except MemoryError:
        return Outcome(image, f"{image} does not fit in memory")
    except OSError as error:
        if error.errno not in BAD_NAME:
            raise
        return Outcome(image, f"cannot write {error.filename}: {error.strerror}")
    except (PlantsegError, Stopped):
        raise
    except Exception as error:  # what a decoder raises on a hostile file is not documented
        return Outcome(image, f"cannot process {image}: {type(error).__name__}: {error}")


@dataclass(frozen=True)
class ImageJob:
    plan: Plan
    mosaics: MosaicJob
    thumbnails: Thumbnails
    illustrations: Illustrations
    _sources: dict[str, FileIdentity] = field(default_factory=dict)

    def is_finished(self, image: str) -> bool:
        """The quick test, which reads no file. `run` looks closer at an image that fails it."""
        store = self.plan.store
        record = store.get(Unit(IMAGE, image))
        with suppress(OSError):
            return (
                record is not None
                and self._has_everything(record)
                and record.data["source"]["stamp"] == source_stamp(self.plan.root / image)
                and all(stamp(store.folder / n) == w.stamp for n, w in record.files.items())
            )
        return False

    def needs_network(self, image: str) -> bool:
        """A guess, so that a folder that was only copied or corrected does not load the model."""
        record, now = self.plan.store.get(Unit(IMAGE, image)), stamp(self.plan.root / image)
        if record is None or not self._is_this_jobs(record) or now is None:
            return not self.plan.too_coarse(image)
        measurements = self.plan.outputs.measurements
        if any(m.layer and m.name not in record.data["measurements"] for m in measurements):
            return True
        return record.data["source"]["stamp"][0] != now[0] and not self.plan.too_coarse(image)

    def run(self, image: str) -> Outcome:
        """Bring an image's files and rows up to date. A bad file fails alone."""
        return attempt(image, partial(self._update, image))

    def source(self, image: str) -> FileIdentity:
        """What the image holds now. A mosaic is hashed only once, as that takes long."""
        record = self.plan.store.get(Unit(IMAGE, image))
        known = self._sources.get(image) or (record.data.get("source") if record else None)
        source = identify(self.plan.root / image, known)
        if image in self.plan.outputs.mosaics:
            self._sources[image] = source
        return source

    def has_results(self, image: str, source: FileIdentity) -> bool:
        """Whether an image of that content was finished before, with all that is asked for now."""
        record, path = self.plan.store.get(Unit(IMAGE, image)), self.plan.root / image
        if record is None or not self._has_everything(record):
            return False
        return same_content(record.data["source"], source, path)

    def start_afresh(self, image: str) -> None:
        """For --overwrite: keep only what was reviewed, and set other people's files aside."""
        store = self.plan.store
        record = store.get(Unit(IMAGE, image))
        if record and self.plan.verdicts.of(record) not in (ACCEPTED, CORRECTED):
            store.discard(record.unit)
        for name in self.plan.outputs.of(image).values():
            if store.owner(name) is Owner.FOREIGN:
                store.set_aside(name)

    def _is_this_jobs(self, record: Record) -> bool:
        plan, data = self.plan, record.data
        return (
            record.key == plan.key
            and data.get("own_scale") == plan.own_scale(record.unit.name)
            and (not data.get("resolution") or data["allow_coarse"] == plan.options.allow_coarse)
        )

    def _has_everything(self, record: Record) -> bool:
        outputs, image = self.plan.outputs, record.unit.name
        wanted = [
            n for kind, n in outputs.of(image).items() if kind not in outputs.for_mosaics.maps
        ]
        return (
            self._is_this_jobs(record)
            and record.data["mosaic"] == self.mosaics.key(image)
            and all(m.name in record.data["measurements"] for m in outputs.measurements)
            and all(name in record.files for name in wanted)
            and all(x.name in record.data["layers"] for x in outputs.layers if x.optional)
            and has_long_tables(record)
        )

    def _update(self, image: str) -> bool:
        """Redo as little as possible, and return whether the labels were reused."""
        plan, store, unit = self.plan, self.plan.store, Unit(IMAGE, image)
        path, before = plan.root / image, store.get(unit) or Record(unit)
        source = self.source(image)
        if before.data and (
            not same_content(before.data["source"], source, path)
            or changed_alone(before, source, store.folder)
        ):
            store.discard(unit)  # now, so that no stale file stays if the new image is unreadable
            before = Record(unit)

        if before.data and before.data["model"]["hash"] == plan.model.identity.hash:
            before.data["model"]["name"] = plan.model.identity.name  # it may have moved

        layers = plan.outputs.layers_of(image)
        for file in (store.folder / name for name in layers.values()):
            if not stamp(file) and os.path.lexists(file):
                raise BadFileError(f"cannot follow the link {file}; is its disk plugged in?")
        present = {n: now for n, w in before.files.items() if (now := store.inspect(n, w))}
        labels = {name: present[name] for name in layers.values() if name in present}
        corrected = any(written.edit for written in labels.values())
        accepted = plan.verdicts.of(before) == ACCEPTED and plan.outputs.match(before)
        if accepted:  # it is this job's from now on, whichever model made it
            before = replace(before, key=plan.key)
            before.data["own_scale"] = plan.own_scale(image)
            before.data["allow_coarse"] = plan.options.allow_coarse
        # The recorded rows hold as long as the labels are those that they were measured from.
        same = {name for name, now in labels.items() if now.edit == before.files[name].edit}
        changed = {layer for layer, name in layers.items() if name not in same}
        rows_hold = self._is_this_jobs(before) and changed <= {plan.optional_layer}
        optional = layers.get(plan.optional_layer or "")
        # Unless a person drew it, the optional layer is predicted whenever its rows are made.
        if optional in labels and not labels[optional].edit and (changed or not rows_hold):
            del labels[optional], present[optional]
        if rows_hold and (
            changed or any(w.edit != before.files[n].edit for n, w in present.items())
        ):
            for measurement in plan.task.measurements[plan.request.command]:
                if measurement.layer:  # whether or not this run asks for it
                    forget(measurement, cast(ImageData, before.data))
        if rows_hold and image not in plan.outputs.mosaics:
            derive(plan.outputs.measurements, cast(ImageData, before.data))

        with store.write(unit, plan.key) as draft:
            if rows_hold and self._has_everything(before) and len(present) == len(before.files):
                draft.kept, draft.data = present, before.data | {"source": source}
                return True
            rows_hold &= bool(layers) and image not in plan.outputs.mosaics
            draft.kept = present if rows_hold else labels if corrected or accepted else {}
            data = ImageData(
                source=source,
                layers=layers,
                model=before.data.get("model", {}),
                measurements=before.data["measurements"] if rows_hold else [],
                mosaic=self.mosaics.key(image),
                tables=before.data["tables"] if rows_hold else {"images": [{}]},
                dpi=None,
                own_scale=plan.own_scale(image),
                allow_coarse=plan.options.allow_coarse,
            )
            if optional:
                data["optional"] = plan.optional_layer
            if image in plan.outputs.mosaics:
                self.mosaics.make(image, draft, data, corrected or bool(accepted and layers))
                save_long_tables(image, draft, data)
            else:
                self._make(image, draft, data, draft.kept)
            data["tables"]["images"][0]["corrected"] = corrected
            draft.data = dict(data)
        return corrected or rows_hold

    def _make(self, name: str, draft: Draft, data: ImageData, kept: Mapping[str, Written]) -> None:
        """A person's correction outranks the model, and a layer that is missing is predicted."""
        plan, path = self.plan, self.plan.root / name
        labels, image = plan.task.labels, plan.predictor.read(path, plan.resampling(name))
        files = {k: draft.folder / n for k, n in data["layers"].items() if n in kept}
        result, any_kept, optional = None, bool(files), plan.optional_layer
        missing = data["layers"].keys() - files.keys() - {optional}
        if not any_kept or missing:
            if not any_kept:
                flags = screen(plan.model, image, path, plan.request.force)
                data["tables"]["images"][0][FLAGS] = flags
            result = plan.predictor.predict(image)
            data["model"] = plan.made_by(image.resolution)
            arrays = labels.encode(result) if data["layers"] else {}
            for layer in missing:
                files[layer] = draft.path(data["layers"][layer])
                files[layer].write_bytes(encode_png(arrays[layer]))
        if any_kept:
            result = labels.read(Sample(name, path, files), image.size, AS_WRITTEN)
        if optional and optional not in files:
            result = plan.predictor.extend(result, image, partial(read_image, path))
            if second := plan.task.second_model:
                data["tables"]["images"][0][str(second.column)] = plan.predictor.extender_name
            if file := data["layers"].get(optional):
                draft.path(file).write_bytes(encode_png(labels.encode(result)[optional]))

        if file := plan.outputs.of(name).get(CUTOUT):
            draft.path(file).write_bytes(cutout(read_image(path).pixels, labels.foreground(result)))
        measure(plan.outputs.measurements, image, result, data)
        data["tables"]["images"][0] |= ok_row(name, image.size)
        data["resolution"] = image.resolution
        data["dpi"] = list(image.dpi) if image.dpi else None
        self.thumbnails.offer(name, data, image, result)
        self.illustrations.offer(name, data, image)
