"""What the gallery's search and filters find, and in which order."""

from pathlib import Path

from plantseg.review.listing import Listing
from plantseg.review.search import Search, with_value


def test_search_finds_barcodes_and_accents_but_no_part_of_a_figure(tmp_path):
    table = "image,confidence,barcode\nrene\u0301.png,0.90042,K1;K0042\nb.png,0.70042,K12\n"
    (tmp_path / "images.csv").write_text(table, encoding="utf-8")
    (listing := Listing()).add(tmp_path / "images.csv")

    def found(typed, method="finds"):
        return list(filter(getattr(Search(typed, listing, ["barcode"]), method), listing.lines))

    assert found("0042") == found("REN\u00c9") == found("k1", "is_exactly") == ["rene\u0301.png"]
    assert found("0.70042") == found("k1 b.p") == ["b.png"]


def test_a_genus_brings_in_its_species_but_a_plot_no_other_plot():
    cells = dict(zip("abcde", ["Viola", "Viola alba", "1", "12", "1.5"], strict=True))
    assert [with_value(cells, typed) for typed in ("viola", "alb", "1")] == [
        {"a", "b"},
        {"b"},
        {"c"},
    ]


def test_a_corrected_image_keeps_its_place_and_metadata_is_searched(batch, connect):
    batch("herbarium", metadata="plants.csv")
    client = connect()
    client.edit("c.png", "mask", "remove", (95, 75))
    assert client.names() == ["c.png", "b.png", "a.png"]
    assert client.names(search="hirta") == ["c.png"]


def test_a_table_with_semicolons_is_reported_before_any_edit(batch, connect):
    batch("herbarium")
    Path("out/images.csv").write_text(Path("out/images.csv").read_text().replace(",", ";"))
    assert "failed images are not shown" in connect().get("folder").json["problem"]
