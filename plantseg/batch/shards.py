"""Divide a batch among shards and ranks: whole images, and the tiles of large mosaics.

Shares are fixed, so workers need no locks to find theirs, and a tile is the same whoever predicts
it. Whoever merges a mosaic first predicts any tile that is still missing.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, takewhile

from plantseg.batch.image_job import ImageJob, Outcome, attempt
from plantseg.batch.mosaic.stages import MosaicStages
from plantseg.batch.mosaic.tiles import Tiles
from plantseg.batch.update import needs_pixels
from plantseg.runtime.files import stamp
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.runtime.world import Survivors
from plantseg.store.locks import lock_mosaic
from plantseg.store.records import ImageRecord
from plantseg.store.shard import Shard

log = logging.getLogger(__name__)

Step = Callable[[Shard], Iterator[Outcome]]  # does one rank's part of a shard's work


class SharedWork:
    """The work of one shard, which may be the whole batch."""

    def __init__(self, job: ImageJob, stop: StopRequest) -> None:
        plan = job.plan
        self._job, self._plan, self._stop = job, plan, stop
        # Every shard has a hand in these, whichever one their paths would give them to.
        self.common = [
            image
            for image in self._large_mosaics(plan.shard.count)
            if plan.request.overwrite or not job.is_finished(image)
        ]
        self._awaited: dict[str, Tiles] = {}  # of those that cannot be merged without all tiles
        self.outcomes: dict[str, Outcome] = {}
        self.stopped_by: str | None = None

    def run(self, pending: Sequence[str], ranks: Survivors) -> None:
        """`pending` has the shard's own unfinished images."""
        plan = self._plan
        among_ranks = set(pending) & set(self._large_mosaics(plan.share.count))
        split = sorted({*self.common, *among_ranks})
        whole = [image for image in pending if image not in split]
        self._on_every_rank(partial(self._first_pass, whole, split), ranks)
        if split:
            self._on_every_rank(partial(self._merge, split), ranks)

    def _large_mosaics(self, workers: int) -> list[str]:
        """Those with over half of a worker's fair share. Others are quicker done by one alone."""
        plan = self._plan
        sizes = {image: (stamp(plan.root / image) or [0])[0] for image in plan.outputs.mosaics}
        least = sum(sizes.values()) / (2 * workers)
        large = (image for image, size in sizes.items() if workers > 1 and size > least)
        return sorted(image for image in large if not plan.too_coarse(image))  # those have no tiles

    def _on_every_rank(self, step: Step, ranks: Survivors) -> None:
        """If a rank is lost, those that are left divide the step again, and do what is missing."""
        before = 0
        while before != ranks.count and not self.stopped_by:
            before, own = ranks.count, []
            with suppress(Stopped):
                for outcome in step(Shard(ranks.place, ranks.count)):
                    if outcome.error:
                        is_named = outcome.image.rpartition("/")[2] in outcome.error
                        log.warning("%s%s", "" if is_named else f"{outcome.image}: ", outcome.error)
                    own.append(outcome)
            for outcomes, signal in ranks.gather((own, self._stop.signal)):
                self.outcomes |= {outcome.image: outcome for outcome in outcomes}
                self.stopped_by = self.stopped_by or signal
            self._plan.store.refresh()

    def _first_pass(
        self, whole: Sequence[str], split: Sequence[str], rank: Shard
    ) -> Iterator[Outcome]:
        share = self._plan.shard.part(rank.index, rank.count)
        yield from self._run_whole([x for x in whole if share.has(x) and x not in self.outcomes])
        for image in self._until_stop([x for x in split if x not in self.outcomes]):
            if (outcome := attempt(image, partial(self._predict_tiles, image, rank))).error:
                yield outcome

    def _run_whole(self, images: Sequence[str]) -> Iterator[Outcome]:
        job, mosaics = self._job, self._plan.outputs.mosaics
        plain = {image: job.needs_network(image) for image in images if image not in mosaics}
        new = [image for image, needs_network in plain.items() if needs_network]
        known = [image for image, needs_network in plain.items() if not needs_network]
        yield from track(prefetch_map(job.run, self._when_here(known)), len(known), "Checked")
        if new:
            done = self._plan.predictor.map(job.run, self._when_here(new), len(new))
            yield from track(done, len(new), "Segmented")
        # A mosaic keeps every core busy with its own tiles, so these go one after another.
        yield from map(job.run, self._until_stop([x for x in images if x not in plain]))

    def _predict_tiles(self, image: str, rank: Shard) -> None:
        job, plan, is_common = self._job, self._plan, image in self.common
        record = ImageRecord.load(plan.store, image)
        source = plan.identities.of(image, record.source if record else None)
        is_labelled = record and record.source.same_image(source) and plan.has_predicted(record)
        if is_labelled and not plan.request.overwrite:
            return
        with MosaicStages(plan, image, self._stop) as stages:
            tile_pass = stages.tile_pass
            own = rank.portion((plan.shard if is_common else Shard()).portion(tile_pass.grid.tiles))
            if is_common and plan.request.overwrite and image not in self._awaited:
                # Only its own, as another shard may have redone the rest already.
                with lock_mosaic(plan.store.folder, image):
                    plan.store.refresh()
                    tile_pass.tiles.discard(own)
                    job.start_afresh(image)
            self._awaited |= {image: tile_pass.tiles} if is_common else {}
            tile_pass.run(own, self._stop)

    def _merge(self, split: Sequence[str], rank: Shard) -> Iterator[Outcome]:
        """Of several shards, the one that finishes last merges."""
        job, plan = self._job, self._plan
        todo = [image for image in split if image not in self.outcomes]
        for image in self._until_stop(todo[rank.index :: rank.count]):
            with lock_mosaic(plan.store.folder, image):
                plan.store.refresh()
                if image in self._awaited and (missing := self._awaited[image].missing()):
                    log.info(
                        "%s waits for %d tiles of other shards. The last to finish merges it.",
                        image,
                        len(missing),
                    )
                elif plan.shard.has(image) or not job.is_finished(image):
                    yield job.run(image)

    def _when_here(self, images: Sequence[str]) -> Iterator[str]:
        """Those that have to be fetched come in the order in which they arrive."""
        if not (remote := self._plan.remote):
            return self._until_stop(images)
        wanted = {image: needs_pixels(self._plan, image) for image in images}
        fetched = remote.cache.ahead([x for x in images if wanted[x]], self._stop)
        return self._until_stop(chain((x for x in images if not wanted[x]), fetched))

    def _until_stop(self, images: Iterable[str]) -> Iterator[str]:
        return takewhile(lambda _: not self._stop, images)
