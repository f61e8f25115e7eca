"""A batch's CSV tables, streamed from its journal."""

from collections.abc import Sequence
from contextlib import ExitStack

from plantseg.commands.batch_job import BatchJob
from plantseg.data.scale import Scale
from plantseg.reports.report import Counts
from plantseg.reports.tables import IMAGE_COLUMNS, open_table


def write_tables(job: BatchJob, images: Sequence[str], scale: Scale) -> tuple[Counts, list[str]]:
    """Return the counts, and the images whose files someone has corrected.

    Real units are added only here, so that a new scale never redoes a mask.
    """
    outputs, product = job.outputs, job.outputs.product
    columns = {table: ["image", *names] for table, names in product.columns.items()}
    columns["images"] = [*IMAGE_COLUMNS, *outputs.columns.values(), *product.columns["images"]]
    for table in product.areas:
        columns[table].append("area_cm2")
    columns["images"] += ["scale_source"] * bool(product.areas) + ["corrected"] * bool(
        product.layers
    )

    counts, corrected = Counts(), []
    with ExitStack() as tables:
        add = {
            table: tables.enter_context(open_table(outputs.folder / f"{table}.csv", names))
            for table, names in columns.items()
        }
        for entry in filter(None, map(job.journal.get, images)):
            summary = entry.tables["images"][0]
            cm2 = None
            if summary["status"] == "ok":
                counts.ok += 1
                cm2 = scale.cm2_per_pixel(entry.dpi)
                files = outputs.of(entry.image)
                summary |= {column: files[layer] for layer, column in outputs.columns.items()}
                summary["scale_source"] = scale.source if cm2 else None
                corrected += [entry.image] * summary["corrected"]
            else:
                counts.failed += 1
            for table, rows in entry.tables.items():
                for row in rows:
                    area = (
                        row[product.areas[table]] * cm2 if cm2 and table in product.areas else None
                    )
                    add[table](row | {"image": entry.image, "area_cm2": area})
    return counts, corrected
