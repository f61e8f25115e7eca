import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import contents, rows, sets

from plantseg.datasets.dataset import Dataset
from plantseg.studies.recipe import Recipe
from plantseg.studies.runs import Outcome
from plantseg.studies.statistics import by_group, summarise
from plantseg.task.evaluate import Metric
from plantseg.task.labels import Sample
from plantseg.training.step import TrainStep

RECIPES = sorted((Path(__file__).parents[2] / "configs/studies").glob("*.yaml"))
VARIANTS = {"Ours": {}, "With TTA": {"tta": True}, "<b>v1.5": {"arch": "bottleneck"}}


@pytest.fixture
def study(cli, sheets, tiny):
    def run(*arguments, out="out", **changes):
        recipe = {"task": "herbarium", "repeats": 2, "split": "60/20/20", "variants": VARIANTS}
        recipe |= {"settings": tiny | {"epochs": 1}} | changes
        Path("recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
        return cli("study", "recipe.yaml", "--data", sheets, "--out", out, "--json", *arguments)

    return run


def test_it_says_when_the_scores_are_the_starting_models(study):
    settings = {"init": "herbarium-sheets", "epochs": 1, "epoch_size": 2, "batch_size": 2}
    settings |= {"size": [128, 128], "patch": 64, "learning_rate": 1}
    ran = study(repeats=1, variants={"Ruined": {}}, settings=settings)
    assert rows("out/runs.csv")[0]["saved_epoch"] == "0"
    for text in (ran.err, Path("out/report.html").read_text()):
        assert "No epoch beat the starting model in 1 of 1 runs" in text


def test_a_study_is_the_same_whole_in_shards_or_stopped(study, sheets, monkeypatch):
    images = sorted(path.name for path in sheets.glob("*/images/*"))
    Path("meta.csv").write_text("image,species\n" + "".join(f"{n},$x_$\n" for n in images))
    grouped = {"by": "species"}
    published = {"published": {"<b>v1.5": {"dice": "0.90 ± 0.01"}}, "paper": "Table 9."}
    whole = (ran := study("--metadata", "meta.csv", **grouped, **published)).report
    (place,) = (i for i, line in enumerate(ran.err.splitlines()) if line.startswith("  published"))
    own, theirs = ran.err.splitlines()[place - 1 : place + 1]
    assert (own.split()[0], theirs.split()[1:5]) == ("<b>v1.5", ["—", "0.90", "±", "0.01"])
    assert "species won" in ran.err
    figures = {"groups.png", "examples.png", "errors.png", "feature_maps.png"}
    assert {path.name for path in Path("out").glob("*.png")} == figures
    assert (whole["counts"]["ok"], whole["details"]["trainings"]) == (6, 4)
    assert [row["variant"] for row in rows("out/groups.csv")] == list(VARIANTS)
    assert "&lt;b&gt;v1.5" in Path("out/report.html").read_text()
    tests = [
        {r["image"] for r in rows("out/splits.csv") if (r["repeat"], r["split"]) == (n, "test")}
        for n in "12"
    ]
    assert tests[0] != tests[1]
    assert {row["image"] for row in rows("out/scores/b-v1-5/2/images.csv")} == tests[1]

    step, steps = TrainStep.__call__, []

    def step_then_stop(*arguments):
        steps.append(None)
        if len(steps) == 3:
            signal.raise_signal(signal.SIGTERM)
        return step(*arguments)

    monkeypatch.setattr(TrainStep, "__call__", step_then_stop)
    assert study("--shard", "0/2", out="parts").code == 143
    assert [study("--shard", f"{i}/2", out="parts").code for i in (0, 1)] == [0, 0]
    assert study(out="parts").report["counts"] == {"ok": 6, "failed": 0, "reused": 6}
    assert len(steps) == 8
    assert rows("parts/summary.csv") == rows("out/summary.csv")

    for state in Path("out").rglob("state.pt"):
        state.unlink()
    assert (study().code, len(steps)) == (0, 8)
    changed = study("--dry-run", variants=VARIANTS | {"<b>v1.5": {"width": 16}})
    assert (changed.code, "rename the variant" in changed.err) == (2, True)
    assert "delete" not in changed.err


def test_a_changed_starting_model_is_refused_and_nothing_is_lost(cli, study, sheets, tiny):
    base = ["train", "--data", sheets, "--out", "base", *sets(tiny | {"epochs": 1})]
    one = {"repeats": 1, "variants": {"tuned": {"init": "base"}}}
    cli(*base)
    assert study(**one).code == 0
    work = [Path("out/models/tuned/1/model.safetensors").read_bytes()]
    work.append(Path("out/summary.csv").read_bytes() + b"my note\n")
    Path("out/summary.csv").write_bytes(work[1])
    Path("base").rename("moved")
    assert study(repeats=1, variants={"tuned": {"init": "moved"}}).report["counts"]["reused"] == 1

    cli(*base, "--seed", 5)
    ran = study(**one)
    assert (ran.code, "another starting_model" in ran.err) == (2, True)
    assert study("--overwrite", **one).report["counts"] == {"ok": 1, "failed": 0, "reused": 0}
    files = contents("out").values()
    assert all(content in files for content in work)
    assert not any(bytes(Path.cwd()) in content for content in files)


def test_a_shared_setting_need_only_act_on_one_variant(study, tiny):
    shared = tiny | {"patience": 3}
    variants = {"a": {"best": "last"}, "b": {}}
    assert study("--dry-run", settings=shared, variants=variants).code == 0
    assert "no effect" in study("--dry-run", settings=shared | {"best": "last"}).err


def test_the_statistics_by_hand():
    scores = {"a": [3, 5, 7], "b": [2, 3, 4], "c": [3, 5, 7]}
    outcomes = [
        Outcome(name, repeat, {"images": 4}, {"m": value}, {}, False)
        for name, values in scores.items()
        for repeat, value in enumerate(values)
    ]
    unfinished = replace(outcomes[-1], repeat=9)
    a, b, c = summarise([*outcomes, unfinished], [*scores, "diverged"], {"m": Metric()}, 0.2)
    assert (a["mean"], a["std"], a["repeats"], a["p_value"], c["p_value"]) == (5, 2, 3, None, None)
    assert [row["average_rank"] for row in (a, b, c)] == [1.5, 3, 1.5]
    # The differences are 1, 2 and 3, and their variance of 1 counts 1/3 + 0.2/0.8 times.
    # With four images, that t is widened by (2t² + 1) × 2.5/12. There are 2 degrees of freedom.
    t = max(np.roots([5 / 12, 1, 2.5 / 12 - 2 / (1 / 3 + 1 / 4) ** 0.5]))
    assert b["p_value"] == pytest.approx(1 - t / (t**2 + 2) ** 0.5)
    assert not b["significant_0.1"]
    errors = summarise(outcomes, list(scores), {"m": Metric(higher_is_better=False)}, 0.2)
    assert errors[1]["average_rank"] == 1


def test_groups_are_compared_on_the_repeats_that_every_variant_has():
    outcomes = [
        Outcome("z", 1, {}, {}, {"x": {"m": 1}, "y": {"m": None}}, False),
        Outcome("a", 1, {}, {}, {"x": {"m": 3}, "y": {"m": 4}}, False),
        Outcome("z", 2, {}, {}, {"x": {"m": 9}}, False),
    ]
    found = [tuple(row.values()) for row in by_group(outcomes, ["z", "a", "diverged"], ["m"])]
    assert found == [("x", "z", 1, 1), ("x", "a", 1, 3), ("y", "z", 1, None), ("y", "a", 1, 4)]
    assert by_group([], ["a"], ["m"]) == summarise([], ["a"], {"m": Metric()}, 1) == []


def divided(seed, **keys):
    """The split of each of ten groups, whose sizes run from 1 to 10."""
    names = [f"{group}_{n}" for group in range(10) for n in range(group + 1)]
    dataset = Dataset(Path(), [Sample(name, Path(), {}, "val") for name in names])
    recipe = Recipe(task="phenobench", variants={"a": {}}, **keys)
    return {
        (s.name[0], s.split)
        for s in recipe.divide(dataset, [name[0] for name in names], names, seed).samples
    }


def test_validation_groups_that_are_trained_on_are_not_scored():
    places = divided(0, val_into_train=0.5)
    assert (len(places), {split for _, split in places}) == (10, {"train", "val"})


def test_any_group_may_fall_in_any_split():
    assert len(set.union(*(divided(seed, split="60/20/20") for seed in range(30)))) == 30


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"repeat": 3}, "the nearest is 'repeats'"),
        ({"variants": {"a": {"widht": 8}}}, "variant 'a': unknown setting 'widht'"),
        ({"variants": {"A b": {}, "a-b": {"width": 16}}}, "rename it"),
        ({"variants": {"a": {}, "b": {}}}, "the same settings"),
        ({"variants": {"a": {"augment.zoom": [1, 2]}, "b": {"patch": 64}}}, "'a': the setting"),
        ({"metrics": ["pq"]}, "unknown metric"),
        ({"published": {"Ours": {"iou": 1}}}, "unknown metric 'iou'"),
        ({"split": "80/20"}, "no fully labelled test split"),
    ],
)
def test_a_wrong_recipe_writes_nothing(study, changes, message):
    ran = study(**changes)
    assert (ran.code, message in ran.err, Path("out").exists()) == (2, True, False)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_recipes_pass_a_dry_run(cli, recipe):
    ran = cli("study", recipe, "--dry-run", "--json")
    listed = [row["variant"] for row in ran.report["details"]["variants"]]
    assert (ran.code, contents(".")) == (0, {})
    assert listed == list(yaml.safe_load(recipe.read_text())["variants"])
    assert set(ran.report["settings"]["published"]) <= set(listed)


def test_fields_whose_leaves_are_not_labelled_still_get_their_plants_drawn(cli, fields, compact):
    shutil.copytree(fields, "labels", ignore=shutil.ignore_patterns("leaf_*", ".plantseg", "*.*sv"))
    recipe = {"task": "phenobench", "repeats": 1, "score_on": "val", "settings": compact}
    Path("recipe.yaml").write_text(yaml.safe_dump(recipe | {"variants": {"Ours": {}}}))
    assert cli("study", "recipe.yaml", "--data", "labels", "--out", "out").code == 0
    assert Path("out/instances.png").exists()
