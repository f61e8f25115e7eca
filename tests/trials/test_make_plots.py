from itertools import permutations
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import contents, rows
from pyproj import Transformer
from rasterio.features import rasterize
from user_files import workbook_members, zipped

import plantseg
from plantseg.geo.ground import to_map
from plantseg.trials.corners import in_order

UTM, EAST, NORTH = "EPSG:32614", 500_000, 4_488_000
# Two ranges of 4 m with an alley of 1 m, and three columns of 2 m with 0.5 m between, turned 20°.
COS, SIN = 0.9996 * np.cos(np.radians(20)), 0.9996 * np.sin(np.radians(20))
FIELD = Affine(COS, -SIN, EAST + 5, SIN, COS, NORTH - 13)
CORNERS = to_map(FIELD, np.array([(0, 0), (7, 0), (7, 9), (0, 9)]))
DEGREES = np.column_stack(Transformer.from_crs(UTM, 4326, always_xy=True).transform(*CORNERS.T))
GRID = ("--ranges", 2, "--columns", 3, "--alley", 1, "--column-alley", 0.5, "--out", "grid")


def true_plot(range_, column, buffer=0):
    x, y = 2.5 * (column - 1), 5 * (range_ - 1)
    box = shapely.box(x + buffer, y + buffer, x + 2 - buffer, y + 4 - buffer)
    return shapely.affinity.affine_transform(box, FIELD.to_shapely())


def typed(points):
    return " ".join(f"{x:.9f},{y:.9f}" for x, y in points)


def sexagesimal(value, sides):
    minutes, seconds = divmod(abs(value) * 3600, 60)
    return f"{minutes // 60:.0f}°{minutes % 60:.0f}'{seconds:.5f}\"{sides[int(value < 0)]}"


@pytest.fixture
def lay(cli):
    place = Affine(0.05, 0, EAST, 0, -0.05, NORTH)
    sown = [true_plot(r, c) for r in (1, 2) for c in (1, 2, 3)]
    green = rasterize(sown, (300, 300), transform=place, dtype="uint8")
    with rasterio.open("m.tif", "w", "GTiff", 300, 300, 3, UTM, place, "uint8") as file:
        file.write(np.where(green, [[[40]], [[140]], [[30]]], 110).astype(np.uint8))
    return lambda *more, corners=None: cli(
        "plots", "m.tif", "--corners", corners or typed(CORNERS), *GRID, *more
    )


def assert_on_its_plots(buffer=0):
    found = geopandas.read_file("grid/plots.gpkg")
    assert (found.crs, len(found)) == (UTM, 6)
    for plot in found.itertuples():
        assert plot.geometry.hausdorff_distance(true_plot(plot.range, plot.column, buffer)) < 0.002


@pytest.mark.parametrize(
    "corners",
    [
        typed(CORNERS),
        typed(CORNERS[[0, 1, 3, 2], ::-1]),
        typed(DEGREES),
        "; ".join(f"({lat:.9f}, {lon:.9f})" for lon, lat in DEGREES),
        " ".join(f"{sexagesimal(lat, 'NS')} {sexagesimal(lon, 'EW')}" for lon, lat in DEGREES),
        " ".join(f"N{lat:.9f} W {-lon:.9f}°" for lon, lat in DEGREES),
        "outline.geojson",
        "outline.kml",
        "clockwise.shp",
        "points.shp",
        "points.csv",
    ],
)
def test_corners_as_people_give_them(lay, corners):
    outline = shapely.Polygon([*CORNERS, CORNERS[3] + 0.01])
    geopandas.GeoSeries([outline], crs=UTM).to_crs(4326).to_file("outline.geojson")
    geopandas.GeoSeries(shapely.points(CORNERS), crs=UTM).to_crs(3857).to_file("points.shp")
    geopandas.GeoSeries([shapely.Polygon(CORNERS)], crs=UTM).to_file("clockwise.shp")
    ring = "\n".join(f"{lon},{lat},0" for lon, lat in [*DEGREES, DEGREES[0]])
    Path("outline.kml").write_text(f"<kml xmlns='k'><coordinates>{ring}</coordinates></kml>")
    lines = (f"P;{north};{east};350\n".replace(".", ",") for east, north in CORNERS)
    Path("points.csv").write_text("Name;Northing (m);Easting (m);Elevation\n" + "".join(lines))
    ran = lay(corners=corners)
    assert (ran.code, "warning" in ran.err, "4.00 × 2.00 m" in ran.err) == (0, False, True)
    assert_on_its_plots()


def test_named_sides_settle_every_order_of_corners():
    for order in permutations(range(4)):
        assert np.array_equal(in_order(CORNERS[[*order]], np.eye(2), "South", "west"), CORNERS)


def test_a_grid_the_wrong_way_round_is_noticed_and_the_advice_mends_it(lay):
    turned = typed(CORNERS[[0, 3, 2, 1]])
    assert "--first-range south --first-column west turns it" in lay(corners=turned).err
    assert lay("--first-range", "south", "--first-column", "west", corners=turned).code == 0
    assert_on_its_plots()


def test_from_python_with_a_buffer(lay):
    gaps = {"alley": 1, "column_alley": 0.5, "buffer": 0.25}
    report = plantseg.plots("m.tif", CORNERS, 2, 3, out="grid", **gaps)
    assert report.table("plots")["column"].tolist() == [1, 2, 3, 3, 2, 1]
    assert_on_its_plots(0.25)


@pytest.mark.parametrize("cell", ["", "NA", "nan", "5 6"])
def test_a_bad_cell_among_the_corners_is_named(lay, cell):
    lines = [f"{x:.9E},{y}" for x, y in CORNERS]
    Path("c.csv").write_text("\n".join(["x,y", *lines]))
    assert lay(corners="c.csv").code == 0
    assert_on_its_plots()
    Path("c.csv").write_text("\n".join(["x,y", *lines[:2], f"500000,{cell}", lines[3]]))
    assert f"y in data row 3 of c.csv is {cell!r}" in lay(corners="c.csv").err


def test_corners_that_convert_only_roughly_are_reported(lay):
    with rasterio.open("m.tif", "r+") as file:
        file.crs = "EPSG:26714"  # NAD27
    degrees = np.column_stack(Transformer.from_crs(26714, 4326).transform(*CORNERS.T))
    assert "may be off by" in lay("--json", corners=typed(degrees)).report["details"]["warnings"][0]
    assert "may be off by" not in lay().err


def test_a_field_book_in_a_code_page(lay):
    Path("book.csv").write_text("plot;variety\n1;Żyto\n", encoding="cp1250")
    options = "--field-book", "book.csv", "--numbering", "row-wise"
    assert "--encoding" in lay(*options).err
    assert lay(*options, "--encoding", "cp1250").code == 0
    assert rows("grid/plots.csv")[0]["variety"] == "Żyto"


def test_a_changed_workbook_needs_no_overwrite_and_an_edited_grid_is_set_aside(lay):
    def run(last):
        book = [["Trial"], ["Plot", "Entry"], *([n, f"=<b>{n}"] for n in (1, 2, 3, 4, 5, last))]
        sheets = {"About": [["Plot size", "large"], ["Sown", "May"]]}
        sheets |= {"Map": [["", "Col 1", "Col 2"], ["Range 1", 1, 2]], "Book": book}
        Path("book.xlsx").write_bytes(zipped(workbook_members(sheets)))
        return lay("--field-book", "book.xlsx", "--numbering", "row-wise", "--json")

    ran = run(66)
    assert [ran.report["details"][f"unmatched_{x}"] for x in ("plots", "rows")] == [1, 1]
    assert [row["plot"] for row in rows("grid/unmatched.csv")] == ["6", "66"]
    assert "<b>" not in Path("grid/report.html").read_text()
    geopandas.read_file("grid/plots.gpkg").translate(1).to_file("grid/plots.gpkg", layer="plots")
    edited = Path("grid/plots.gpkg").read_bytes()
    assert (run(6).code, rows("grid/unmatched.csv")) == (0, [])
    assert geopandas.read_file("grid/plots.gpkg")["Entry"].tolist()[-1] == "=<b>6"
    assert edited in contents("grid/.plantseg/set-aside").values()


@pytest.mark.parametrize(
    ("corners", "more", "book", "message"),
    [
        (typed(CORNERS[:3]), [], None, "four pairs"),
        (typed(CORNERS).replace(".", ","), [], None, "decimal points"),
        (typed(CORNERS + 1000), [], None, "as longitude and latitude"),
        (typed(CORNERS[[0, 2, 1, 3]]), [], None, "diagonally"),
        (typed([*CORNERS[:3], CORNERS[3] + (0, 100)]), [], None, "mistyped"),
        (typed(CORNERS[[0, 1, 2, 2]]), [], None, "mistyped"),
        ("none.gpkg", [], None, "is not a file"),
        (None, ["--buffer", 25], None, "no room"),
        (None, ["--ranges", 10**9], None, "100,000 plots"),
        (None, ["--first-range", "north", "--first-column", "south"], None, "meet at a corner"),
        (None, [], "plot,v\n1,a", "--numbering"),
        (None, [], "entry,v\n1,a", "--field-book-key"),
        (None, ["--numbering", "row-wise"], "plot,v\n001,a\n1,b", "different rows for plot 1"),
        (None, ["--numbering", "row-wise"], "plot,v\nnorth,a", "no row of"),
        (None, ["--numbering", "row-wise"], "plot,v\nA1,a\nB1,b\nB2,c", "no row of"),
        (None, [], "range,column\n1,1\n2,1\n3,2", "swap --ranges"),
    ],
)
def test_wrong_usage_writes_nothing(lay, corners, more, book, message):
    Path("book.csv").write_text(book or "")
    if book:
        more = [*more, "--field-book", "book.csv"]
    ran = lay(*more, corners=corners)
    assert (ran.code, message in ran.err, Path("grid").exists()) == (2, True, False), ran.err
