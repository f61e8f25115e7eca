"""One image of a batch as a unit of work, which fails alone if its file is bad."""

import errno
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from plantseg.batch.illustrations import Illustrations
from plantseg.batch.mosaic.stages import MosaicStages
from plantseg.batch.photograph import Photograph
from plantseg.batch.plan import Plan
from plantseg.batch.thumbnails import Thumbnails
from plantseg.batch.update import ReviewedMeanwhileError, is_up_to_date, needs_network, update
from plantseg.errors import BadFileError, PlantsegError
from plantseg.io.images.read import LoadedImage
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.store.folder import Owner
from plantseg.store.locks import lock_mosaic
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import ACCEPTED, CORRECTED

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
    except (PlantsegError, Stopped, ReviewedMeanwhileError):
        raise
    except Exception as error:  # what a decoder raises on a hostile file is not documented
        return Outcome(image, f"cannot process {image}: {type(error).__name__}: {error}")


@dataclass(frozen=True)
class ImageJob:
    plan: Plan
    stop: StopRequest
    thumbnails: Thumbnails
    illustrations: Illustrations

    def is_finished(self, image: str) -> bool:
        record = ImageRecord.load(self.plan.store, image)
        return record is not None and is_up_to_date(self.plan, record)

    def needs_network(self, image: str) -> bool:
        record = ImageRecord.load(self.plan.store, image)
        is_spared = self.plan.mosaic_inputs.is_over_the_limit(image)
        return (
            not is_spared and needs_network(self.plan, record) and not self.plan.too_coarse(image)
        )

    def run(self, image: str) -> Outcome:
        while True:
            with suppress(ReviewedMeanwhileError):  # the next try keeps what the person did
                return self._run(image)

    def _run(self, image: str) -> Outcome:
        plan = self.plan
        if image in plan.outputs.mosaics:
            with lock_mosaic(plan.store.folder, image):  # `review` may be measuring it
                return attempt(image, partial(update, MosaicStages(plan, image, self.stop)))
        photograph = Photograph(plan, image, partial(plan.read, image), watcher=self._offer)
        outcome = attempt(image, partial(update, photograph))
        if plan.remote:
            plan.remote.cache.done(image)
            if outcome.error:  # the cache's folder would mean nothing to the user
                return Outcome(image, outcome.error.replace(str(plan.root / image), image))
        return outcome

    def start_afresh(self, image: str) -> None:
        """For --overwrite: keep only what was reviewed, and set other people's files aside."""
        store = self.plan.store
        record = ImageRecord.load(store, image)
        if record and self.plan.verdicts.of(record) not in (ACCEPTED, CORRECTED):
            self.plan.identities.remember(image, record.source)
            store.discard(record.unit)
        for name in self.plan.outputs.of(image).values():
            if store.owner(name) is Owner.FOREIGN:
                store.set_aside(name)

    def _offer(self, record: ImageRecord, image: LoadedImage, result: Any) -> None:
        if result is not None:
            self.thumbnails.offer(record, image, result)
        self.illustrations.offer(record, image)
