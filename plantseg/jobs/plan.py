"""Everything about a batch that can be settled, or refused, before anything is written."""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from plantseg.datasets.formats.coco import COCO_NAME
from plantseg.errors import UsageError
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.inference.models import LoadedModel, choose_model, open_model
from plantseg.inference.predictor import Predictor
from plantseg.io.discovery import find_inputs, output_stems
from plantseg.io.metadata import Metadata
from plantseg.jobs.coco_export import check_coco
from plantseg.jobs.mosaic_inputs import MosaicInputs
from plantseg.jobs.outputs import Outputs
from plantseg.jobs.plot_table import PlotTable
from plantseg.jobs.request import BatchCommand, Request
from plantseg.jobs.submission import check_submission
from plantseg.nn.device import choose_compute
from plantseg.reports.report import REPORT_FILES
from plantseg.runtime.files import absolute, digest
from plantseg.store.output_folder import OutputFolder, default_out, recorded_job, refuse_inputs
from plantseg.store.shard import Shard
from plantseg.task import get_task


class Plan:
    def __init__(self, command: BatchCommand, request: Request) -> None:
        request.check()
        self.request = request
        paths = request.paths
        out = Path(request.out) if request.out else default_out(command.name, paths[0])
        if len(paths) > 1:  # on a rerun, `sheets/*` takes in `sheets/masks`
            paths = [path for path in paths if path.resolve() != out.resolve()] or paths
        refuse_inputs([out], *paths, request.model)
        self.shard = Shard.parse(request.shard) if request.shard else Shard()
        self.reports = out / "shards" / str(self.shard) if request.shard else out
        self.scale = Scale.from_options(request.dpi, request.mm_per_pixel)
        self.root, everything = find_inputs(paths, out)
        self.images = list(filter(self.shard.has, everything)) if request.shard else everything
        self.metadata = Metadata(request.metadata, request.metadata_key, everything)
        self.compute = choose_compute(request.device, request.precision)

        self.mosaic_inputs = MosaicInputs(request, self.root, everything)
        chosen = request.model or request.task
        implied = None if chosen else self.mosaic_inputs.implied_task()
        self.model = choose_model(request.model, request.task, implied or command.default_task)
        abilities = self._abilities(out)
        self.engine = get_task(abilities["task"])
        self.resampling = Resampling(abilities["resolution"], self.scale, request.allow_coarse)
        if objection := self.resampling.objection(self.scale.mm_per_pixel or 0):
            raise UsageError(objection)

        self.outputs = self._outputs(command, out, everything, abilities["layers"])
        self.folder = OutputFolder(out, self._job(command, paths) | abilities, self.shard)
        self.plot_table: PlotTable | None = None
        if request.plots:
            self.plot_table = PlotTable(request, self.root, self.outputs, self.reports)
        self.image_files = self._image_files()
        self._check_files(everything)

    @cached_property
    def segmenter(self) -> Predictor[Any]:
        request, model = self.request, self._loaded.model
        return Predictor(model, self.compute, request.tta, request.batch_size, self.resampling)

    @property
    def report_files(self) -> list[str]:
        return [str((self.reports / n).relative_to(self.folder.path)) for n in self._report_names]

    @property
    def _report_names(self) -> list[str]:
        tables = [*self.outputs.product.columns, *([PlotTable.name] if self.plot_table else [])]
        coco = [COCO_NAME] if self.request.coco else []
        return [*REPORT_FILES, *(f"{table}.csv" for table in tables), *coco]

    @cached_property
    def _loaded(self) -> LoadedModel:
        loaded = open_model(self.model, self.request.task)
        if self.request.tile:
            loaded.model.limit_tile(self.request.tile)
        return loaded

    def _abilities(self, out: Path) -> dict[str, Any]:
        """What the job must know of the model. A rerun may so be spared loading it."""
        earlier = recorded_job(out) or {}
        same_model = earlier.get("model") == self.model.identity.hash
        if same_model and self.request.task in (None, earlier["task"]):
            return {key: earlier.get(key) for key in ("task", "layers", "resolution")}
        engine, model = self._loaded.engine, self._loaded.model
        layers = [layer.name for layer in engine.prediction.layers if model.knows(layer)]
        return {"task": engine.task, "layers": layers, "resolution": model.resolution}

    def _job(self, command: BatchCommand, paths: list[Path]) -> dict[str, Any]:
        scale = self.scale.mm_per_pixel or self.scale.source
        return {
            "command": command.name,
            "inputs": digest(json.dumps(sorted({str(absolute(p)) for p in paths})).encode()),
            "model": self.model.identity.hash,
            "tta": self.request.tta,
            "tile": self.request.tile,
            "bands": self.request.bands,
            "scale": scale if self.resampling.wanted else None,  # else it gives only the units
        }

    def _outputs(
        self, command: BatchCommand, out: Path, images: list[str], known: list[str]
    ) -> Outputs:
        product, mosaics = command.product(self.engine), self.mosaic_inputs.for_engine(self.engine)
        product = replace(product, layers=[x for x in product.layers if x.name in known])
        extras = self.engine.mosaics if mosaics else None
        maps, columns = (extras.maps, extras.columns) if extras else ((), {})
        stems = output_stems(images)
        return Outputs(out, product, stems, self.request.cutouts, mosaics, maps, columns)

    def _image_files(self) -> list[str]:
        owners: dict[str, str] = {}
        for image in self.images:
            for name in self.outputs.of(image).values():
                if owners.setdefault(name, image) != image:
                    raise UsageError(
                        f"{image} and {owners[name]} would both write {name}; rename one"
                    )
        return list(owners)

    def _check_files(self, images: list[str]) -> None:
        request, out = self.request, self.folder.path
        if request.submission:
            check_submission(Path(request.submission), self.outputs, self.images, request.overwrite)
        if request.coco and not request.overwrite:
            check_coco(out)
        written = (out / name for name in (*self.image_files, *self._report_names))
        sources = (self.root / image for image in images)
        refuse_inputs(written, *sources, request.metadata, request.plots)
        self.folder.check(self._report_names, request.overwrite)  # a shard claims these too
