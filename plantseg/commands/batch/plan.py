"""Everything about a batch that can be settled, or refused, before anything is written."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from plantseg.commands.batch.coco_export import check_coco
from plantseg.commands.batch.job import Outputs
from plantseg.commands.batch.request import BatchCommand, Request
from plantseg.commands.batch.submission import check_submission
from plantseg.commands.models import LoadedModel, choose_model, open_model
from plantseg.data.annotations.coco import COCO_NAME
from plantseg.data.discovery import absolute, find_inputs, output_stems
from plantseg.data.metadata import Metadata
from plantseg.data.scale import Scale
from plantseg.engine import Engine, get_engine
from plantseg.errors import UsageError
from plantseg.reports.report import REPORT_FILES
from plantseg.runtime.device import choose_compute
from plantseg.runtime.files import digest
from plantseg.runtime.output_folder import OutputFolder, default_out, recorded_job, refuse_inputs
from plantseg.runtime.shard import Shard
from plantseg.segmenter import Segmenter


class Plan:
    def __init__(self, command: BatchCommand, request: Request) -> None:
        paths = request.paths
        if not paths:
            raise UsageError("no input given; name an image or a folder")
        if request.shard and (request.submission or request.coco):
            raise UsageError("--coco and --submission are for the last run, which has no --shard")
        out = Path(request.out) if request.out else default_out(command.name, paths[0])
        if len(paths) > 1:  # on a rerun, `sheets/*` takes in `sheets/masks`
            paths = [path for path in paths if path.resolve() != out.resolve()] or paths
        refuse_inputs([out], *paths, request.model)
        self.shard = Shard.parse(request.shard) if request.shard else Shard()
        self.scale = Scale.from_options(request.dpi, request.mm_per_pixel)
        self.root, everything = find_inputs(paths, out)
        self.images = list(filter(self.shard.has, everything)) if request.shard else everything
        self.metadata = Metadata(request.metadata, request.metadata_key, everything)
        self.reports = out / "shards" / str(self.shard) if request.shard else out

        self.compute = choose_compute(request.device, request.precision)
        self.model = choose_model(request.model, request.task, command.default_task)
        self._request = request
        self.engine, known = self._abilities(recorded_job(out) or {})
        product = command.product(self.engine)
        product = replace(product, layers=[x for x in product.layers if x.name in known])
        self.outputs = Outputs(out, product, output_stems(everything), request.cutouts)
        if request.submission:
            check_submission(Path(request.submission), self.outputs, self.images, request.overwrite)

        if request.coco and not request.overwrite:
            check_coco(out)

        job = {
            "command": command.name,
            "inputs": digest(json.dumps(sorted({str(absolute(p)) for p in paths})).encode()),
            "model": self.model.identity.hash,
            "task": self.engine.task,
            "layers": known,
            "tta": request.tta,
        }
        self.folder = OutputFolder(out, job, self.shard)
        reports = [*REPORT_FILES, *(f"{table}.csv" for table in product.columns)]
        reports += [COCO_NAME] if request.coco else []
        self.report_files = [str((self.reports / name).relative_to(out)) for name in reports]
        self.image_files = self._image_files()
        self._protect_inputs(everything)
        refuse_inputs([out / name for name in reports], request.metadata)
        self.folder.check(reports, request.overwrite)  # a shard claims the folder for these too

    @cached_property
    def segmenter(self) -> Segmenter[Any]:
        request = self._request
        return Segmenter(self._loaded.model, self.compute, request.tta, request.batch_size)

    @cached_property
    def _loaded(self) -> LoadedModel:
        return open_model(self.model, self._request.task)

    def _abilities(self, earlier: Mapping[str, Any]) -> tuple[Engine[Any], list[str]]:
        """The model's engine and layers. Loading takes seconds, which a rerun may not need."""
        same_model = earlier.get("model") == self.model.identity.hash
        if same_model and self._request.task in (None, earlier["task"]):
            return get_engine(earlier["task"]), earlier["layers"]
        engine, model = self._loaded.engine, self.segmenter.model
        return engine, [layer.name for layer in engine.prediction.layers if model.knows(layer)]

    def _image_files(self) -> list[str]:
        owners: dict[str, str] = {}
        for image in self.images:
            for name in self.outputs.of(image).values():
                if owners.setdefault(name, image) != image:
                    raise UsageError(
                        f"{image} and {owners[name]} would both write {name}; rename one"
                    )
        return list(owners)

    def _protect_inputs(self, images: list[str]) -> None:
        sources = {_identity(self.root / image) for image in images} - {None}
        for name in self.image_files:
            if _identity(path := self.folder.path / name) in sources:
                raise UsageError(f"{path} is an input and would be replaced; change --out")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name that a file has, through links or in another letter case."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
