"""A study's recipe: which variants are trained, how often, and on which images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt

from plantseg.datasets.dataset import Dataset
from plantseg.datasets.grouping import read_groups
from plantseg.datasets.splits import drawn_splits, parse_shares
from plantseg.errors import UsageError
from plantseg.io.documents import parse_assignments, read_yaml
from plantseg.runtime.files import file_hash
from plantseg.runtime.pipeline import prefetch_map
from plantseg.settings import Assignments, Section, flatten, merge
from plantseg.task.labels import SPLITS
from plantseg.tasks import get_task
from plantseg.training.model_init import ModelInit

BY_VARIANT = ("variants", "published")


class Recipe(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    task: str
    variants: dict[str, dict[str, Any] | None] = Field(min_length=1)  # the first is the reference
    settings: dict[str, Any] = Field(default_factory=dict)  # what they share
    repeats: PositiveInt = 1
    seed: NonNegativeInt = 0  # of the first repeat; the others count up
    split: str | None = None  # shares that each repeat draws anew; None keeps the dataset's splits
    group_by: str | None = None
    val_into_train: float = Field(0, ge=0, lt=1)  # the share of val that is trained on instead
    score_on: Literal["val", "test"] = "test"
    metrics: list[str] | None = Field(None, min_length=1)
    by: str | None = None  # a metadata column, to score each of its values
    paper: str | None = None  # where the published figures are from
    published: dict[str, dict[str, str]] = Field(default_factory=dict)  # by variant and metric

    @classmethod
    def read(cls, path: Path, changes: Assignments) -> "Recipe":
        values = read_yaml(path)
        # A variant's name may hold a dot, which `merge` would take for nesting.
        variants = {key: values.pop(key) for key in BY_VARIANT if key in values}
        changed = dict(parse_assignments(changes))
        for key in {key.partition(".")[0] for key in changed}.intersection(BY_VARIANT):
            raise UsageError(f"--set cannot change {key}; edit a copy of the recipe")
        recipe = cls.checked(merge(values, changed) | variants)
        known = get_task(recipe.task).evaluator.metrics
        named = chain(recipe.metrics or (), *recipe.published.values())
        if unknown := [name for name in named if name not in known]:
            raise UsageError(f"unknown metric {unknown[0]!r}; choose from {', '.join(known)}")
        if recipe.split:
            parse_shares(recipe.split)
        return recipe

    def datasets(self, whole: Dataset) -> dict[int, Dataset]:
        """The dataset with each repeat's splits."""
        if self.split:
            whole = replace(whole, samples=[sample for sample in whole.samples if sample.labels])
        contents, groups = [], []
        if self.split or self.val_into_train:  # copies must stay together
            groups = read_groups(whole.samples, self.group_by, to_split=True)
            contents = list(prefetch_map(file_hash, (sample.image for sample in whole.samples)))
        datasets = {
            r + 1: self.divide(whole, groups, contents, self.seed + r) for r in range(self.repeats)
        }
        for dataset, split in product(datasets.values(), ("train", self.score_on)):
            if not dataset.split(split) or not all(s.labels for s in dataset.split(split)):
                raise UsageError(
                    f"{whole.root} has no fully labelled {split} split for this recipe"
                )
        return datasets

    @property
    def scored_share(self) -> float:
        """The share of the images that may be scored which each repeat draws. 1 is a fixed set."""
        share = parse_shares(self.split)[SPLITS.index(self.score_on)] if self.split else 1
        return share * (1 - self.val_into_train if self.score_on == "val" else 1)

    def divide(
        self, dataset: Dataset, groups: Sequence[str], contents: Sequence[str], seed: int
    ) -> Dataset:
        """The dataset as one repeat sees it. `contents` are its images' hashes."""
        samples = dataset.samples
        splits = [sample.split for sample in samples]
        if self.split:
            splits = [*drawn_splits(groups, contents, parse_shares(self.split), seed)]
        val = [index for index, split in enumerate(splits) if split == "val"]
        if val and self.val_into_train:
            shares = [self.val_into_train, 1 - self.val_into_train]
            anew = drawn_splits([groups[i] for i in val], [contents[i] for i in val], shares, seed)
            for index, split in zip(val, anew, strict=True):
                splits[index] = split
        samples = [replace(s, split=split) for s, split in zip(samples, splits, strict=True)]
        return replace(dataset, samples=samples)


@dataclass(frozen=True)
class Variant:
    name: str
    folder: str
    tta: bool


@dataclass(frozen=True)
class Training:
    """Variants that differ only in `tta` share one."""

    start: ModelInit
    variants: list[Variant]


def trainings(recipe: Recipe, has_val: bool = True) -> list[Training]:
    found: dict[str, Training] = {}
    folders: set[str] = set()
    for name, own in recipe.variants.items():
        chosen = merge(recipe.settings, own or {})
        tta = chosen.pop("tta", False)
        folder = re.sub(r"\W+", "-", name.casefold()).strip("-")[:60] or "variant"
        try:
            if not isinstance(tta, bool) or "seed" in chosen:
                raise UsageError("`tta` is true or false, and `seed` belongs to the whole recipe")
            if folder in folders:
                raise UsageError(f"its folder, {folder}, would be another variant's; rename it")
            start = ModelInit(recipe.task, chosen)
            for key, problem in start.ignored(has_val).items():
                if key in flatten(own or {}):
                    raise UsageError(problem)
        except UsageError as error:
            raise UsageError(f"variant {name!r}: {error}") from error
        folders.add(folder)
        training = found.setdefault(start.settings.model_dump_json(), Training(start, []))
        if twin := next((v for v in training.variants if v.tta == tta), None):
            raise UsageError(f"the variants {twin.name!r} and {name!r} have the same settings")
        training.variants.append(Variant(name, folder, tta))
    # A shared setting need only act on one variant.
    first, *others = (training.start.ignored(has_val) for training in found.values())
    for key in set(first).intersection(*others):
        raise UsageError(first[key])
    return list(found.values())
