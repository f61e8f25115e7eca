"""Where the plots lie on each flight of a season.

Each flight is matched to the one before it, which it is most like, and so in the end to the first.
The plots are then laid on the flight that shows the rows best, and follow the others from there.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from plantseg.errors import BadFileError
from plantseg.runtime.files import json_digest
from plantseg.trials.alignment.fitting import Fit, cover_of
from plantseg.trials.alignment.matching import match
from plantseg.trials.alignment.motion import Motion, Placement
from plantseg.trials.alignment.patches import Flight, Patches
from plantseg.trials.alignment.site import Site, moved

VERSION = 2  # raise it with any change to the results, and they are worked out again
TRIES = 3  # earlier flights, in case the last was blurred or showed little
CLEAREST, BARE = 0.2, 0.01  # cover at which rows are up but still apart, and at which few are up

Findings = dict[str, list[float]]  # each by a digest of what it was found from
Chain = dict[str, Motion]  # flights that match, each with the motion to it from the first of them


class Season:
    def __init__(
        self,
        site: Site,
        mosaics: Mapping[str, Path],
        bands: str | None,
        stamp_of: Callable[[str], object],
        known: Findings,
    ) -> None:
        """`mosaics` are by name, the earliest first. A mosaic's stamp changes with its files."""
        self._site, self._stamp_of, self._known = site, stamp_of, known
        self._names, self._bands = list(mosaics), bands
        self._flight = lru_cache(TRIES + 1)(lambda name: Flight(mosaics[name], bands, site))
        self._covers: dict[str, float] = {}
        self.findings: Findings = {}  # those that `placements` needed, to be `known` next time

    def placements(self) -> dict[str, Placement]:
        """By mosaic. One that cannot be read has none, and gets a failed row."""
        chains, unmatched = self._chains()
        sown = {
            first for first, chain in chains.items() if any(self._covers[x] >= BARE for x in chain)
        }
        # A flight from before the crop came up casts no doubt on those that show it.
        doubtful = {a if b in sown and a not in sown else b for a, b in unmatched}
        placements = {}
        for first, chain in chains.items():
            with suppress(BadFileError):
                start, is_unclear = self._start(chain, first in doubtful)
                for name, motion in chain.items():
                    placements[name] = Placement(start.then(motion).rounded(), is_unclear)
        return placements

    def _chains(self) -> tuple[dict[str, Chain], list[tuple[str, str]]]:
        """By their first flights; and the pairs of those that show the same plots but not alike."""
        chains: dict[str, Chain] = {}
        first_of: dict[str, str] = {}
        footprints: dict[str, shapely.Geometry] = {}
        unmatched = []
        for name in self._names:
            with suppress(BadFileError):
                own = self._flight(name).footprint
                (self._covers[name],) = self._found(partial(self._cover, name), [name])
                earlier = (x for x in reversed(footprints) if own.intersects(footprints[x]))
                first, motion, tried = name, Motion(), []
                for other in islice(earlier, TRIES):
                    if not (found := self._found(partial(self._match, other, name), [other, name])):
                        continue
                    if not (step := Placement.from_json(found)).is_unclear:
                        first = first_of[other]
                        motion = chains[first][other].then(step.motion)
                        break
                    tried.append((first_of[other], name))
                else:
                    unmatched += tried
                first_of[name], footprints[name] = first, own
                chains.setdefault(first, {})[name] = motion
        return chains, unmatched

    def _start(self, chain: Chain, is_in_doubt: bool) -> Placement:
        """Where the plots lie on a chain's first flight, though they may have been drawn on any."""
        name = min(chain, key=lambda own: abs(math.log(self._covers[own] / CLEAREST + 1e-6)))
        there, back = chain[name], chain[name].inverse()
        drawn = [back.then(own.inverse()).then(there).rounded() for own in chain.values()]
        arguments = there, list(dict.fromkeys(drawn)), is_in_doubt
        found = self._found(partial(self._fit, name, *arguments), [name], repr(arguments))
        motion, is_unclear = Placement.from_json(found) if found else Placement()
        return Placement(there.then(motion).then(back), is_unclear)

    def _found(
        self, find: Callable[[], list[float]], names: Sequence[str], detail: str = ""
    ) -> list[float]:
        stamps = list(map(self._stamp_of, names))
        key = json_digest([VERSION, self._site.plots.digest, self._bands, stamps, detail])
        self.findings[key] = self._known[key] if key in self._known else find()
        return self.findings[key]

    def _cover(self, name: str) -> list[float]:
        patches = Patches.over(self._site.shapes, [flight := self._flight(name)])
        return [cover_of(flight.greenness(patches)[:, *patches.middle]) if patches else 0]

    def _match(self, *names: str) -> list[float]:
        """A placement, or nothing if the flights show too little of the plots."""
        flights = list(map(self._flight, names))
        if not (patches := Patches.over(self._site.shapes, flights)):
            return []
        greenness = [flight.greenness(patches) for flight in flights]
        if not np.isfinite(sum(own[:, *patches.middle] for own in greenness)).any():
            return []
        motion = match(patches, *greenness)
        return (Placement(motion) if motion else Placement(is_unclear=True)).to_json()

    def _fit(
        self, name: str, start: Motion, drawn: Sequence[Motion], is_in_doubt: bool
    ) -> list[float]:
        """A placement, or nothing. It and those `drawn` go on from the `start`."""
        flight, shapes = self._flight(name), moved(self._site.shapes, start)
        if not (patches := Patches.over(shapes, [flight])):
            return []
        fit = Fit(shapes, patches, flight.greenness(patches))
        return fit.placement(drawn, is_in_doubt).to_json()
