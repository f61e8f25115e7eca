"""What every function of the Python API does with its arguments before it runs."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from functools import wraps
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ParamSpec, TypeVar, cast

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from plantseg.errors import UsageError
from plantseg.inference.predictor import Predictor
from plantseg.io.addresses import is_address
from plantseg.io.images.in_memory import AnyImage, is_several, to_pillow

P = ParamSpec("P")
T = TypeVar("T")

Inputs = AnyImage | Iterable[AnyImage]
MODEL_ARGUMENTS = ("model", "baseline", "init")
ADDRESS_AS_PATH = re.compile(r"(https?|s3|gs):[/\\]", re.IGNORECASE)  # a `Path` keeps one slash


def command(function: Callable[P, T]) -> Callable[P, T]:
    """Take loaded models and images in memory, and make a wrong argument a `UsageError`."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*positional: Any, **named: Any) -> T:
        for name in named.keys() - signature.parameters.keys():
            nearest = get_close_matches(name, signature.parameters, n=1, cutoff=0)[0]
            raise UsageError(f"{function.__name__} takes no {name!r}; the nearest is {nearest!r}")
        try:
            given = signature.bind(*positional, **named).arguments
        except TypeError as error:
            raise UsageError(f"{function.__name__}: {error}") from None
        with ExitStack() as held:
            if "inputs" in given:
                given["inputs"] = held.enter_context(_saved(given["inputs"]))
            given = _without_loaded_models(given, signature)
            checked = {k: _checked(signature.parameters[k], value) for k, value in given.items()}
            return function(**checked)  # type: ignore[call-arg]

    return call


def taking(options: type[BaseModel]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Spell out a function's `**options` in its signature, for `help` and for `command`."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        signature, kind = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, kind, default=field.default, annotation=field.annotation)
            for name, field in options.model_fields.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *added])
        return function

    return decorate


def as_sources(inputs: Inputs) -> list[Path | str]:
    """Inside a `command`, which has saved any images in memory to files."""
    return [x if is_address(x) else Path(x) for x in cast(Iterable[str], inputs)]


def _without_loaded_models(given: dict[str, Any], signature: inspect.Signature) -> dict[str, Any]:
    """A loaded model stands for its name, and as `model` also for the options that it has."""
    names = {
        key: given[key].name for key in MODEL_ARGUMENTS if isinstance(given.get(key), Predictor)
    }
    options = given["model"].loaded_with if "model" in names else {}
    parameters = signature.parameters
    own = {k: v for k, v in options.items() if k in parameters and v != parameters[k].default}
    return own | given | names


def _checked(parameter: inspect.Parameter, value: Any) -> Any:
    if value is parameter.default or parameter.name == "inputs":
        return value
    # Or `--out s3://bucket` would fill a folder here, and other errors would show a password.
    texts = map(str, value if isinstance(value, list | tuple) else [value])
    if "Path" in str(parameter.annotation) and any(map(ADDRESS_AS_PATH.match, texts)):
        raise UsageError(f"{parameter.name} must be on this machine; only images are fetched")
    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    try:
        return TypeAdapter(parameter.annotation, config=config).validate_python(value)
    except ValidationError:
        wanted = inspect.formatannotation(parameter.annotation).replace("collections.abc.", "")
        raise UsageError(f"{parameter.name} takes {wanted}, not {value!r:.60}") from None


@contextmanager
def _saved(inputs: Any) -> Iterator[list[Any]]:
    """Images in memory are saved for the run, under their positions: `0.png`, `1.png` and so on."""
    items = list(inputs) if is_several(inputs) else [inputs]
    paths = [item for item in items if isinstance(item, str | PathLike)]
    if len(paths) == len(items):
        yield paths
        return
    if any(map(is_address, paths)):
        raise UsageError("images in memory cannot go with addresses; give each a run of its own")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary, "images")
        folder.mkdir()
        for index, item in enumerate(items):
            stem = f"{index:0{len(str(len(items) - 1))}}"
            if isinstance(item, str | PathLike):
                (folder / f"{stem}{Path(item).suffix}").symlink_to(Path(item).absolute())
            else:
                image = to_pillow(item)
                colours = "RGBA" if image.has_transparency_data else "RGB"
                image.convert(colours).save(folder / f"{stem}.png", compress_level=1)
        yield [folder]
