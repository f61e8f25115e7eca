from pathlib import Path

import pytest
from helpers import rows
from user_files import archive_members, zipped

import plantseg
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


def test_a_date_in_a_name_is_no_barcode(tmp_path):
    text = "catalogNumber,species\nNY00123,Viola\n20240501,Piper\n"
    images = ["NY00123_20240501.jpg", "NY00999_20240501.jpg", "IMG_20240501.jpg", "20240501_b.jpg"]
    assert join(tmp_path, text, images) == ["Viola", None, None, "Piper"]


def test_a_name_with_the_barcodes_of_two_rows_joins_neither(tmp_path, caplog):
    text = "barcode,species\nNY00123,Viola\n00123,Poa\nK0004567,Piper\n"
    assert join(tmp_path, text, ["NY00123_K0004567.jpg", "NY_00123_b.jpg"]) == [None, "Viola"]
    assert "several rows fit the name NY00123_K0004567.jpg" in caplog.text


def test_two_columns_that_fit_alike_but_disagree_need_the_option(tmp_path):
    text, images = "barcode,accession,species\n1,2,Viola\n2,1,Piper\n", ["1.jpg", "2.jpg"]
    with pytest.raises(UsageError, match=r"barcode and accession .*--metadata-key"):
        join(tmp_path, text, images)
    assert join(tmp_path, text, images, "accession") == ["Piper", "Viola"]


@pytest.mark.parametrize(
    ("barcode", "species"),
    [
        ("XH0000208H", "Viola"),  # Code 39's check character
        ("XH0000208J", None),
        ("12345670", "Poa"),  # ITF's
        ("Example Herbarium XH0000208", "Viola"),
        ("http://example.org/specimen/K000123456", "Piper"),
        ("XH0000208 K000123456", None),
        (
            "1234565",
            None,
        ),  # 123456 and its check digit, or a number like 1234567 that is not listed
    ],
)
def test_a_barcode_may_hold_more_than_the_number(tmp_path, barcode, species):
    text = "barcode,species\nXH0000208,Viola\nK000123456,Piper\n1234567,Poa\n123456,Acer\n"
    (path := tmp_path / "c.csv").write_text(text)
    metadata = Metadata(path, None, ["a.jpg"], by_barcode=True)
    assert metadata.of("a.jpg", [barcode]).get("species") == species


def test_images_that_are_named_after_their_address_in_an_archive(tmp_path, monkeypatch):
    monkeypatch.setattr("plantseg.io.tables.delimited.MAX_CELLS", 1)  # which archives do without
    addresses = [
        "http://example.org/a%20b.jpg?size=full",
        "http://example.org/x/77",
        "http://c.jpg",
    ]
    members = archive_members(
        ("Occurrence", "12", {"catalogNumber": ["007", "008"], "species": ["Viola", "Piper"]}),
        ("Multimedia", "112", {"identifier": addresses}),
    )
    (path := tmp_path / "dwca.zip").write_bytes(zipped(members))
    images = ["a b.jpg", "77.jpg", "c.jpg"]
    metadata = Metadata(path, None, images, tmp_path)
    assert [metadata.of(image)["species"] for image in images] == ["Viola", "Viola", "Piper"]


def test_a_catalogue_in_parts_and_tables_that_disagree(tmp_path, caplog):
    texts = ["image,species\na.jpg,Viola", "Image,Species\nb,Piper", "image,species\na,Poa"]
    paths = [tmp_path / f"{index}.csv" for index in range(3)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    metadata = Metadata(paths[:2], None, ["a.jpg", "b.jpg"])
    assert [metadata.of(image)["species"] for image in ("a.jpg", "b.jpg")] == ["Viola", "Piper"]
    assert not caplog.text
    with pytest.raises(UsageError, match=r"differ in the species of a\.jpg"):
        Metadata(paths, None, ["a.jpg", "b.jpg"])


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


def test_a_second_table_is_joined_too_and_unused_rows_are_listed(
    cli, sheets, sheet_model, catalogue
):
    images = sheets / "train/images"
    first, second, *_ = sorted(path.name for path in images.iterdir())
    more = f"image,plot,lot,mass\n{first},1.10,12E3,2.50\n{second},1.1,4,3\nlost.jpg,3,4,5\n"
    Path("more.csv").write_text(more)
    predict = ["predict", images, "--out", "out", "--model", sheet_model]
    assert cli(*predict, *catalogue, "--metadata", "more.csv").code == 0
    assert rows("out/unmatched.csv") == [{"file": "more.csv", "column": "image", "key": "lost.jpg"}]

    table = plantseg.predict(images, "out", model=sheet_model).table()  # the folder keeps both
    assert table["species"][2] == "Viola"
    assert table[["plot", "lot", "mass"]][:2].to_numpy().tolist() == [
        ["1.10", "12E3", 2.5],
        ["1.1", "4", 3],
    ]
    assert cli(*predict, *catalogue).code == 0
    assert not Path("out/unmatched.csv").exists()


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
