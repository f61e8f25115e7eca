import geopandas
import pyogrio
import shapely

from plantseg.geo.layers import write_layer

UTM = "EPSG:32632"


def test_a_layer_keeps_gaps_and_any_column_name(tmp_path):
    lines = [shapely.LineString([(0, 0), (1, n)]) for n in (1, 2)]
    rows = [{"FID": "007", "geom": 2**60 + 1, "geometry": 0.5}, {"unwanted": 1}]
    types = {"FID": "string", "geom": "Int64", "geometry": "float64"}
    write_layer(path := tmp_path / "a.gpkg", "rows", "LineString", lines, UTM, rows, types)
    assert list(pyogrio.read_info(path)["fields"]) == list(types)
    first = pyogrio.read_dataframe(path, read_geometry=False, max_features=1)
    assert first.to_dict("records") == rows[:1]
    assert pyogrio.read_dataframe(path, read_geometry=False).iloc[1].isna().all()
    assert list(geopandas.read_file(path).geometry) == lines


def test_an_empty_layer_has_its_kind_and_columns(tmp_path):
    write_layer(path := tmp_path / "a.gpkg", "gaps", "LineString", [], None, [], {"n": "Int64"})
    info = pyogrio.read_info(path, "gaps")
    assert (info["geometry_type"], list(info["dtypes"])) == ("LineString", ["int64"])
