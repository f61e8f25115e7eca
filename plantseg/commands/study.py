"""`plantseg study`: train and score each variant of a recipe several times, and compare them."""

import logging
from pathlib import Path

from plantseg.commands.arguments import command
from plantseg.io.tables.metadata import Files
from plantseg.io.text import UTF8
from plantseg.nn.device import choose_compute
from plantseg.reports.report import Report
from plantseg.settings import Assignments
from plantseg.store.paths import default_out, refuse_inputs
from plantseg.studies.recipe import Recipe
from plantseg.studies.study import STUDY_FILES, Study

log = logging.getLogger(__name__)


@command
def study(
    recipe: str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    settings: Assignments = None,
    metadata: Files = None,
    metadata_key: str | None = None,
    encoding: str = UTF8,
    shard: str | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Report:
    """Run a study. Run again, it finishes only what is missing. `settings` change the recipe."""
    parsed = Recipe.read(Path(recipe), settings)
    root, out = Path(data or f"data/{parsed.task}"), Path(out or default_out("study", Path(recipe)))
    planned = Study(parsed, root, shard, choose_compute(device, precision))
    if dry_run and not (data or root.exists()):
        log.info("There is no data in %s yet; %s.", root, planned.task.data_advice)
        return planned.report
    refuse_inputs([out / name for name in STUDY_FILES], recipe)
    runs = planned.check(out, metadata, metadata_key, encoding, overwrite)
    return planned.report if dry_run else planned.run(runs)
