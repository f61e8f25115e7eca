"""Finding each kind of marker, and the scale and slant that follow."""

import cv2
import numpy as np
import pytest
from helpers import pixels, rows
from marked_scenes import SIZES, Scene

from plantseg.imaging.scale import MARKER_KINDS, MarkerSize
from plantseg.scale.marker.kinds import KINDS, moved
from plantseg.scale.marker.reading import find_marker

SPAN = np.array([100 + 100j, 700 + 150j, 650 + 500j, 150 + 450j])  # in a picture 800 pixels wide


def find(kind, picture):
    return find_marker(picture, picture.shape[:2], MarkerSize(kind, SIZES[kind]))


def photograph(scene, tilt=0, turn=0):
    picture, truth = scene.ellipse(30, 20, 70, 35).photograph(tilt, turn, width=800)
    noise = np.random.default_rng(0).normal(0, 2, picture.shape[:2])[..., None]
    return (picture * np.linspace(0.75, 1, 800)[:, None] + noise).clip(0, 255).astype("u1"), truth


def assert_lengths(marker, truth, within):
    found = moved(np.array(marker.slant or np.eye(3)), SPAN) * marker.mm_per_pixel
    true = moved(truth, SPAN)
    assert abs(found - np.roll(found, 1)) == pytest.approx(abs(true - np.roll(true, 1)), rel=within)


def test_every_kind_has_a_finder():
    assert tuple(KINDS) == MARKER_KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_a_level_camera_gives_one_scale(kind):
    picture, truth = photograph(getattr(Scene(), kind)(), turn=12)
    marker = find(kind, picture)
    assert (marker.flag, marker.slant) == (None, None)
    assert_lengths(marker, truth, within=0.005)


@pytest.mark.parametrize("tilt", [8, 30])
@pytest.mark.parametrize("kind", ["aruco", "dots", "square", "card"])
def test_corners_correct_a_slant(kind, tilt):
    picture, truth = photograph(getattr(Scene(), kind)(), tilt, turn=-6)
    marker = find(kind, picture)
    assert marker.flag is None
    assert_lengths(marker, truth, within=0.01)


def test_a_disc_cannot_correct_a_slant():
    marker = find("disc", photograph(Scene().disc(), tilt=20)[0])
    assert (marker.flag, marker.mm_per_pixel) == ("doubtful_slant", None)


def test_a_coin_is_measured_by_its_edge_and_not_by_its_rim_or_its_shadow():
    scene = Scene().ellipse(-69, -39, 25, 25, 120)
    scene.pixels = cv2.GaussianBlur(scene.pixels, (0, 0), 3)
    scene.disc().ellipse(-70, -40, 22, 22, (130, 105, 45)).ellipse(-70, -40, 21, 21, (175, 145, 60))
    picture, truth = photograph(scene)
    assert_lengths(find("disc", picture), truth, within=0.015)


def test_a_card_is_read_past_a_patch_that_is_partly_covered():
    picture, truth = photograph(Scene().card().box(-107.75, -62.5, 1.5, 12, 25))
    assert_lengths(find("card", picture), truth, within=0.003)


def test_several_codes_are_fitted_together_unless_their_sizes_differ():
    scene = Scene().aruco(-90, -60, 18).aruco(90, -60, 18, "DICT_5X5_100")
    picture, truth = photograph(scene.aruco(-90, 60, 18, "DICT_APRILTAG_36h11"), tilt=20)
    marker = find_marker(picture, picture.shape[:2], MarkerSize("aruco", 18))
    assert len(marker.outlines) == 3
    assert_lengths(marker, truth, within=0.01)
    unlike = Scene().aruco().aruco(90, -60, 30)
    assert find("aruco", photograph(unlike)[0]).flag == "ambiguous_marker"


@pytest.mark.parametrize("kind", ["square", "disc"])
def test_two_plain_markers_are_ambiguous(kind):
    scene = getattr(getattr(Scene(), kind)(), kind)(-70, 50)
    assert find(kind, photograph(scene)[0]) == ("ambiguous_marker", (), None, None, None)


def with_rectangle_of_dots(scene):
    for x, y in [(-90, -60), (90, -60), (90, 60), (-90, 60)]:
        scene.ellipse(x, y, 6, 6, (25, 25, 25))
    return scene


@pytest.mark.parametrize(
    ("kind", "draw"),
    [
        ("aruco", Scene.square),
        ("card", Scene.aruco),
        ("dots", with_rectangle_of_dots),
        ("square", lambda scene: scene.box(-70, -40, 60, 45, (170, 120, 60))),  # a packet
        ("square", lambda scene: scene.box(-70, -40, 50, 50, 255)),  # a label
        ("disc", lambda scene: scene.ellipse(-70, -40, 40, 40)),  # a round leaf
        ("disc", lambda scene: scene.ellipse(-70, -40, 70, 45).ellipse(-70, -40, 15, 15, 235)),
    ],
)
def test_what_is_only_like_a_marker_is_none(kind, draw):
    assert find(kind, photograph(draw(Scene()))[0]).flag == "no_marker"


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (60, 40)])
def test_odd_images_have_no_marker(shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for picture in (noise, np.zeros_like(noise)):
        assert {find(kind, picture).flag for kind in KINDS} == {"no_marker"}


def test_a_reduced_copy_gives_the_scale_of_the_whole_image():
    picture, _ = photograph(Scene().dots())
    whole = find_marker(picture, (1800, 2400), MarkerSize("dots", 150))
    assert whole.mm_per_pixel == pytest.approx(300 / 2400, rel=0.002)
    assert np.mean(whole.outlines, (0, 1)) == pytest.approx([1199.5, 899.5], abs=0.5)


def test_real_dots(real_data):
    folder = real_data / "data/herbarium/leafbyte"
    points = rows(folder / "points.csv")
    for path in sorted((folder / "images").iterdir())[::6]:
        marker = find_marker(picture := pixels(path), picture.shape[:2], MarkerSize("dots", 170))
        dots = [(row["x"], row["y"]) for row in points if row["image"] == path.name]
        above = cv2.perspectiveTransform(np.array([dots], float), np.array(marker.slant))
        area = cv2.contourArea(cv2.convexHull(above.astype("f"))) * marker.mm_per_pixel**2
        assert area == pytest.approx(170**2, rel=0.005)
