"""Read GeoJSON plots. GDAL would drop malformed features, and rewrite names like dates."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from plantseg.errors import UsageError

GEOJSON = (".geojson", ".json")
Outline = TypeVar("Outline")


def features_of(
    document: Any, path: Path, outline: Callable[[Any], Outline]
) -> tuple[list[Outline | None], list[dict[str, Any]]]:
    """Each feature's geometry, as `outline` reads it, and its properties and id."""
    if not isinstance(document, dict) or not isinstance(document.get("type"), str):
        raise UsageError(f'{path} is not GeoJSON, as it has no "type"; export it from a GIS')
    if document["type"] == "FeatureCollection":
        features = document.get("features")
    elif document["type"] == "Feature":
        features = [document]
    else:
        geometries = document.get("geometries", [document])
        features = None
        if isinstance(geometries, list):
            features = [{"type": "Feature", "geometry": geometry} for geometry in geometries]
    if not isinstance(features, list):
        raise UsageError(f"{path} holds no list of features")
    outlines, attributes = [], []
    for number, feature in enumerate(features, 1):
        try:
            outlines.append(_outline(feature, outline))
            attributes.append(_attributes(feature))
        except ValueError as error:
            raise UsageError(f"plot {number} of {path} {error}") from error
    names = dict.fromkeys(name for own in attributes for name in own)
    rows = [{name: own.get(name) for name in names} for own in attributes]
    return outlines, rows


def _outline(feature: Any, outline: Callable[[Any], Outline]) -> Outline | None:
    if not isinstance(feature, dict) or feature.get("type") != "Feature":
        raise ValueError('lacks "type": "Feature"')
    if not feature.get("geometry"):
        return None
    try:
        return outline(feature["geometry"])
    except Exception as error:  # it indexes into whatever it is given
        raise ValueError("has an outline that is not valid GeoJSON") from error


def _attributes(feature: dict[str, Any]) -> dict[str, Any]:
    own = feature.get("properties") or {}
    if not isinstance(own, dict):
        raise ValueError('has "properties" that are not names with values')
    if "id" in feature:
        own = {"id": feature["id"]} | own
    return {_encodable(name): _plain(value) for name, value in own.items()}


def _plain(value: Any) -> Any:
    value = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
    return _encodable(value) if isinstance(value, str) else value


def _encodable(text: str) -> str:
    """JSON can escape NUL and half of a surrogate pair, which no table can hold."""
    return text.encode(errors="replace").decode().replace("\0", "")
