import geopandas
import pytest
import shapely

from plantseg.geo.reprojection import reproject


@pytest.mark.parametrize(
    ("crs", "place", "error"),
    [
        (32632, (9, 50), None),
        (25832, (9, 50), None),
        (3857, (9, 50), None),
        (4979, (9, 50), None),
        ("OGC:CRS84", (9, 50), None),
        (27700, (-1, 52), "2 m"),
        (4269, (-98, 40), "4 m"),
        ("+proj=utm +zone=32 +ellps=intl", (9, 50), "many metres"),
    ],
)
def test_a_conversion_that_is_good_only_to_metres_says_so(crs, place, error):
    shapes = geopandas.GeoSeries([None, shapely.Point(place)], crs=4326)
    moved, doubt = reproject(shapes, crs)
    assert moved.crs == crs
    assert moved[1].equals_exact(shapes.to_crs(crs)[1], 1e-6)
    assert f"off by {error} here" in doubt if error else doubt is None
