"""A folder keeps its options, until a run changes one or turns it off."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plantseg.batch.options import Request, is_off, request_type
from plantseg.errors import UsageError
from plantseg.imaging.scale import COLUMN
from plantseg.io.tables.metadata import listed_files
from plantseg.runtime.files import absolute, relative
from plantseg.store.folder import Store
from plantseg.trials.options import GRID_OR_PLOTS

SCALES = {"dpi", "mm_per_pixel", "marker"}  # any one replaces the others


def options_to_keep(request: Request, folder: Path) -> dict[str, Any]:
    """As JSON values. A file has two places, since the folder may move with it or without it."""
    kept = {}
    for name, field in type(request).model_fields.items():
        value = getattr(request, name)
        if files := [{"places": [relative(x, folder), str(absolute(x))]} for x in files_in(value)]:
            value = files if isinstance(value, list) else files[0]
        if request.about(name).kept and value != field.default:
            kept[name] = value
    return kept


def kept_options(store: Store, command: str) -> dict[str, Any]:
    """Those of the folder's options that the command has."""
    model, kept = request_type(command), {}
    for name, value in store.options.items():
        about = model.about(name) if name in model.model_fields else None
        needs = about.needs_one_of if about else ()
        if about and about.kept and (not needs or store.options.keys() & needs):
            kept[name] = _restored(value, store.folder)
    return kept


def with_kept_options(store: Store, command: str, given: Mapping[str, Any]) -> Request:
    """The options that a run was `given`, and for the rest those that its folder has kept."""
    model, kept = request_type(command), kept_options(store, command)
    replaced = set(given) | (SCALES if any(given.get(name) for name in SCALES) else set())
    turned_off = {name for name, value in given.items() if is_off(value)}
    if any(given.get(name) for name in GRID_OR_PLOTS):  # either replaces the other
        turned_off |= set(GRID_OR_PLOTS) - set(given)
    # Another file has its own encoding, layers and columns.
    other_files = {
        name
        for name, value in kept.items()
        if given.get(name)
        and any(path.exists() for path in files_in(value))
        and not set(map(absolute, files_in(value))) & set(map(absolute, listed_files(given[name])))
    }
    for name, value in list(kept.items()):
        is_column = name in SCALES and str(value).startswith(COLUMN)
        needs = set(model.about(name).needs_one_of)
        is_orphan = bool(needs) and not (needs - turned_off) & {*store.options, *given}
        if (
            name in replaced | turned_off
            or needs & other_files
            or ("metadata" in turned_off if is_column else is_orphan)
        ):
            del kept[name]
            if name not in given:  # and so are the options that need this one
                turned_off.add(name)
        elif gone := [path for path in files_in(value) if not path.exists()]:
            raise UsageError(
                f"{store.folder} keeps {model.flag(name)} {gone[0]}, which is gone; "
                f"give its new place, or pass {model.flag(name, on=False)}"
            )
    return model(**kept, **given)


def files_in(value: object) -> list[Path]:
    """Those that an option names."""
    return [x for x in (value if isinstance(value, list) else [value]) if isinstance(x, Path)]


def _restored(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_restored(item, folder) for item in value]
    if not isinstance(value, dict):
        return value
    paths = [Path(relative(absolute(folder / place), Path())) for place in value["places"]]
    return next((path for path in paths if path.exists()), paths[0])
