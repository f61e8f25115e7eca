"""The scale that the user gives each image of a batch."""

from collections.abc import Mapping

from plantseg.errors import UsageError
from plantseg.imaging.scale import Scale
from plantseg.io.tables.metadata import Metadata


class Scales:
    """One scale for every image, or each image's own from a column of the metadata."""

    def __init__(self, given: Scale, metadata: Metadata) -> None:
        """A cell that holds no scale is refused now, before any work."""
        self._given, self._metadata = given, metadata
        self._column = None if given.column is None else metadata.column(given.column)
        for row in metadata.rows_in_use if self._column else ():
            self.of(row)

    def of(self, row: Mapping[str, str]) -> Scale:
        """For the image that has this row of the metadata, or an empty one."""
        if self._column is None:
            return self._given
        cell = row.get(self._column, "")
        if (scale := self._given.from_cell(cell)) is None:
            raise UsageError(
                f"{self._metadata.path} has {cell!r} under {self._column}; "
                "write a plain number above 0, or leave the cell empty"
            )
        return scale
