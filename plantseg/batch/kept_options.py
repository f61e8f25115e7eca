"""A folder keeps its options, until a run changes one or turns it off."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plantseg.batch.options import Request, request_type
from plantseg.errors import UsageError
from plantseg.imaging.scale import COLUMN
from plantseg.runtime.files import absolute, relative
from plantseg.store.folder import Store

SCALES = {"dpi", "mm_per_pixel", "marker"}  # any one replaces the others


def options_to_keep(request: Request, folder: Path) -> dict[str, Any]:
    """As JSON values. A file has two places, since the folder may move with it or without it."""
    kept = {}
    for name, field in type(request).model_fields.items():
        value = getattr(request, name)
        if isinstance(value, Path):
            value = {"places": [relative(value, folder), str(absolute(value))]}
        if request.about(name).kept and value != field.default:
            kept[name] = value
    return kept


def kept_options(store: Store, command: str) -> dict[str, Any]:
    """Those of the folder's options that the command has."""
    model, kept = request_type(command), {}
    for name, value in store.options.items():
        about = model.about(name) if name in model.model_fields else None
        if about and about.kept and about.needs in (None, *store.options):
            kept[name] = _find(value["places"], store.folder) if isinstance(value, dict) else value
    return kept


def with_kept_options(store: Store, command: str, given: Mapping[str, Any]) -> Request:
    """The options that a run was `given`, and for the rest those that its folder has kept."""
    model, kept = request_type(command), kept_options(store, command)
    replaced = set(given) | (SCALES if any(given.get(name) for name in SCALES) else set())
    turned_off = {name for name, value in given.items() if value is None}
    # Another file has its own encoding, layers and columns.
    files = {name: value for name, value in kept.items() if isinstance(value, Path)}
    other_files = {
        name
        for name, path in files.items()
        if given.get(name) and path.exists() and absolute(Path(given[name])) != absolute(path)
    }
    for name, value in list(kept.items()):
        is_column = name in SCALES and str(value).startswith(COLUMN)
        needs = model.about(name).needs
        if (
            name in replaced
            or needs in other_files
            or ("metadata" if is_column else needs) in turned_off
        ):
            del kept[name]
        elif isinstance(value, Path) and not value.exists():
            raise UsageError(
                f"{store.folder} keeps {model.flag(name)} {value}, which is gone; "
                f"give its new place, or pass {model.flag(name, on=False)}"
            )
    return model(**kept, **given)


def _find(places: list[str], folder: Path) -> Path:
    paths = [Path(relative(absolute(folder / place), Path())) for place in places]
    return next((path for path in paths if path.exists()), paths[0])
