"""What a notebook does: images in memory, loaded models, tables, and wrong arguments."""

from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, pixels, rows
from PIL import Image

import plantseg
from plantseg.field.labels.synthetic import generate_field

SHEET = Path(__file__).parents[2] / "examples/sheets/generated_grass.jpg"


@pytest.fixture(scope="module")
def sheet():
    return np.asarray(Image.open(SHEET).reduce(5))


def test_every_form_of_an_image_gives_the_same_result(sheet, tmp_path):
    model, image = plantseg.load_model(probabilities=True), Image.fromarray(sheet)
    image.save(tmp_path / "a.png")
    first, *others = model(x for x in (tmp_path / "a.png", sheet, image))
    others += [model(sheet), *model(sheet[None])]
    assert first.plant.any()
    assert all(np.array_equal(other.plant, first.plant) for other in others)
    assert np.array_equal(first.probabilities.argmax(0), first.plant > 0)
    assert first.plot().size == image.size


def test_a_fields_tables_and_probabilities_agree_with_the_commands(cli):
    image = generate_field(np.random.default_rng(0), 300)[0]
    model = plantseg.load_model("field-rosettes", mm_per_pixel=1, tile=256, probabilities=True)
    result, report = model(image), plantseg.predict(image, "out", model=model)
    assert np.array_equal(result.leaves, pixels("out/leaf_instances/0.png"))
    assert result.table("plants")["area_cm2"].tolist() == pytest.approx(
        report.table("plants")["area_cm2"].tolist()
    )
    assert len(result.table("leaves")) == len(rows("out/leaves.csv")) > 0
    assert np.allclose(result.probabilities.sum(0), 1, atol=1e-3)
    assert np.mean((result.probabilities[0] < 0.5) == (result.semantics > 0)) > 0.99


def test_a_report_keeps_leading_zeros(cli, sheet):
    Path("book.csv").write_text("image,plot\n0.png,007\n")
    report = plantseg.predict([sheet], "out", task="herbarium", metadata="book.csv")
    row = report.table().iloc[0]
    assert (row["plot"], row["plant_pixels"]) == ("007", int(by_image()["0.png"]["plant_pixels"]))


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: plantseg.load_model()(np.zeros((8, 8, 3))), "uint8"),
        (lambda: plantseg.load_model()(np.zeros((3, 8, 8), np.uint8)), "height, width, 3"),
        (lambda: plantseg.load_model()(None), "pass a path"),
        (lambda: plantseg.load_model(tile="large"), "tile takes int"),
        (lambda: plantseg.load_model("field-rosettes", leaves=True), "leaves=True has no effect"),
        (lambda: plantseg.load_model("field-rosettes", organs=True), "organs=True has no effect"),
        (lambda: plantseg.predict(SHEET), "'out'"),
        (lambda: plantseg.predict(SHEET, "out", mm_per_pixels=1), "'mm_per_pixel'"),
        (lambda: plantseg.evaluate(3.5j), "data takes"),
    ],
)
def test_a_wrong_argument_says_what_to_pass(cli, call, advice):
    with pytest.raises(plantseg.PlantsegError, match=advice):
        call()
