"""Each page of a TIFF, and each scan in a PDF, is an image of its own."""

import io

import cv2
import numpy as np
import pypdfium2
import pytest
from helpers import by_image, correct, pixels, save
from matplotlib.figure import Figure
from PIL import Image

from plantseg.errors import BadFileError, UsageError
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.io.images.read import image_size, read_image
from plantseg.store.discovery import find_inputs
from plantseg.store.identity import identify


def scan(seed, size=(400, 560)):
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 4, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def save_pages(path, pages, **options):
    others = [Image.fromarray(page) for page in pages[1:]]
    return save(path, pages[0], save_all=True, append_images=others, **options)


def names(folder):
    return find_inputs([folder], folder / "out").images


def is_like(path, expected):
    found = read_image(path).pixels
    assert found.shape[:2] == image_size(path) == expected.shape[:2]
    return np.abs(found.astype(int) - expected).mean() < 2


def write_text(path):
    """A page of text with a small picture."""
    figure = Figure()
    figure.text(0.5, 0.5, "Protocol")
    figure.figimage(scan(0, (20, 20)))
    figure.savefig(path)


@pytest.mark.parametrize("suffix", [".tif", ".pdf"])
def test_each_page_is_read_at_its_own_size_and_resolution(tmp_path, suffix):
    pages = [scan(0), scan(1, (413, 585)), scan(2, (340, 90))]
    save_pages(tmp_path / f"a{suffix}", pages, dpi=(150, 150))
    assert names(tmp_path) == [f"a{suffix}", f"a@page2{suffix}", f"a@page3{suffix}"]
    paths = [tmp_path / name for name in names(tmp_path)]
    assert all(map(is_like, paths, pages))
    assert [read_image(path, (64, 64)).dpi for path in paths] == [(150, 150)] * 3
    first, second, _ = map(identify, paths)
    assert not first.same_image(second)
    with pytest.raises(BadFileError, match="no such page"):
        read_image(tmp_path / f"a@page4{suffix}")


def test_untagged_previews_are_no_pages(tmp_path):
    save_pages(tmp_path / "a.tif", [scan(0, (801, 1121)), scan(0, (401, 561)), scan(0, (160, 120))])
    assert names(tmp_path) == ["a.tif"]


def test_the_lost_end_of_a_tiff_is_a_page_that_fails(tmp_path):
    content = save_pages(tmp_path / "a.tif", [scan(0), scan(1), scan(2)]).read_bytes()
    (tmp_path / "a.tif").write_bytes(content[: len(content) // 2])
    first, *others = names(tmp_path)
    assert is_like(tmp_path / first, scan(0))
    assert others
    for name in others:
        with pytest.raises(BadFileError, match="cut short"):
            read_image(tmp_path / name)


def test_a_scan_that_is_placed_on_a_turned_page_is_read_as_shown_without_the_margins(tmp_path):
    content = io.BytesIO()
    Image.fromarray(scan(0)).save(content, "PDF")
    document = pypdfium2.PdfDocument.new()
    page = document.new_page(600, 800)
    form = pypdfium2.PdfDocument(content).page_as_xobject(0, document).as_pageobject()
    form.transform(pypdfium2.PdfMatrix().scale(0.24, 0.24).translate(50, 70))
    page.insert_obj(form)
    page.gen_content()
    page.set_rotation(90)
    document.save(tmp_path / "a.pdf")
    assert is_like(tmp_path / "a.pdf", np.rot90(scan(0), -1))
    assert read_image(tmp_path / "a.pdf").dpi == (300, 300)


def test_a_pdf_that_claims_too_many_pages_is_one_failed_image(tmp_path):
    path = save(tmp_path / "a.pdf", scan(0))
    path.write_bytes(path.read_bytes().replace(b"/Count 1", b"/Count 56789"))
    assert names(tmp_path) == ["a.pdf"]
    with pytest.raises(BadFileError, match="over 1,000 pages"):
        read_image(path)


def test_a_pdf_of_text_is_no_input_and_a_damaged_one_fails(tmp_path, caplog):
    write_text(tmp_path / "protocol.pdf")
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.4\n1 0 obj")
    assert names(tmp_path) == ["cut.pdf"]
    assert "protocol.pdf is passed over" in caplog.text
    for name in ("protocol.pdf", "cut.pdf"):
        with pytest.raises(BadFileError, match="PDF"):
            read_image(tmp_path / name)


def test_a_page_never_hides_a_file_of_its_name(tmp_path):
    save_pages(tmp_path / "a.tif", [scan(0), scan(1)])
    assert is_like(save(tmp_path / "a@page2.tif", scan(2)), scan(2))
    with pytest.raises(UsageError, match="rename it"):
        names(tmp_path)


@pytest.mark.parametrize("suffix", [".tif", ".pdf"])
def test_pages_keep_their_own_masks_through_a_rename_and_into_a_dataset(cli, tmp_path, suffix):
    sheets = [generate_sheet(np.random.default_rng(seed), 256).image for seed in (0, 1)]
    path = save_pages(tmp_path / f"in/a{suffix}", sheets)
    predict = "predict", "in", "--out", "out", "--task", "herbarium", "--no-ruler", "--force"
    assert cli(*predict).code == 0
    assert [row["mask"] for row in by_image().values()] == ["a.png", "a@page2.png"]
    assert not np.array_equal(pixels("out/a.png"), pixels("out/a@page2.png"))
    correct("out/a@page2.png")
    path.rename(path.with_stem("b"))
    assert cli(*predict, "--json").report["counts"]["reused"] == 2
    assert [row["corrected"] for row in by_image().values()] == ["false", "true"]

    correct("out/b.png")
    assert cli("prep", "out", "--out", "data", "--split", "100/0/0").code == 0
    copies = sorted((tmp_path / "data/train/images").iterdir())
    assert names(tmp_path / "data/train/images") == [copy.name for copy in copies]
    for copy, name in zip(copies, by_image(), strict=True):
        assert is_like(copy, read_image(tmp_path / "in" / name).pixels)
