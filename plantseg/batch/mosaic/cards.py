"""The maps in a batch's report.html."""

from collections.abc import Sequence

from plantseg.batch.mosaic.tiles import overview_name
from plantseg.batch.plan import Plan
from plantseg.io.images.read import Resolution
from plantseg.reports.gallery import Card
from plantseg.reports.overview import CAPTION, COVER_ONLY
from plantseg.store.records import ImageRecord

MAX_MAPS = 6


def map_cards(plan: Plan, images: Sequence[str]) -> list[Card]:
    """Plots are named only now, as they may have been renamed since the map was drawn."""
    names, cards = plan.plot_table.names if plan.plot_table else [], []
    for image in images[:MAX_MAPS]:
        record, path = ImageRecord.load(plan.store, image), plan.store.folder / overview_name(image)
        if record and path.exists():
            places = record.plots_on_map if names else []
            labels = [(x, y, names[int(n) - 1], fit) for n, x, y, fit in places]
            shown = [(x, y, name) for x, y, name, fit in labels if len(name) <= fit]
            caption = CAPTION + (COVER_ONLY if record.resolution is Resolution.TOO_COARSE else "")
            cards.append(Card(image, caption, path.read_bytes(), shown))
    return cards
