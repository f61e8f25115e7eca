"""`plantseg export`: a model as an ONNX file that needs nothing of plantseg."""

import logging
import time
from pathlib import Path

from plantseg.commands.arguments import command
from plantseg.errors import UsageError
from plantseg.inference.models import find_model
from plantseg.reports.report import Counts, Report
from plantseg.runtime.files import file_digest, write_atomically
from plantseg.store.paths import refuse_inputs

log = logging.getLogger(__name__)


@command
def export(model: str | Path, out: str | Path, *, overwrite: bool = False) -> Report:
    """Write `model` to the ONNX file `out`. The report is returned, and not saved."""
    started, out = time.monotonic(), Path(out)
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise UsageError(f"--out must be a file that ends in .onnx, not {out}")
    try:
        from plantseg.nn import onnx_file
    except ImportError as error:
        raise UsageError(
            f"export needs its extra ({error}).\n"
            "Run `pip install 'plantseg[export]'` (in a clone, `'.[export]'`)."
        ) from error
    chosen = find_model(model)
    refuse_inputs([out], chosen.file)
    exported_from = onnx_file.model_hash(out)
    if out.exists() and not overwrite and exported_from != chosen.identity.hash:
        raise UsageError(
            f"{out} is not an unchanged export of this model; "
            "choose another --out, or pass --overwrite, which keeps a changed file beside it"
        )
    if not chosen.spec.trained_layers:
        raise UsageError(f"{model} holds only starting weights; give it to `train` as --init")
    loaded = chosen.load()
    loaded.fuse()
    facts = {"task": chosen.task.name, "model_hash": chosen.identity.hash}
    facts |= loaded.description()
    content, outputs = onnx_file.convert(loaded, facts)
    if out.exists() and not exported_from:
        aside = out.rename(out.with_stem(f"{out.stem}-set-aside-{file_digest(out)[:8]}"))
        log.warning("%s may hold someone's work, so it is set aside as %s.", out, aside)
    write_atomically(out, content)
    log.info("Wrote %s (%.1f MB), with outputs %s.", out, len(content) / 1e6, ", ".join(outputs))
    return Report(
        command="export",
        task=chosen.task.name,
        model=chosen.identity,
        settings={"file": str(out)},
        counts=Counts(ok=1),
        seconds=time.monotonic() - started,
        details={"outputs": outputs, "metadata": facts},
    )
