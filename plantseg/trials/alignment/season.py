"""Where the plots lie on each flight of a season.

Each flight is matched to the one before it, which it is most like, and so in the end to the first.
The plots are then laid on that one, and follow the flights from there.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from plantseg.errors import BadFileError
from plantseg.runtime.files import json_digest
from plantseg.trials.alignment.fitting import Fit
from plantseg.trials.alignment.matching import match
from plantseg.trials.alignment.motion import Motion, Placement
from plantseg.trials.alignment.patches import Flight, Patches
from plantseg.trials.alignment.site import Site

VERSION = 1  # raise it with any change to the results, and they are worked out again
TRIES = 3  # earlier flights, in case the last was blurred or showed little

Findings = dict[str, list[float]]  # placements, each by a digest of what it was found from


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
        self.findings: Findings = {}  # those that `placements` needed, to be `known` next time

    def placements(self) -> dict[str, Placement]:
        """By mosaic. One that cannot be read has none, and gets a failed row."""
        # By each flight that matches none before it: the motion from it to all that follow from it.
        chains: dict[str, dict[str, Motion]] = {}
        first_of: dict[str, str] = {}
        footprints, unmatched = {}, set()
        for name in self._names:
            with suppress(BadFileError):
                own = self._flight(name).footprint
                earlier = [other for other in reversed(footprints) if own & footprints[other]]
                first, motion = name, Motion()
                for other in earlier[:TRIES]:
                    step = self._found(partial(self._match, other, name), [other, name])
                    if step is None:
                        continue
                    if not step.is_unclear:
                        first = first_of[other]
                        motion = chains[first][other].then(step.motion)
                        break
                    unmatched.add(name)
                first_of[name], footprints[name] = first, own
                chains.setdefault(first, {})[name] = motion

        placements = {}
        for first, chain in chains.items():
            # The plots may have been drawn on any of the flights.
            drawn = list(dict.fromkeys(motion.inverse() for motion in chain.values()))
            arguments = drawn, first in unmatched
            with suppress(BadFileError):
                fit = self._found(partial(self._fit, first, *arguments), [first], repr(arguments))
                start, is_unclear = fit or Placement()
                for name, motion in chain.items():
                    placements[name] = Placement(start.then(motion).rounded(), is_unclear)
        return placements

    def _found(
        self, find: Callable[[], Placement | None], names: Sequence[str], detail: str = ""
    ) -> Placement | None:
        """None if the flights show too little of the plots."""
        stamps = list(map(self._stamp_of, names))
        key = json_digest([VERSION, self._site.plots.digest, self._bands, stamps, detail])
        if (values := self._known.get(key)) is None:
            values = found.to_json() if (found := find()) else []
        self.findings[key] = values
        return Placement.from_json(values) if values else None

    def _match(self, *names: str) -> Placement | None:
        flights = list(map(self._flight, names))
        if not (patches := Patches.over(self._site, flights)):
            return None
        greenness = [flight.greenness(patches) for flight in flights]
        if not np.isfinite(sum(own[:, *patches.middle] for own in greenness)).any():
            return None
        motion = match(patches, *greenness)
        return Placement(motion) if motion else Placement(is_unclear=True)

    def _fit(self, name: str, drawn: Sequence[Motion], is_in_doubt: bool) -> Placement | None:
        flight = self._flight(name)
        if not (patches := Patches.over(self._site, [flight])):
            return None
        fit = Fit(self._site.shapes, patches, flight.greenness(patches))
        return fit.placement(drawn, is_in_doubt)
