"""`plantseg export`: a model as an ONNX file that needs nothing of plantseg."""

import logging
import time
from pathlib import Path
from typing import Any

from plantseg.commands.arguments import command
from plantseg.errors import UsageError
from plantseg.inference.backends.onnx import saved_graph
from plantseg.inference.models import FoundModel, find_model
from plantseg.io.model_file import EXPORT_EXTRA, ONNX_SUFFIX, header_metadata, read_weights
from plantseg.reports.report import Counts, Report
from plantseg.runtime.files import file_digest, write_atomically
from plantseg.store.paths import refuse_inputs

log = logging.getLogger(__name__)

Converted = tuple[bytes, list[str], dict[str, Any]]  # the file, its outputs, and what it says


@command
def export(
    model: str | Path, out: str | Path, *, labels: bool = False, overwrite: bool = False
) -> Report:
    """Write `model` to the ONNX file `out`. The report is returned, and not saved.

    With `labels`, a field model's file returns one tile's labels and tables, and not logits.
    """
    started, out = time.monotonic(), Path(out)
    if out.suffix.lower() != ONNX_SUFFIX or out.is_dir():
        raise UsageError(f"--out must be a file that ends in {ONNX_SUFFIX}, not {out}")
    try:
        import onnxscript  # noqa: F401

        from plantseg.io.onnx_model import read_export
    except ImportError as error:
        raise UsageError(f"export needs its extra ({error}).\n{EXPORT_EXTRA}") from error
    chosen = find_model(model)
    refuse_inputs([out], chosen.file)
    exported_from = earlier[1].get("model_hash") if (earlier := read_export(out)) else None
    if out.exists() and not overwrite and exported_from != chosen.identity.hash:
        raise UsageError(
            f"{out} is not an unchanged export of this model; "
            "choose another --out, or pass --overwrite, which keeps a changed file beside it"
        )
    if not chosen.spec.trained_layers:
        raise UsageError(f"{model} holds only starting weights; give it to `train` as --init")

    facts = {"task": chosen.task.name, "model_hash": chosen.identity.hash}
    header = header_metadata(chosen.task.name, chosen.spec.settings.model_dump(mode="json"), {})
    convert = _with_labels if labels else _with_logits
    content, outputs, described = convert(chosen, facts | header)
    if out.exists() and not exported_from:
        aside = out.rename(out.with_stem(f"{out.stem}-set-aside-{file_digest(out)[:8]}"))
        log.warning("%s may hold someone's work, so it is set aside as %s.", out, aside)
    write_atomically(out, content)
    log.info("Wrote %s (%.1f MB), with outputs %s.", out, len(content) / 1e6, ", ".join(outputs))
    return Report(
        command="export",
        task=chosen.task.name,
        model=chosen.identity,
        settings={"file": str(out), "labels": labels},
        counts=Counts(ok=1),
        seconds=time.monotonic() - started,
        details={"outputs": outputs, "metadata": facts | described},
    )


def _with_logits(chosen: FoundModel, facts: dict[str, str]) -> Converted:
    from plantseg.nn import onnx_file  # it imports torch

    if (steps := chosen.task.tile_labels) and steps.serves(chosen.spec):
        log.info("This file will return raw logits. With --labels, it returns labels and tables.")
    loaded = chosen.load()
    described = loaded.description()
    return *onnx_file.convert(loaded, facts | described), described


def _with_labels(chosen: FoundModel, facts: dict[str, str]) -> Converted:
    from plantseg.nn import onnx_labels

    if not ((steps := chosen.task.tile_labels) and steps.serves(chosen.spec)):
        needs = steps.needs if steps else "a field model"
        raise UsageError(f"--labels needs {needs}; export {chosen.identity.name} without it")
    if file := saved_graph(chosen):
        graph = file.read_bytes()
    else:
        from plantseg.nn.onnx_graph import weightless_graph  # it imports torch

        graph = weightless_graph(chosen.load())
    weights, described = read_weights(chosen.file), steps.describe(chosen.spec)
    return *onnx_labels.convert(graph, weights, steps, chosen.spec, facts | described), described
