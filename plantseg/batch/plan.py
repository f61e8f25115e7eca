"""Everything about a batch that can be settled, or refused, before anything is written."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from plantseg.batch.exports import export_names
from plantseg.batch.mosaic_inputs import MosaicInputs
from plantseg.batch.outputs import Outputs
from plantseg.batch.request import SWITCHES, Request, switched_on
from plantseg.batch.scales import Scales
from plantseg.errors import UsageError
from plantseg.evaluation.gates import parse_gates
from plantseg.imaging.resampling import Resampling
from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import find_model
from plantseg.inference.predictor import Predictor
from plantseg.inference.screening import choose_task
from plantseg.io.images.read import Resolution
from plantseg.io.tables.metadata import Metadata
from plantseg.reports.report import REPORT_FILES
from plantseg.runtime.world import World
from plantseg.store.discovery import find_inputs, output_stems
from plantseg.store.folder import Store
from plantseg.store.images import IMAGE, describes
from plantseg.store.job import Job, describe_inputs, inputs_are_gone, job_key
from plantseg.store.migrations import RELEASED_WEIGHTS
from plantseg.store.paths import default_out, refuse_inputs
from plantseg.store.shard import Shard
from plantseg.store.verdicts import Verdicts
from plantseg.task.evaluate import Metric
from plantseg.task.measure import PLOTS, Measurement, MosaicOutputs
from plantseg.task.predict import PredictOptions
from plantseg.tasks import DEFAULT_TASKS, all_tasks
from plantseg.trials.plot_table import TREATMENTS, PlotTable
from plantseg.trials.spray import SPRAY_TABLE

BATCH_METRICS = dict.fromkeys(["flagged", "failed"], Metric(maximum=1, higher_is_better=False))


class Plan:
    def __init__(self, request: Request, world: World) -> None:
        self.request, paths = request, request.paths
        self.options = PredictOptions.of(vars(request), batch=True)
        self.gates = parse_gates("fail-over", request.fail_over)
        for gate in self.gates:
            gate.validate(BATCH_METRICS)
        out = Path(request.out) if request.out else default_out(request.command, paths[0])
        if len(paths) > 1:  # on a rerun, `sheets/*` takes in `sheets/masks`
            paths = [p for p in paths if os.path.realpath(p) != os.path.realpath(out)] or paths
        refuse_inputs([out], *paths, request.model)
        self.shard = Shard.parse(request.shard) if request.shard else Shard()
        self.share = self.shard.part(world.rank, world.size)
        self.reports = f"shards/{self.shard}/" if request.shard else ""  # a prefix of names
        self.root, self._everything, unreadable = find_inputs(paths, out)
        self.images = list(filter(self.shard.has, self._everything))
        self.unreadable = {name: e for name, e in unreadable.items() if self.shard.has(name)}
        self.metadata = Metadata(
            request.metadata, request.metadata_key, self._everything, self.root, request.barcodes
        )
        self.scales = Scales(self.options.scale, self.metadata)
        self.store = Store(out, self.share)
        self.verdicts = Verdicts(self.store)

        mosaic_inputs = MosaicInputs(request, self.root, self._everything)
        default = None if request.model or request.task else self._default_task(mosaic_inputs)
        self.model = find_model(request.model, request.task, default)
        self.task = self.model.task
        hardware = Hardware(request.device, request.precision, request.batch_size, request.compile)
        self.optional_layer = next((m.layer for m in self._measurements() if m.layer), None)
        whole_job = (self.root / image for image in self._everything)
        self.predictor = Predictor.of(
            self.model, self.options, hardware, whole_job, self.optional_layer
        )
        self.outputs = self._outputs(mosaic_inputs.for_task(self.task))
        self.job = self._job(paths)
        self.key = job_key(self.job)
        self.plot_table = self._plot_table(Path(request.plots)) if request.plots else None

        tables = [*self.outputs.tables, *([PLOTS] if self.plot_table else [])]
        tables += [TREATMENTS] if self.plot_table and self.plot_table.factors else []
        self.report_files = [
            *(self.reports + name for name in (*REPORT_FILES, *(f"{t}.csv" for t in tables))),
            *self._merged_maps(),
            *export_names(request, out, self.outputs, self.images),
        ]
        written = (out / name for name in (*self._image_files(), *self.report_files))
        sources = (self.root / image for image in self._everything)
        refuse_inputs(written, *sources, request.metadata, request.plots)

    def update(self, recorded: Job) -> Job:
        """Inputs that were moved or renamed are the same job's, if they hold its images."""
        if recorded.get("inputs") and inputs_are_gone(recorded, self.store.folder):
            units = self.store.units(IMAGE)
            named = (self.store.get(unit) for unit in units if unit.name in self.outputs.stems)
            if not units or any(
                describes(record, self.root / record.unit.name) for record in named if record
            ):
                return {**recorded, "inputs": self.job["inputs"]}
        return recorded

    def resampling(self, image: str) -> Resampling:
        return replace(self.predictor.resampling, scale=self.scales.of(self.metadata.of(image)))

    def own_scale(self, image: str) -> float | None:
        """An image's millimetres to a pixel in the metadata, where its labels depend on them."""
        matters = self.predictor.resampling.wanted and self.options.scale.column is not None
        return self.resampling(image).scale.mm_per_pixel if matters else None

    def too_coarse(self, image: str) -> bool:
        """Whether the network is known not to be needed for an image, before it is read."""
        resampling = self.resampling(image)
        pixel = resampling.scale.pixel(None)
        if not pixel and resampling.wanted and image in self.outputs.mosaics:
            from plantseg.geo.mosaic import millimetres_of  # needs the geo extra

            pixel = millimetres_of(self.root / image)
        return resampling.resolution(pixel) is Resolution.TOO_COARSE

    def made_by(self, resolution: Resolution) -> dict[str, Any]:
        """The model and hardware, for the record of an image that was just predicted."""
        model = self.model.identity.model_dump()
        if resolution is not Resolution.TOO_COARSE or not (name := self.task.coarse_model):
            return model | self.predictor.hardware | {"instead": None}
        instead = {"name": name, "hash": ""}
        return model | {
            "backend": "numpy",
            "device": "cpu",
            "precision": "fp32",
            "instead": instead,
        }

    def _plot_table(self, path: Path) -> PlotTable:
        mosaics = {image: self.root / image for image in self.outputs.mosaics}
        measured = self.outputs.for_mosaics.columns[PLOTS]
        return PlotTable(path, self.request.plots_layer, self.request.treatment, mosaics, measured)

    def _default_task(self, mosaic_inputs: MosaicInputs) -> str:
        """A folder keeps its task. Every shard sees all the images, so all choose alike."""
        recorded, command = self.store.job or {}, self.request.command
        if recorded.get("command") == command and not self.request.overwrite:
            return str(recorded["task"])
        for task in all_tasks():  # loose leaves on a scanner may look like either task's
            if any(
                m.layer and m.option and getattr(self.request, m.option)
                for m in task.measurements[command]
            ):
                return task.name
        scales = (self.scales.of(self.metadata.of(image)) for image in self._everything)
        chosen = mosaic_inputs.implied_task(scales) or choose_task(self.root, self._everything)
        return chosen or DEFAULT_TASKS[command]

    def _job(self, paths: list[Path]) -> Job:
        name, scale = self.model.identity.name, self.options.scale
        # A bundled model goes by its name, so that a folder outlives an upgrade of its weights.
        model = name if name in self.task.bundled_names else self.model.identity.hash
        resamples = self.predictor.resampling.wanted  # or else the scale gives only the units
        given = "metadata" if scale.column is not None else scale.mm_per_pixel or scale.source
        return {
            "command": self.request.command,
            "task": self.task.name,
            "inputs": describe_inputs(paths, self.store.folder),
            "model": RELEASED_WEIGHTS.get(model, model),
            "tta": self.options.tta,
            "tile": self.options.tile,
            "settings": dict(sorted(self.options.settings.items())),
            "bands": self.request.bands,
            "scale": given if resamples else None,
        }

    def _outputs(self, mosaics: set[str]) -> Outputs:
        task, command = self.task, self.request.command
        layers = [
            x
            for x in task.labels.predicted
            if x.name in ([self.optional_layer] if x.optional else self.model.spec.trained_layers)
        ]
        measurements = self._measurements()
        return Outputs(
            layers=layers if command == "predict" else [],
            measurements=measurements,
            stems=output_stems(self._everything),
            cutouts=self.request.cutouts,
            mosaics=mosaics,
            for_mosaics=task.mosaic_outputs(measurements) if mosaics else MosaicOutputs({}, []),
        )

    def _measurements(self) -> list[Measurement[Any]]:
        request, offered = self.request, self.task.measurements[self.request.command]
        for name, (default, option) in SWITCHES.items():
            if getattr(request, name) != default and all(m.option != name for m in offered):
                raise UsageError(f"{option} has no effect on the {self.task.name} task")
        return switched_on(offered, vars(request))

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
