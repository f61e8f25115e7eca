"""What a dataset's images.csv says of each image: its scale, its group, and anything else."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.imaging.scale import Scale
from plantseg.io.tables.user_table import read_user_table
from plantseg.task.labels import Sample

SCALE_COLUMN = "mm_per_pixel"


def with_facts(samples: Sequence[Sample], table: Path, split: str | None = None) -> list[Sample]:
    """Join rows by `image`, and by `split` if they have one. `split` is for samples without."""
    rows = read_user_table(table) if table.is_file() else []
    by_image = {(x.get("split", ""), x.get("image", "").removeprefix("./")): x for x in rows}
    joined = []
    for sample in samples:
        keys = (sample.split or split or "", sample.name), ("", sample.name)
        facts = by_image.get(keys[0]) or by_image.get(keys[1]) or {}
        scale = Scale("mm-per-pixel").from_cell(facts.get(SCALE_COLUMN, ""))
        if scale is None:
            raise UsageError(
                f"{table} gives {sample.name} the {SCALE_COLUMN} {facts[SCALE_COLUMN]!r}; "
                "write a number above 0, or leave it empty"
            )
        joined.append(replace(sample, facts=facts, mm_per_pixel=scale.mm_per_pixel))
    return joined
