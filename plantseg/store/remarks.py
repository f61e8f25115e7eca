"""What a person says of an image that no label file holds, as cells of review.csv."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from plantseg.io.tables.write import Row

FLAG_COLUMNS = {"flags_set": True, "flags_cleared": False}
WHOLE_COLUMNS = {"whole_at": True, "not_whole_at": False}
CLEARED_FOR, HASH_DIGITS = "cleared_for", 12
REMARK_COLUMNS = (*FLAG_COLUMNS, CLEARED_FOR, *WHOLE_COLUMNS)


@dataclass(frozen=True)
class Remarks:
    """They outlive a prediction, except that another model's doubts have to be cleared anew."""

    flags: Mapping[str, bool] = field(default_factory=dict)  # whether each is set or cleared
    # Of the leaf at each x and y. Its id would change whenever the leaves are found again.
    whole: Mapping[tuple[int, int], bool] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.flags or self.whole)

    @classmethod
    def of(cls, row: Row, model_hash: str) -> Self:
        flags, whole = dict[str, bool](), {}
        for column, is_set in FLAG_COLUMNS.items():
            if is_set or model_hash.startswith(row.get(CLEARED_FOR, "").removeprefix("model ")):
                flags |= dict.fromkeys(row.get(column, "").split(), is_set)
        for column, is_whole in WHOLE_COLUMNS.items():
            for pixel in row.get(column, "").split():
                x, y = map(int, pixel.split("x"))
                whole[x, y] = is_whole
        return cls(flags, whole)

    def moved(self, old: Self, new: Self) -> Self:
        """With the change from `old` to `new`, and with whatever else has been said since."""
        flags, whole = (
            dict(own.items() - (before.items() - after.items()))
            | dict(after.items() - before.items())
            for own, before, after in zip(
                *(vars(x).values() for x in (self, old, new)), strict=True
            )
        )
        return type(self)(flags, whole)

    def cells(self, model_hash: str) -> Row:
        cells = {
            column: " ".join(flag for flag, said in self.flags.items() if said == is_set)
            for column, is_set in FLAG_COLUMNS.items()
        }
        # Without the word, a spreadsheet might take the hash for a number.
        cells[CLEARED_FOR] = cells["flags_cleared"] and f"model {model_hash[:HASH_DIGITS]}"
        for column, is_whole in WHOLE_COLUMNS.items():
            pixels = (f"{x}x{y}" for (x, y), said in self.whole.items() if said == is_whole)
            cells[column] = " ".join(pixels)
        return cells
