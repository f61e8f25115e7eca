"""Everything about a batch that can be settled, or refused, before anything is written."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from plantseg.batch.alignment import Alignment
from plantseg.batch.batch import Batch
from plantseg.batch.catalogue_tables import CatalogueTables
from plantseg.batch.example_file import Examples, spelt_as
from plantseg.batch.example_folder import given_examples
from plantseg.batch.exports import export_names
from plantseg.batch.idle_options import refuse_idle_on_photographs, refuse_other_tasks_options
from plantseg.batch.inputs import check_fetched, continues
from plantseg.batch.kept_options import files_in, with_kept_options
from plantseg.batch.mosaic_inputs import MosaicInputs
from plantseg.batch.options import request_type
from plantseg.batch.outputs import Outputs
from plantseg.batch.scales import Scales
from plantseg.batch.series import growth_tables, plan_timeline
from plantseg.batch.surfaces import check_elevations, elevation_stamps, without_elevations
from plantseg.errors import BadFileError, UsageError
from plantseg.evaluation.gates import parse_gates
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import WEIGHTS, FoundModel, announce, find_model
from plantseg.inference.predictor import Predictor
from plantseg.inference.screening import choose_task, task_sample
from plantseg.io.images.read import LoadedImage, Resolution
from plantseg.io.tables.catalogue import Joined
from plantseg.io.tables.metadata import UNUSED, Metadata, listed_files
from plantseg.remote.listing import Source
from plantseg.reports.report import REPORT_FILES
from plantseg.runtime.files import file_hash, json_digest
from plantseg.runtime.world import World
from plantseg.store.discovery import Inputs, find_inputs, output_stems
from plantseg.store.folder import Store
from plantseg.store.identity import Identities
from plantseg.store.job import Job, describe_inputs, difference, job_key
from plantseg.store.journal import IMAGE
from plantseg.store.migrations import RELEASED_WEIGHTS
from plantseg.store.paths import default_out, is_same_file, refuse_inputs
from plantseg.store.records import ImageRecord, MadeBy, Reading
from plantseg.store.remote import RemoteImages
from plantseg.store.shard import Shard
from plantseg.store.verdicts import Verdicts
from plantseg.task.classify import ClassOptions, Guidance
from plantseg.task.evaluate import Metric
from plantseg.task.measure import BARCODE, PLOTS, Measurement, MosaicOutputs
from plantseg.tasks import DEFAULT_TASKS, all_tasks, get_task
from plantseg.trials.alignment.motion import Placement
from plantseg.trials.plot_table import TREATMENTS
from plantseg.trials.spray import SPRAY_TABLE, read_boundary

# Raise it when the reader gives other pixels for some files, and have `store.migrations` restate
# the records of the files that it reads as before.
READER_VERSION = 1
PLOTS_VERSION = 3  # raise it with any change to the figures of plots, and they are measured again
ANY_SIZE = 1000, 1000  # by which to tell whether two scales resample an image alike
BATCH_METRICS = dict.fromkeys(["flagged", "failed"], Metric(maximum=1, higher_is_better=False))


class Plan(Batch):
    def __init__(
        self,
        command: str,
        sources: Sequence[Source],
        out: Path | None,
        given: Mapping[str, Any],
        world: World,
        remote: RemoteImages | None = None,
    ) -> None:
        """`given` has only the options that the user named."""
        sources, self.remote = remote.inputs if remote else sources, remote
        out, self._given = out or default_out(command, Path(sources[0])), given
        inputs = [source for source in sources if isinstance(source, Path)]
        if len(inputs) > 1:  # on a rerun, `sheets/*` takes in `sheets/masks`
            inputs = [p for p in inputs if os.path.realpath(p) != os.path.realpath(out)] or inputs
        refuse_inputs([out], *inputs, given.get("model"))
        self.shard = Shard.parse(given["shard"]) if given.get("shard") else Shard()
        self.share = self.shard.part(world.rank, world.size)
        self.reports = f"shards/{self.shard}/" if given.get("shard") else ""  # a prefix of names
        self._inputs = sources if remote else inputs
        found = (
            Inputs(remote.cache.root, list(remote.cache.addresses), {})
            if remote
            else find_inputs(inputs, out)
        )
        self.root, self._everything, unreadable = found
        self.unreadable = {name: e for name, e in unreadable.items() if self.shard.has(name)}
        self.identities = remote or Identities(self.root)
        self.store = Store(out, self.share, images=self.root)
        self.verdicts = Verdicts(self.store)

        named = self._named_model()
        is_other_task = named and named.task.name != (self.store.job or {}).get("task")
        if is_other_task or not self._continues():  # the folder's options describe other images
            self.request = request = request_type(command)(**given)
        else:
            self.request = request = with_kept_options(self.store, command, given)
        self._everything = without_elevations(request, self.root, self._everything)
        self.images = list(filter(self.shard.has, self._everything))
        self.gates = parse_gates("fail-over", request.fail_over)
        for gate in self.gates:
            gate.validate(BATCH_METRICS)
        self.metadata = self._read_metadata()
        self.scales = Scales(self.options.scale, self.metadata)

        mosaic_inputs = MosaicInputs(request, self.root, self._everything)
        self.model = named or find_model(get_task(self._default_task(mosaic_inputs)).bundled.name)
        self.task = self.model.task
        refuse_other_tasks_options(request, given, self.task)
        asked = [measurement for measurement in self.offered if measurement.is_on(request)]
        hardware = Hardware(request.device, request.precision, request.batch_size, request.compile)
        self.optional_layers = list(dict.fromkeys(m.layer for m in asked if m.layer))
        self.predictor = Predictor.of(self.model, self.options, hardware, self.optional_layers)
        self.outputs = self._outputs(asked, mosaic_inputs.for_task(self.task, asked))
        self.mosaic_inputs = mosaic_inputs
        self._large = set(filter(mosaic_inputs.is_large, self.outputs.mosaics))
        self._hardware = hardware
        if not self.outputs.mosaics:
            paths = (self.root / image for image in self._everything)
            refuse_idle_on_photographs(request, given, self.task, paths)
        self._announce_model()
        self.job = self._job()
        self.key = job_key(self.job)
        if self.plot_table:
            self.plot_table.check()
        if self.pots:
            self.pots.check(self._everything, self.metadata)
        plots = self.plot_table.plots if self.plot_table else None
        mosaics = (self.root / image for image in sorted(self.outputs.mosaics))
        self.spray_boundary = read_boundary(request, plots, mosaics)
        check_elevations(request, self.surfaces, len(self.outputs.mosaics))
        self.alignment = Alignment(self, self.metadata)
        self.timeline = plan_timeline(self, self._everything, self.metadata)
        self.examples = self._read_examples()
        self.head: Any = None  # what the examples teach, once `run_batch` has fitted it

        tables = [*self.outputs.tables, *([PLOTS] if self.plot_table else [])]
        regions = self.plot_table or self.pots
        tables += [TREATMENTS] if regions and regions.factors else []
        by_catalogue = CatalogueTables(self, self.metadata.columns).names
        tables += [] if self.reports else growth_tables(self)
        self.report_files = [
            *(self.reports + name for name in (*REPORT_FILES, *(f"{t}.csv" for t in tables))),
            *([UNUSED] if request.metadata and not self.reports else []),
            *([] if self.reports else by_catalogue),
            *self._merged_maps(),
            *export_names(request, out, self.outputs, self.images),
        ]
        written = (out / name for name in (*self._image_files(), *self.report_files))
        files = inputs if remote else (self.root / image for image in self._everything)
        named_files = (path for _, value in request for path in files_in(value))
        read = (path for path in named_files if path != request.exports.submission)
        refuse_inputs(written, *files, *read)

    def update(self, recorded: Job) -> Job:
        """More inputs, or the same ones after a move or a copy, are the same job's."""
        if self._has_fetched_nothing(recorded) and recorded["task"] != self.task.name:
            return self.job
        if difference(recorded, self.job) == "inputs" and self._continues():
            return {**recorded, "inputs": self.job["inputs"]}
        return recorded

    def predictor_of(self, image: str) -> Predictor[Any]:
        """Only an image's own size may choose its arithmetic, or its batch would alter it."""
        return self._predictor_of_large if image in self._large else self.predictor

    @cached_property
    def _predictor_of_large(self) -> Predictor[Any]:
        return Predictor.of(self.model, self.options, self._hardware, prefer_bf16=True)

    def read(self, image: str, digested: bool = False) -> LoadedImage:
        if not self.remote:
            return self.predictor.read(self.root / image, self.resampling(image), digested)
        with self.remote.cache.holding(image) as path:
            takes_mosaics = bool(self.task.mosaics) and not self.request.ignore_georeference
            check_fetched(self.root, image, takes_mosaics)
            return self.predictor.read(path, self.resampling(image), digested)

    @property
    def input_root(self) -> str:
        """For a report: the folder that images are named from, or what gave their addresses."""
        return ", ".join(map(str, self._inputs[:3])) if self.remote else str(self.root)

    def resampling(self, image: str) -> Resampling:
        """By the scale that a person set in `review`, or else by the run's."""
        resampling = self._unreviewed_resampling(image)
        if resampling.wanted and self.verdicts.has_scales:
            record = ImageRecord.load(self.store, image)
            with suppress(BadFileError):  # reading it will say so
                source = self.identities.of(image, record.source if record else None)
                return self._as_reviewed(resampling, source.digests)
        return resampling

    def reading(self, record: ImageRecord) -> Reading:
        """How this run would bring the record's image to the network."""
        allow_coarse = bool(record.resolution) and self.options.allow_coarse
        marker = str(self.options.scale.marker) if self.options.scale.marker else None
        own_scale, beside = self._own_scale(record), self._beside(record.image)
        return Reading(READER_VERSION, own_scale, allow_coarse, beside, marker)

    def has_predicted(self, record: ImageRecord) -> bool:
        """Whether the record's labels are this job's."""
        return record.key == self.key and record.reading == self.reading(record)

    def guidance(self, image: str) -> Guidance:
        return Guidance(self.request, self.head, self.examples.get(image, []))

    def classes_key(self, image: str) -> str | None:
        """A digest of what the user said of an image's classes, or None if they said nothing."""
        classifier = self.task.classifier
        if classifier is None:
            return None
        said = {
            name: getattr(self.request, name)
            for name, field in classifier.options.model_fields.items()
            if name not in ClassOptions.model_fields
            and getattr(self.request, name) != field.default
        }
        if not (said or self.examples):
            return None
        return json_digest([classifier.version, said, self.examples_key, self.examples.get(image)])

    @cached_property
    def examples_key(self) -> str:
        """A digest of the examples and of the pixels that they mark."""
        marked = []
        for image, examples in self.examples.items():
            record = ImageRecord.load(self.store, image)
            source = self.identities.of(image, record.source if record else None)
            marked.append((source.digest, sorted(examples)))
        return json_digest(sorted(marked))

    def placement(self, image: str) -> Placement:
        return self.alignment.of(image)

    def mosaic_key(self, image: str) -> str | None:
        """A digest of whatever alters a mosaic's rows and maps, but not its labels."""
        if image not in self.outputs.mosaics:
            return None
        placement = self.placement(image).to_json()
        plots = self.plot_table and [self.plot_table.plots.digest, PLOTS_VERSION, placement]
        own = [
            getattr(self.request, name) for name in self.outputs.for_mosaics.options.model_fields
        ]
        scale = self.resampling(image).scale.mm_per_pixel
        elevations = elevation_stamps(self.request, self.surfaces.get(self.root / image))
        return json_digest([plots, *own, scale, *self._beside(image), *elevations])

    def too_coarse(self, image: str) -> bool:
        """Whether the network is known not to be needed for an image, before it is read."""
        return self.resolution(image) is Resolution.TOO_COARSE

    def resolution(self, image: str) -> Resolution:
        """As far as is known before the image is read."""
        resampling = self.resampling(image)
        pixel = resampling.scale.pixel(None)
        if not pixel and resampling.wanted and image in self.outputs.mosaics:
            from plantseg.geo.mosaic import millimetres_of  # needs the geo extra

            pixel = millimetres_of(self.root / image)
        return resampling.resolution(pixel)

    def made_by(self, record: ImageRecord) -> MadeBy:
        """The model and hardware, for the record of an image that was just predicted."""
        identity, resampling = self.model.identity, self.predictor.resampling
        made = MadeBy(identity.name, identity.hash, resolution=record.resolution)
        if resampling.wanted:
            made.scales = {k: getattr(resampling, k) for k in ("wanted", "finest", "trained_at")}
        if record.resolution is Resolution.TOO_COARSE and (other := self.task.coarse_model):
            instead = {"name": other.name, "hash": file_hash(WEIGHTS / f"{other.name}.safetensors")}
            return replace(made, backend="numpy", device="cpu", precision="fp32", instead=instead)
        hardware: Mapping[str, Any] = self.predictor_of(record.image).hardware
        return replace(made, **hardware)

    def _unreviewed_resampling(self, image: str) -> Resampling:
        return replace(self.predictor.resampling, scale=self._given_scale(image))

    def _given_scale(self, image: str) -> Scale:
        """A catalogue's row may have hundreds of cells, so it is read only if it holds a scale."""
        return self.scales.of({} if self.options.scale.column is None else self.metadata.of(image))

    def _as_reviewed(self, resampling: Resampling, digests: Sequence[str]) -> Resampling:
        """Any marker is still sought, as it is no plant."""
        if not (mm := self.verdicts.mm_per_pixel(digests)):
            return resampling
        return replace(resampling, scale=Scale("review", mm, marker=resampling.scale.marker))

    def _own_scale(self, record: ImageRecord) -> float | None:
        """One that the job does not state. A review's counts only if the network would see it."""
        if not self.predictor.resampling.wanted:
            return None
        given = self._unreviewed_resampling(record.image)
        reviewed = self._as_reviewed(given, record.source.digests)
        if reviewed is not given:
            pixels = [own.scale.pixel(record.dpi) for own in (given, reviewed)]
            effects = {(given.resolution(x), given.size_for(ANY_SIZE, x)) for x in pixels}
            if len(effects) > 1 or given.scale.marker or record.mosaic:
                return reviewed.scale.mm_per_pixel
        return None if self.options.scale.column is None else given.scale.mm_per_pixel

    def _announce_model(self) -> None:
        if not self._given.get("model"):
            coarse = self.task.coarse_model
            is_cover = coarse and all(map(self.too_coarse, self._everything))
            announce(coarse if coarse and is_cover else self.task.bundled)

    def _beside(self, image: str) -> list[str]:
        return self.mosaic_inputs.beside(image) if image in self.outputs.mosaics else []

    def _continues(self) -> bool:
        return continues(self.store, self._inputs, set(self._everything), self.identities)

    def _named_model(self) -> FoundModel | None:
        model, task = self._given.get("model"), self._given.get("task")
        return find_model(model or get_task(task).bundled.name, task) if model or task else None

    def _read_examples(self) -> Examples:
        request = self.request
        if not (self.task.classifier and isinstance(request, ClassOptions) and request.examples):
            return {}
        if self.remote:
            raise UsageError("--examples needs the images on this machine; download them first")
        images, mosaics = self.outputs.stems, self.outputs.mosaics
        found = given_examples(request, self.task, self.store.folder, self.root, images, mosaics)
        return spelt_as(self.task.classifier.classes, found)

    def _read_metadata(self) -> Metadata:
        request = self.request
        offered = (m for task in all_tasks() for m in task.measurements[request.command])
        by_barcode = any(
            BARCODE in m.columns.get("images", ()) and m.is_on(request) for m in offered
        )
        files, fetched = listed_files(request.metadata), None
        if self.remote:  # a list of images is their metadata too, without being named as that
            lists = [path for path in self._inputs if isinstance(path, Path)]
            files = [x for x in files if not any(is_same_file(x, own) for own in lists)]
            fetched = Joined(lists[0] if lists else Path(), self.remote.rows)
        return Metadata(
            files,
            request.metadata_key,
            self._everything,
            None if self.remote else self.root,
            by_barcode,
            request.encoding,
            fetched,
        )

    def _default_task(self, mosaic_inputs: MosaicInputs) -> str:
        """A folder keeps its task. Every shard sees all the images, so all choose alike."""
        recorded, command = self.store.job or {}, self.request.command
        is_kept = recorded.get("command") == command and not self.request.overwrite
        if is_kept and not self._has_fetched_nothing(recorded):
            return str(recorded["task"])
        for task in all_tasks():  # loose leaves on a scanner may look like either task's
            if any(
                m.layer and m.switch and m.is_on(self.request) for m in task.measurements[command]
            ):
                return task.name
            own = task.classifier.options.model_fields if task.classifier else {}
            if any(getattr(self.request, name) != field.default for name, field in own.items()):
                return task.name
        if implied := mosaic_inputs.implied_task(map(self._given_scale, self._everything)):
            return implied
        if self.remote:
            self.remote.cache.fetch_all(task_sample(self._everything))
        usual = str(recorded["task"]) if is_kept else DEFAULT_TASKS[command]
        return choose_task(self.root, self._everything) or usual

    def _has_fetched_nothing(self, recorded: Job) -> bool:
        """Then no image chose the folder's task. But other shards may be at work on that task."""
        is_alone = bool(self.remote) and not self._given.get("shard")
        is_same = recorded.get("command") == self.request.command
        return is_alone and is_same and not any(self.store.units(IMAGE))

    def _job(self) -> Job:
        name, scale = self.model.identity.name, self.options.scale
        # A bundled model goes by its name, so that a folder outlives an upgrade of its weights.
        model = name if name in self.task.bundled_names else self.model.identity.hash
        resamples = self.predictor.resampling.wanted  # or else the scale gives only the units
        given = "metadata" if scale.column is not None else scale.mm_per_pixel or scale.source
        return {
            "command": self.request.command,
            "task": self.task.name,
            "inputs": describe_inputs(self._inputs, self.store.folder),
            "model": RELEASED_WEIGHTS.get(model, model),
            "tta": self.options.tta,
            "tile": self.options.tile,
            "settings": dict(sorted(self.options.settings.items())),
            "bands": self.request.bands,
            "scale": given if resamples else None,
        }

    def _outputs(self, measurements: Sequence[Measurement[Any]], mosaics: set[str]) -> Outputs:
        task, command = self.task, self.request.command
        layers = [
            x
            for x in task.labels.predicted
            if x.name in (self.optional_layers if x.optional else self.model.spec.trained_layers)
        ]
        return Outputs(
            layers=layers if command == "predict" else [],
            unasked_layers=[x for x in task.labels.predicted if x.optional and x not in layers]
            if command == "predict"
            else [],
            measurements=[m for m in measurements if not (mosaics and m.of_pots)],
            stems=output_stems(self._everything),
            cutouts=self.request.exports.cutouts,
            mosaics=mosaics,
            for_mosaics=task.mosaic_outputs(measurements) if mosaics else MosaicOutputs(),
            series=self.request.series is not None,
        )

    def _merged_maps(self) -> list[str]:
        """The maps that come with the reports, and so from the run that has no --shard."""
        names = list(self.outputs.plot_layers().values()) if self.plot_table else []
        if self.request.spray_threshold is not None:
            files = map(self.outputs.spray_files, sorted(self.outputs.mosaics))
            names += [SPRAY_TABLE, *(name for own in files for name in own.values())]
        return [] if self.request.shard else names

    def _image_files(self) -> list[str]:
        owners: dict[str, str] = {}
        for image in self.images:
            for name in self.outputs.of(image).values():
                if owners.setdefault(name, image) != image:
                    raise UsageError(
                        f"{image} and {owners[name]} would both write {name}; rename one"
                    )
        return list(owners)
