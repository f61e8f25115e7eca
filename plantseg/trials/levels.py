"""The levels of a factor, such as a trial's varieties, from cells that people typed."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from plantseg.io.text import MISSING
from plantseg.trials.field_book import named_like

log = logging.getLogger(__name__)

GENETIC = ".*(genotype|allele|mutant).*"  # headings under which `Aa` and `aa` may both be meant


def levels_of(factor: str, cells: Sequence[str]) -> list[str]:
    """Each cell's level, in its commonest spelling. It is empty where the cell has no value."""
    cells = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells]
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        if not MISSING.fullmatch(cell):
            alike[cell.casefold()][cell] += 1
    levels: dict[str, str] = {}
    for spellings in alike.values():
        usual = max(spellings, key=spellings.__getitem__)
        apart = named_like([factor], GENETIC) and min(spellings.values()) > 1
        levels |= {cell: cell if apart else usual for cell in spellings}
        if len(spellings) > 1:
            listed = " and ".join(map(repr, spellings))
            outcome = "are kept apart" if apart else "are taken as one treatment"
            log.warning("Under %s, %s differ only in letter case, and %s.", factor, listed, outcome)
    return [levels.get(cell, "") for cell in cells]
