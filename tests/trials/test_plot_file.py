import json

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from user_files import zipped

from plantseg.errors import UsageError
from plantseg.geo.plots import PlacedPlots
from plantseg.trials.plot_file import read_plots

BOX = shapely.geometry.mapping(shapely.box(9, 50, 9.1, 50.1))


def feature(**members):
    return {"type": "Feature", "geometry": BOX} | members


@pytest.fixture
def read(tmp_path):
    def read(*features, **members):
        collection = {"type": "FeatureCollection", "features": features} | members
        (tmp_path / "p.geojson").write_text(json.dumps(collection))
        return read_plots(tmp_path / "p.geojson", None)

    return read


def test_names_and_ids_stay_as_typed(read):
    first = {"name": "10:01", "sown": "2024/05/01", "barcode": 123456789012345678901}
    plots = read(feature(id=7, properties=first), feature(id="008", properties={"name": 2}))
    assert plots.columns == [
        {"id": "7", "name": "10:01", "sown": "2024/05/01", "barcode": "123456789012345678901"},
        {"id": "008", "name": "2", "sown": "", "barcode": ""},
    ]


def test_a_named_crs_is_used(read):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}
    assert read(feature(), crs=crs).outlines.crs.to_epsg() == 32632
    assert read(feature()).outlines.crs.to_epsg() == 4326


@pytest.mark.parametrize(
    "second",
    [
        {"geometry": BOX},
        None,
        feature(geometry=None),
        feature(geometry={"type": "Polygon", "coordinates": [[[9, 50], [9]]]}),
        feature(geometry={"type": "Polygon", "coordinates": [[[9, 50], [9, np.inf], [8, 50]]]}),
        feature(properties="a"),
    ],
)
def test_no_plot_is_dropped_unsaid(read, second):
    with pytest.raises(UsageError, match="plot 2 of"):
        read(feature(), second, feature())


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "p.geojson").write_text("[" * 100_000)
    with pytest.raises(UsageError, match="nested too deeply"):
        read_plots(tmp_path / "p.geojson", None)


def test_every_shapefile_of_a_zip_is_a_layer(tmp_path):
    geopandas.GeoSeries([shapely.box(0, 0, 1, 1)], crs=4326).to_file(tmp_path / "p.shp")
    parts = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    both = {f"{folder}/{name}": parts[name] for folder in "ab" for name in parts}
    (archive := tmp_path / "p.zip").write_bytes(zipped(both))
    with pytest.raises(UsageError, match="a/p, b/p; name one"):
        read_plots(archive, None)
    assert len(read_plots(archive, "b/p").columns) == 1
    archive.write_bytes(zipped(parts | {"p.dbf": bytes(5_000_000)}))
    with pytest.raises(UsageError, match="200 times"):
        read_plots(archive, None)


def test_a_point_counts_in_each_plot_that_overlaps_but_once_on_a_shared_edge():
    boxes = [(0, 0, 10, 10), (10, 0, 20, 10), (0, 0, 10, 10)]
    plots = PlacedPlots(np.array([shapely.box(*box) for box in boxes]))
    points = np.array([(5, 5), (10, 5), (15, 5), (30, 5)])
    assert plots.holding(points).tolist() == [[0, 1], [0, 3], [1, 1], [1, 3], [2, 2]]


def test_plots_have_the_pixels_that_gdal_gives_them():
    random = np.random.default_rng(0)
    tangles = shapely.polygons(random.uniform(-20, 90, (30, 9, 2)))
    shapes = shapely.make_valid(tangles, method="structure", keep_collapsed=False)
    shapes = shapely.difference(shapes, shapely.Point(30.1, 30.2).buffer(5))
    shapes[3] = None
    found = np.zeros((30, 50, 60), bool)
    for plot, box, inside in PlacedPlots(shapes).in_block(np.s_[10:60, 5:65]):
        found[plot - 1][box] = inside
    assert found.mean() > 0.1
    for shape, mask in zip(shapes, found, strict=True):
        true = shape and geometry_mask([shape], (50, 60), Affine.translation(5, 10), invert=True)
        assert (mask == (False if true is None else true)).all()


@pytest.mark.parametrize(
    "ring",
    [[(0, 0), (1, 1), (1, 0), (0, 1)], [(0, 0), (3, 1), (3, 0), (0, 2)], [(0, 0), (1, 1), (2, 2)]],
)
def test_an_outline_that_crosses_itself_is_refused(read, ring):
    with pytest.raises(UsageError, match=r"plot 2 of .* crosses itself"):
        read(feature(), feature(geometry=shapely.geometry.mapping(shapely.Polygon(ring))))


def test_the_loop_of_a_double_click_is_harmless(read):
    outline = shapely.Polygon([(0, 0), (1, 0), (1, 1.001), (1.001, 1), (0, 1)])
    assert not outline.is_valid
    assert len(read(feature(geometry=shapely.geometry.mapping(outline))).outlines) == 1


def shapefile(folder, name, encoding, cpg, language, zip_it):
    table = geopandas.GeoDataFrame({"v": [name]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326)
    table.to_file(folder / "p.shp", encoding=encoding)
    (folder / "p.cpg").unlink(missing_ok=True)
    if cpg:
        (folder / "p.cpg").write_text(cpg)
    dbf = bytearray((folder / "p.dbf").read_bytes())
    dbf[29] = language
    (folder / "p.dbf").write_bytes(dbf)
    if zip_it:
        (folder / "p.zip").write_bytes(zipped({x.name: x.read_bytes() for x in folder.iterdir()}))
    return folder / ("p.zip" if zip_it else "p.shp")


@pytest.mark.parametrize("zip_it", [False, True])
@pytest.mark.parametrize(
    ("name", "encoding", "cpg", "language"),
    [
        ("Müller", "cp1252", "ANSI 1252", 0),
        ("Łódź", "cp1250", "ansi 1250\r\n", 87),
        ("Łódź", "ISO-8859-2", "ISO 88592", 0),
        ("Łódź", "UTF-8", "65001", 0),
        ("Łódź", "UTF-8", "utf8", 87),
        ("Søren", "UTF-8", None, 87),
        ("Søren", "UTF-8", None, 0),
        ("Søren", "cp1252", None, 87),
        ("Łódź", "cp1250", None, 200),
    ],
)
def test_a_shapefiles_text(tmp_path, name, encoding, cpg, language, zip_it):
    path = shapefile(tmp_path, name, encoding, cpg, language, zip_it)
    assert read_plots(path, None).columns == [{"v": name}]


def test_what_a_shapefile_lacks_is_named(tmp_path):
    path = shapefile(tmp_path, "Łódź", "cp1250", None, 0, False)
    with pytest.raises(UsageError, match=r"\.cpg"):
        read_plots(path, None)
    path.with_suffix(".dbf").unlink()
    with pytest.raises(UsageError, match=r"lacks its \.dbf"):
        read_plots(path, None)
