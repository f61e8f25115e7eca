"""The tables and layers of a batch's plots or pots, which `predict` and `review` both write."""

from collections.abc import Mapping

from plantseg.batch.batch import Batch
from plantseg.batch.summary import Summary
from plantseg.io.tables.metadata import Metadata
from plantseg.trials.pot_results import write_pots
from plantseg.trials.results import write_trial
from plantseg.trials.treatments import Trial


def write_trial_tables(
    batch: Batch, summary: Summary, dates: Mapping[str, str | None], metadata: Metadata, prefix: str
) -> Trial | None:
    """Once the other tables are written. `prefix` is a shard's, which gets no layers."""
    if batch.pots:
        return write_pots(batch.store, batch.pots, prefix, batch.timeline)
    if not batch.plot_table:
        return None
    rows = batch.plot_table.rows(summary.plots, dates, metadata, summary.rejected)
    layers = {} if prefix else batch.outputs.plot_layers()
    key = summary.state.hexdigest()
    return write_trial(batch.store, batch.plot_table, rows, dates, layers, prefix, key)
