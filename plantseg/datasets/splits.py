"""Dividing images among train, val and test."""

import logging
import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from plantseg.datasets.grouping import find_groups, group_names
from plantseg.datasets.pairing import NO_LABEL
from plantseg.datasets.split_list import listed_splits
from plantseg.errors import UsageError
from plantseg.instances.components import components
from plantseg.task.labels import SPLITS, Sample

log = logging.getLogger(__name__)

DEFAULT_SHARES = "60/20/20"
ENOUGH_FOR_ALL = 4  # images; with fewer, training comes before a test split


class SplitPlan:
    """A source's own splits unless the user asks for others. Made before any file is written."""

    def __init__(
        self,
        samples: Sequence[Sample],
        shares: str | None,
        seed: int,
        group_by: str | None,
        listing: str | Path | None,
        encoding: str,
    ) -> None:
        if listing and (shares or group_by):
            raise UsageError("--split-from decides every split, so drop --split and --group-by")
        self._seed, self._group_by = seed, group_by
        self._shares: list[float] | None = None
        self._own_names = {sample.image: sample.name for sample in samples}
        own = any(sample.split for sample in samples if sample.labels)
        if own and not (listing or shares or group_by):
            self.description = "the source's own"
            self.samples = [_placed(s, s.split, "is in no split's folder") for s in samples]
            return

        # One name may be in several of the source's splits, and those are about to be mixed.
        uses = Counter(sample.name for sample in samples)
        self.samples = [
            replace(s, name=f"{s.split}_{s.name}") if s.split and uses[s.name] > 1 else s
            for s in samples
        ]
        if listing:
            self.description = str(listing)
            splits = listed_splits(Path(listing), [sample.name for sample in samples], encoding)
            self.samples = [
                _placed(sample, split, f"has no split in {listing}")
                for sample, split in zip(self.samples, splits, strict=True)
            ]
        else:
            self.description = shares or DEFAULT_SHARES
            self._shares = parse_shares(self.description)
            group_names([s.name for s in samples if not s.problem], group_by)

    def withholds(self, sample: Sample) -> bool:
        """Whether an image without labels is wanted all the same."""
        return self._shares is None and sample.split == "test"

    def groups(self, samples: Sequence[Sample], textures: Sequence[np.ndarray]) -> list[str]:
        """Of those of `self.samples` that proved usable, by the names that the source gave."""
        named = [replace(s, name=self._own_names[s.image]) for s in samples]
        return find_groups(named, textures, self._group_by, to_split=self._shares is not None)

    def assign(
        self,
        samples: Sequence[Sample],
        groups: Sequence[str],
        contents: Sequence[str],
        earlier: Mapping[str, str] | None,
    ) -> list[str]:
        """`contents` are the files' hashes. `earlier` is None for a source that cannot grow."""
        if self._shares is None:
            return [str(sample.split) for sample in samples]
        kept = [(earlier or {}).get(sample.name) for sample in samples]
        splits = random_splits(
            groups, contents, self._shares, self._seed, kept, earlier is not None
        )
        for split, share in zip(SPLITS, self._shares, strict=True):
            if share and split not in splits:
                log.warning("%s is empty: the images form only %d groups.", split, len(set(groups)))
        uses = Counter([*groups, *contents])
        alone = [i for i in range(len(samples)) if uses[groups[i]] == uses[contents[i]] == 1]
        return _judged_by_corrections(samples, splits, [i for i in alone if not kept[i]])


def _judged_by_corrections(
    samples: Sequence[Sample], splits: list[str], movable: Sequence[int]
) -> list[str]:
    """Swap a model's own labels out of validation, where no later model could match its score.

    At least half of the corrected images stay in training.
    """
    corrected = [i for i in movable if not samples[i].as_predicted]
    in_training = [i for i in corrected if splits[i] == "train"]
    spare = in_training[(len(corrected) + 1) // 2 :]
    held_out = [i for i in movable if samples[i].as_predicted and splits[i] == "val"]
    for own, other in zip(held_out, spare, strict=False):
        splits[own], splits[other] = "train", "val"
    return splits


def _placed(sample: Sample, split: str | None, otherwise: str) -> Sample:
    if split is None:
        return replace(sample, problem=sample.problem or f"{sample.image} {otherwise}")
    # A benchmark withholds its test labels, and its test images are still wanted.
    withheld = split == "test" and sample.problem.startswith(NO_LABEL)
    return replace(sample, split=split, problem="" if withheld else sample.problem)


def parse_shares(text: str) -> list[float]:
    """`60/20/20`, `0.6,0.2,0.2` or `80/20`, as three shares that add up to one."""
    try:
        parts = [float(part) for part in re.split(r"[/,: ]+", text.strip())]
    except ValueError:
        parts = []
    whole = np.isclose(sum(parts), [1, 100], rtol=0.011).any()
    if len(parts) not in (2, 3) or min(parts) < 0 or not whole:
        raise UsageError(
            f"--split takes shares that add up to 100, as {DEFAULT_SHARES}; not {text}"
        )
    return [part / sum(parts) for part in [*parts, 0.0][:3]]


def random_splits(
    groups: Sequence[str],
    contents: Sequence[str],
    shares: Sequence[float],
    seed: int,
    earlier: Sequence[str | None] = (),
    by_content: bool = False,
) -> list[str]:
    """A split for each image. Those of one group stay together, as do copies of one file.

    Images keep their `earlier` splits, and a group that was in several goes to the first of those.
    `by_content`, a hash proposes each group's split, so that more images displace only a few.
    """
    units = _join(groups, contents)
    sizes = Counter(units)
    wanted = {
        split: share * len(units) for split, share in zip(SPLITS, shares, strict=True) if share
    }
    splits: dict[int, str] = {}
    for split in reversed(wanted):
        splits |= {unit: split for unit, own in zip(units, earlier, strict=False) if own == split}
    filled = Counter(splits[unit] for unit in units if unit in splits)

    order, proposed = np.random.default_rng(seed).permutation(sorted(sizes)).tolist(), {}
    if by_content:
        first = {unit: content for content, unit in sorted(zip(contents, units, strict=True))[::-1]}
        draws = {unit: random.Random(f"{seed} {content}") for unit, content in first.items()}
        proposed = {unit: x.choices(SPLITS, shares)[0] for unit, x in draws.items()}
        order.sort(key=lambda unit: draws[unit].random())
    order = [unit for unit in order if unit not in splits]
    # The largest go first, so that the small ones can even out the shares.
    for index, unit in enumerate(sorted(order, key=lambda unit: -sizes[unit])):
        room = {split: wanted[split] - filled[split] for split in wanted}
        empty = [split for split in wanted if not filled[split]]
        if len(order) - index <= len(empty) and len(units) >= ENOUGH_FOR_ALL:
            room = {split: room[split] for split in empty}
        has_room = room.get(proposed.get(unit, ""), 0) >= sizes[unit]
        splits[unit] = proposed[unit] if has_room else max(room, key=room.__getitem__)
        filled[splits[unit]] += sizes[unit]
    return [splits[unit] for unit in units]


def drawn_splits(
    groups: Sequence[str], contents: Sequence[str], shares: Sequence[float], seed: int
) -> list[str]:
    """As `random_splits`, but a group's size does not steer it, so repeats really differ.

    The price is that a few large groups meet the shares less closely.
    """
    units = _join(groups, contents)
    sizes = np.bincount(units)
    order = np.random.default_rng(seed).permutation(len(sizes))
    middles = (sizes[order].cumsum() - sizes[order] / 2) / len(units)
    places = dict(zip(order, np.searchsorted(np.cumsum(shares), middles), strict=True))
    return [SPLITS[places[unit]] for unit in units]


def _join(groups: Sequence[str], contents: Sequence[str]) -> list[int]:
    """Number the images so that those linked by a chain of groups and contents share a number."""
    keys = [f"g{group}" for group in groups] + [f"c{content}" for content in contents]
    ends = np.unique(keys, return_inverse=True)[1].reshape(2, -1)
    return list(components(len(keys), *ends)[ends[0]].tolist())
