from pathlib import Path

import pytest
from helpers import rows

from plantseg import UsageError
from plantseg.io.tables.metadata import Metadata

IMAGES = ["a/0012345.jpg", "b/0012345x.jpg", "piperNY0077_2.tif"]


def join(tmp_path, text, images=IMAGES, key=None, root=None):
    path = tmp_path / "catalogue.csv"
    path.write_text(text, encoding="utf-8", newline="")
    metadata = Metadata(path, key, images, root)
    return [metadata.of(image).get(metadata.column("species")) for image in images]


@pytest.mark.parametrize(
    "text",
    [
        "barcode,species\n0012345,Viola\nNY0077,Piper\n12345,wrong\n",
        "\ufeffSPECIES;Barcode\r\n\r\nViola;0012345\r\n;\r\nPiper; ny0077 \r\n",
        'species\tfile name\n"Viola"\tD:\\scans\\0012345.TIF\nPiper\tpiperNY0077_2\n',
        "sep=;\nbarcode;species\n0012345\xa0;Viola\nNY0077;Piper\n",
        "number,species,image\n1,Viola,./a/0012345.jpg\n2,Piper,piperNY0077_2.tif\n",
    ],
)
def test_the_same_join_however_the_file_was_saved(tmp_path, text):
    assert join(tmp_path, text) == ["Viola", None, "Piper"]


def test_a_path_outranks_a_name_that_two_folders_share(tmp_path):
    text = "image,species\na/1.jpg,Viola\nb/1.jpg,Piper\n"
    assert join(tmp_path, text, ["a/1.jpg", "b/1.jpg", "c/1.jpg"]) == ["Viola", "Piper", None]


@pytest.mark.parametrize("prefix", ["", "survey/", "D:\\survey\\", "https://example.org/"])
@pytest.mark.parametrize(("root", "folder"), [("survey", "siteB/"), ("survey/siteB", "")])
def test_a_row_never_joins_another_folders_image(
    tmp_path, caplog, monkeypatch, prefix, root, folder
):
    text = f"image,species\n{prefix}siteA/IMG_001.jpg,Viola\n{prefix}siteB/IMG_002.jpg,Piper\n"
    images = [f"{folder}IMG_001.jpg", f"{folder}IMG_002.jpg"]
    monkeypatch.setattr("plantseg.io.tables.metadata.log.handlers", [caplog.handler])
    assert join(tmp_path, text, images, root=tmp_path / root) == [None, "Piper"]
    assert f"no row for 1 images, such as {images[0]}" in caplog.text


@pytest.mark.parametrize("name", ["001.jpg", "001", "001.tif"])
def test_a_name_that_two_folders_share_joins_neither(tmp_path, name):
    text, images = f"image,species\n{name},Viola\n", ["a/001.jpg", "b/001.jpg"]
    assert join(tmp_path, text + "2,Piper", [*images, "b/2.jpg"]) == [None, None, "Piper"]
    assert join(tmp_path, text, [*images, "001.jpg"]) == [None, None, "Viola"]
    with pytest.raises(UsageError, match="several folders"):
        join(tmp_path, text, images)


def test_a_barcode_joins_its_images_in_every_folder(tmp_path):
    images = ["front/NY0077.jpg", "back/NY0077.jpg", "NY0077_b.jpg"]
    assert join(tmp_path, "barcode,species\nNY0077,Piper\n", images) == ["Piper"] * 3


def test_a_barcode_joins_a_name_that_parts_its_letters_from_its_digits(tmp_path):
    images = ["NY_0077.jpg", "NY 0077_b.jpg", "NY00_77.jpg"]
    assert join(tmp_path, "barcode,species\nNY0077,Piper\n", images) == ["Piper", "Piper", None]


def test_a_catalogue_of_paths_on_another_machine(tmp_path):
    text = "file,species\nD:\\scans\\a\\1.tif,Viola\nD:\\scans\\b\\1.tif,Piper\nD:\\2.jpg,Poa\n"
    images = ["a/1.jpg", "b/1.jpg", "c/1.jpg", "2.jpg"]
    assert join(tmp_path, text, images, root=tmp_path) == ["Viola", "Piper", None, "Poa"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("barcode,species\n0012345,Viola\n0012345,Piper\n", "2 different rows"),
        ("barcode,species\n12345,Viola\n", "--metadata-key"),
        ("barcode,species\n0012345,Viola, L.\n", "line 2"),
        ("barcode,species\n", "at least one row"),
    ],
)
def test_what_cannot_be_joined_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        join(tmp_path, text)


@pytest.fixture
def catalogue(cli, sheets):
    names = sorted(path.stem for path in (sheets / "train/images").iterdir())
    lines = [
        f"{name},{'=A1' if index < 2 else 'Viola'},-23.5,dry" for index, name in enumerate(names)
    ]
    Path("catalogue.csv").write_text("\n".join(["barcode,species,latitude,status", *lines]))
    return ["--metadata", "catalogue.csv"]


def test_predict_joins_without_redoing_and_keeps_text_as_text(cli, sheets, sheet_model, catalogue):
    predict = ["predict", sheets / "train/images", "--out", "out", "--model", sheet_model, "--json"]
    cli(*predict)
    assert cli(*predict, *catalogue).report["counts"]["reused"] == 6
    row = rows("out/images.csv")[0]
    assert (row["species"], row["latitude"]) == ("'=A1", "-23.5")
    assert (row["status"], row["metadata_status"]) == ("ok", "dry")


def test_eval_by_a_column(cli, sheets, sheet_model, catalogue):
    evaluate = [
        "eval",
        sheets,
        "--split",
        "train",
        "--model",
        sheet_model,
        "--out",
        "out",
        "--by",
        "Species",
    ]
    assert cli(*evaluate).code == 2
    assert cli(*evaluate, *catalogue).code == 0
    viola = [float(row["miou"]) for row in rows("out/images.csv") if row["species"] == "Viola"]
    group = rows("out/groups.csv")[1]
    assert (group["species"], group["images"]) == ("Viola", "4")
    assert float(group["miou"]) == pytest.approx(sum(viola) / 4)
