"""Read users' CSV files."""

import csv
import re
from io import StringIO
from itertools import zip_longest
from pathlib import Path

from plantseg.errors import UsageError


def read_user_table(path: Path) -> list[dict[str, str]]:
    """Rows by column name, without the empty ones. Every value is text, so `007` stays `007`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read {path} as CSV in UTF-8: {error}") from error
    # Excel may put a `sep=;` line first, and text pasted from the web brings no-break spaces.
    text = re.sub(r"\Asep=.\n", "", text).lstrip("\n").replace("\xa0", " ")
    delimiter = max(",;\t|", key=text.partition("\n")[0].count)
    try:
        reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        stripped = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        lines = [(number, cells) for number, cells in stripped if any(cells)]
    except csv.Error as error:
        raise UsageError(f"cannot read {path} as CSV: {error}") from error
    if len(lines) < 2:
        raise UsageError(f"{path} needs a line of column names and at least one row")
    header = lines[0][1]
    named = [name.casefold() for name in header if name]
    if len(set(named)) < len(named):
        raise UsageError(f"{path} has two columns of the same name")
    for number, cells in lines[1:]:
        if any(cells[len(header) :]) or (len(named) == 1 and any(cells[1:])):
            raise UsageError(
                f"line {number} of {path} has more values than its first line has names; "
                "remove any title above the names, and quote values that hold the separator"
            )
    return [
        {name: cell for name, cell in zip_longest(header, cells, fillvalue="") if name}
        for _, cells in lines[1:]
    ]


def find_column(table: list[dict[str, str]], wanted: str, path: Path) -> str:
    """The column of that name in any letter case."""
    for name in table[0]:
        if name.casefold() == wanted.casefold():
            return name
    raise UsageError(f"{path} has no column {wanted!r}; its first line names {', '.join(table[0])}")
