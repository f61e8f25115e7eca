"""A field image's scale decides what is found in it, whoever gave it, and whenever."""

from pathlib import Path

import pytest
from helpers import by_image, correct, save
from mosaic_files import at_mm, coarse_field, write_mosaic

import plantseg

MM = 4  # of the generated field, which is told to be finer or coarser


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in/a.png", coarse_field(MM)[0][:128, :128])

    def run(command=plantseg.predict, **options):
        run.report = command("in", "out", task="phenobench", **options)
        assert run.report.exit_code == 0
        return row()

    return run


def row():
    return by_image()["a.png"]


def set_scale(client, mm_per_pixel):
    assert client.act("a.png", {"kind": "scale", "mm_per_pixel": mm_per_pixel}).status_code == 200


def test_a_coarse_scale_withholds_the_counts_at_once_and_in_later_runs(predict, connect):
    before, client = predict(), connect()
    set_scale(client, 12)
    assert row()["crops"] == ""
    assert "cover_only" in row()["flags"]
    set_scale(client, None)
    assert row() == before
    set_scale(client, 12)
    for overwrite in (False, True):
        assert predict(overwrite=overwrite)["flags"] == "cover_only"
        assert row()["model"] == "field-cover"
    predict()
    assert predict.report.counts.reused == 1


def test_a_fine_scale_has_the_next_run_look_for_plants(predict, connect):
    predict(mm_per_pixel=12)
    set_scale(connect(), 1)
    assert row()["flags"] == "cover_only"
    assert predict()["model"] == "field-rosettes"
    assert "cover_only" not in row()["flags"]


def test_a_scale_that_serves_only_for_units_redoes_nothing(predict, connect):
    predict()
    set_scale(connect(), 1)
    assert predict()["scale_source"] == "review"
    assert predict.report.counts.reused == 1


@pytest.mark.parametrize("command", [plantseg.predict, plantseg.count_leaves])
@pytest.mark.parametrize("wrong", [5, 12])
def test_accepting_what_a_wrong_scale_gave_does_not_keep_it(
    predict, connect, caplog, command, wrong
):
    expected = predict(command, mm_per_pixel=1)
    predict(command, mm_per_pixel=wrong, overwrite=True)
    connect().judge("a.png", "accepted")
    found = predict(command, mm_per_pixel=1, overwrite=True)
    assert found | {"verdict": ""} == expected
    assert "accepted at another scale" in caplog.text


def test_a_correction_of_cover_alone_is_kept_and_gives_no_counts(predict, caplog):
    predict(mm_per_pixel=12)
    content = correct("out/semantics/a.png")
    found = predict(mm_per_pixel=1, overwrite=True)
    assert found["flags"] == "cover_only"
    assert found["crops"] == ""
    assert "reject it in review" in caplog.text
    assert Path("out/semantics/a.png").read_bytes() == content


def test_a_correction_has_its_counts_again_after_a_wrong_scale(predict):
    predict(mm_per_pixel=1)
    correct("out/leaf_instances/a.png")
    expected = predict()
    assert "cover_only" in predict(mm_per_pixel=12, overwrite=True)["flags"]
    assert predict(mm_per_pixel=1, overwrite=True) == expected


def test_an_accepted_mosaic_is_predicted_when_plants_are_first_asked_for(predict, connect):
    Path("in/a.png").unlink()
    write_mosaic(coarse_field(10)[0], "in/m.tif", transform=at_mm(10))
    plantseg.predict("in", "out")
    connect().judge("m.tif", "accepted")
    plantseg.predict("in", "out", allow_coarse=True)
    assert by_image()["m.tif"]["model"] == "field-rosettes"
