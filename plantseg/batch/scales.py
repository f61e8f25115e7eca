"""The scale that the user gives each image of a batch."""

from collections.abc import Mapping

from plantseg.errors import UsageError
from plantseg.imaging.scale import Scale
from plantseg.io.tables.metadata import Metadata


class Scales:
    """One scale for every image, or each image's own from a column of the metadata."""

    def __init__(self, given: Scale, metadata: Metadata) -> None:
        """A cell that holds no scale is refused now, before any work."""
        self._given = given
        self._column = None if given.column is None else metadata.column(given.column)
        for path, cell in metadata.cells_in_use(self._column) if self._column else ():
            if given.from_cell(cell) is None:
                raise UsageError(
                    f"{path} has {cell!r} under {self._column}; write a plain number above 0, "
                    "with no mark between thousands, or leave the cell empty"
                )

    def of(self, row: Mapping[str, str]) -> Scale:
        """For the image that has this row of the metadata, or an empty one."""
        if self._column is None:
            return self._given
        return self._given.from_cell(row.get(self._column, "")) or Scale()
