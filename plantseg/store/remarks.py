"""What a person says of an image that no label file holds, as cells of review.csv."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from plantseg.io.tables.write import Row

FLAG_COLUMNS = {"flags_set": True, "flags_cleared": False}
WHOLE_COLUMNS = {"whole_at": True, "not_whole_at": False}
CLEARED_FOR, HASH_DIGITS = "cleared_for", 12
REMARK_COLUMNS = (*FLAG_COLUMNS, CLEARED_FOR, *WHOLE_COLUMNS)
MOVED, REJECTED_AT, CHECKED = "plots_moved", "plots_rejected", "areas_checked"
PLOT_FLAG_COLUMNS = {"plot_flags_set": True, "plot_flags_cleared": False}
MOSAIC_COLUMNS = (MOVED, REJECTED_AT, *PLOT_FLAG_COLUMNS, CHECKED)
AREA = re.compile(r"(\d+)x(\d+)\+(\d+)\+(\d+)@(\w+)")

Pixel = tuple[int, int]  # x, y
Box = tuple[int, int, int, int]  # left, top, width, height


@dataclass(frozen=True)
class Remarks:
    """They outlive a prediction, except that another model's doubts have to be cleared anew."""

    flags: Mapping[str, bool] = field(default_factory=dict)  # whether each is set or cleared
    # Of the leaf at each x and y. Its id would change whenever the leaves are found again.
    whole: Mapping[Pixel, bool] = field(default_factory=dict)
    # A plot goes by a pixel in it too, since its file may be sorted or its name changed.
    moved_plots: Mapping[Pixel, Pixel] = field(default_factory=dict)  # to where that pixel went
    rejected_plots: Mapping[Pixel, bool] = field(default_factory=dict)
    plot_flags: Mapping[tuple[str, Pixel], bool] = field(default_factory=dict)
    # The parts of a mosaic whose labels are right, each with the digest of their prediction.
    checked_areas: Mapping[Box, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def areas_checked_on(self, prediction: str) -> list[Box]:
        return sorted(box for box, own in self.checked_areas.items() if prediction.startswith(own))

    @classmethod
    def of(cls, row: Row, model_hash: str) -> Self:
        is_same_model = model_hash.startswith(row.get(CLEARED_FOR, "").removeprefix("model "))

        def words(columns: Mapping[str, bool]) -> dict[str, bool]:
            return {word: said for x, said in columns.items() for word in row.get(x, "").split()}

        flags, plot_flags = (
            {word: is_set for word, is_set in words(columns).items() if is_set or is_same_model}
            for columns in (FLAG_COLUMNS, PLOT_FLAG_COLUMNS)
        )
        moves, rejected, areas = (row.get(x, "").split() for x in (MOVED, REJECTED_AT, CHECKED))
        return cls(
            flags,
            {_pixel(word): is_whole for word, is_whole in words(WHOLE_COLUMNS).items()},
            {_pixel(start): _pixel(end) for start, end in (move.split(">") for move in moves)},
            dict.fromkeys(map(_pixel, rejected), True),
            {_flag_at(word): is_set for word, is_set in plot_flags.items()},
            dict(map(_area, areas)),
        )

    def moved(self, old: Self, new: Self) -> Self:
        """With the change from `old` to `new`, and with whatever else has been said since."""
        parts = (
            dict(own.items() - (before.items() - after.items()))
            | dict(after.items() - before.items())
            for own, before, after in zip(
                *(vars(x).values() for x in (self, old, new)), strict=True
            )
        )
        return type(self)(*parts)

    def cells(self, model_hash: str) -> Row:
        whole = {f"{x}x{y}": said for (x, y), said in self.whole.items()}
        plot_flags = {f"{flag}@{x}x{y}": said for (flag, (x, y)), said in self.plot_flags.items()}
        has_cleared = not all([*self.flags.values(), *plot_flags.values()])
        moves, areas = self.moved_plots.items(), self.checked_areas.items()
        return {
            **_cells(FLAG_COLUMNS, self.flags),
            # Without the word, a spreadsheet might take the hash for a number.
            CLEARED_FOR: f"model {model_hash[:HASH_DIGITS]}" if has_cleared else "",
            **_cells(WHOLE_COLUMNS, whole),
            MOVED: " ".join("{}x{}>{}x{}".format(*start, *end) for start, end in moves),
            REJECTED_AT: " ".join(f"{x}x{y}" for x, y in self.rejected_plots),
            **_cells(PLOT_FLAG_COLUMNS, plot_flags),
            CHECKED: " ".join(f"{w}x{h}+{x}+{y}@{digest}" for (x, y, w, h), digest in areas),
        }


def _cells(columns: Mapping[str, bool], words: Mapping[str, bool]) -> Row:
    return {
        column: " ".join(word for word, said in words.items() if said == wanted)
        for column, wanted in columns.items()
    }


def _flag_at(text: str) -> tuple[str, Pixel]:
    flag, pixel = text.split("@")
    return flag, _pixel(pixel)


def _pixel(text: str) -> Pixel:
    x, y = map(int, text.split("x"))
    return x, y


def _area(text: str) -> tuple[Box, str]:
    if not (match := AREA.fullmatch(text)):
        raise ValueError(text)
    width, height, left, top = map(int, match.groups()[:4])
    return (left, top, width, height), match[5]
