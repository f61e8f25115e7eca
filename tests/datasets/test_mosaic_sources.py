"""`prep` on a mosaic: its checked areas, and points from a GIS."""

from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
import small_trial
from helpers import pixels, rows
from mosaic_files import AT_1_MM, UTM, band
from stand_in import answer_from_paint, same_instances

import plantseg
from plantseg.review.actions import Actions
from plantseg.review.session import Session


def act(session, *actions):
    [entry] = session.catalogue.entries
    request = Actions(result=session.describe(entry)["result"], actions=actions)
    return session.act(entry, request)["notices"]


def check(*corners):
    return {"kind": "check-area", "corners": corners}


def write_layer(shapes, layer, **columns):
    shapes = geopandas.GeoSeries(shapes, crs=UTM).affine_transform(AT_1_MM.to_shapely())
    frame = geopandas.GeoDataFrame(columns, geometry=shapes)
    frame.to_crs("EPSG:4326").to_file("marks.gpkg", layer=layer)


def only(pattern):
    [path] = Path("data").glob(f"*/{pattern}")
    return path


def test_checked_areas_become_images_with_their_corrected_labels(cli, monkeypatch):
    answer_from_paint(monkeypatch)
    monkeypatch.setattr("plantseg.datasets.mosaic_pieces.LONGEST", 300)
    small_trial.write_trial()
    small_trial.predict()
    session = Session(Path("out"))
    delete = {"kind": "edit", "view": "plants", "tool": "delete", "points": [(50, 50)]}
    assert not act(session, check((-9, 0), (399, 259)), check((450, 0), (699, 199)), delete)
    assert "overlaps" in act(session, check((300, 0), (440, 299)))[0]
    assert "at least" in act(session, check((410, 0), (440, 299)))[0]

    plantseg.prep("out", out="data")
    listed = rows("data/images.csv")
    assert [row["image"] for row in listed] == [f"m_x{x}_y0.png" for x in (0, 200, 450)]
    assert all(float(row["mm_per_pixel"]) == pytest.approx(1, abs=1e-3) for row in listed)
    semantics, plants, _ = (layer[:260, :200] for layer in small_trial.layers())
    assert np.array_equal(pixels(only("semantics/m_x0_y0.png")), semantics)
    assert same_instances(pixels(only("plant_instances/m_x0_y0.png")), plants)
    assert np.array_equal(
        pixels(only("images/m_x450_y0.png"))[..., 0], band("in/m.tif")[:200, 450:]
    )

    act(session, check((500, 50), (501, 50)))
    assert plantseg.prep("out", out="data", overwrite=True).counts.ok == 2
    act(session, {"kind": "verdict", "verdict": "rejected"})
    assert cli("prep", "out", "--out", "other").code == 2


def test_points_from_a_gis_are_taken_where_every_crop_is_marked(cli):
    small_trial.write_trial()
    points = shapely.points([(70, 60), (170, 60), (150, 230), (630, 60), (-50, 0)])
    write_layer(points, "plants", Type=["beet", "beet", "weed", "beet", "beet"])
    areas = [
        shapely.Polygon([(0, 0), (300, 0), (200, 280), (0, 280)]),
        shapely.box(590, 20, 699, 99),
    ]
    write_layer([*areas, shapely.box(380, 0, 560, 200)], "plots")
    prep = "prep", "marks.gpkg", "--out", "data", "--class-map", "beet=crop", "--split", "50/50/0"
    assert "--images" in cli(*prep).err
    assert "--areas" in cli(*prep, "--images", "in/m.tif").err

    ran = cli(*prep, "--images", "in/m.tif", "--areas", "marks.gpkg")
    assert ran.code == 0 and "left out: 1." in ran.err
    assert [row["image"] for row in rows("data/images.csv")] == ["m_x0_y0.png", "m_x590_y20.png"]
    marks = rows(only("plant_boxes/m_x590_y20.csv")) + rows(only("plant_boxes/m_x0_y0.csv"))
    found = [(row["class"], round(float(row["x"])), round(float(row["y"]))) for row in marks]
    assert found == [("crop", 40, 40), ("crop", 70, 60), ("crop", 170, 60), ("weed", 150, 230)]
    image = pixels(only("images/m_x0_y0.png"))
    assert image[10, 280].any() and not image[270, 280].any()  # nobody marked beyond the area

    cli(*prep[:-1], "100/0/0", "--images", "in/m.tif", "--areas", "all", "--overwrite")
    assert len(rows("data/train/plant_boxes/m_x0_y0.csv")) == 4
