"""The options of `predict` and `count-leaves`, which are made from their pydantic model.

The model imports the tasks, so it is loaded only once one of these commands is named.
"""

import inspect
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import BadParameter, Option, Typer
from typer.main import get_command

from plantseg.cli.help import GroupedHelp
from plantseg.runtime.memory import lasting_objects

GIVEN = "plantseg.given"  # where the context holds the options that the user named
OFF = "no_"  # before the name of a parameter that turns another off


class DeclaredOptions(GroupedHelp):
    def get_params(self, ctx: Any) -> list[Any]:
        return [*_parameters(str(self.name)), *super().get_params(ctx)]

    def invoke(self, ctx: Any) -> Any:
        values = {own.name: ctx.params.pop(own.name) for own in _parameters(str(self.name))}
        given = {name: value for name, value in values.items() if value not in (None, (), [])}
        for name in [name.removeprefix(OFF) for name in given if name.startswith(OFF)]:
            if name in given:
                flag = name.replace("_", "-")
                raise BadParameter(f"it cannot go with --no-{flag}", ctx, param_hint=f"--{flag}")
            del given[OFF + name]
            given[name] = None
        ctx.meta[GIVEN] = given
        return super().invoke(ctx)


@cache
def _parameters(command: str) -> list[Any]:
    """None stands for an option that was not named, so that the folder's own can apply."""
    with lasting_objects():
        from plantseg.batch.options import request_type
        from plantseg.batch.runner import run_batch  # noqa: F401

    model, parameters = request_type(command), []

    def add(name: str, kind: Any, *flags: str, **details: Any) -> None:
        annotation = Annotated[kind | None, Option(*flags, **details)]
        place = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, place, default=None, annotation=annotation))

    for name, field in model.model_fields.items():
        about, on, off = model.about(name), model.flag(name), model.flag(name, on=False)
        text, group = about.help, about.group
        if field.annotation is bool:
            text += " On by default." if field.default else ""
            add(name, bool, f"{on}/{off}" if about.kept else on, help=text, rich_help_panel=group)
            continue
        text += f" Default: {field.default}." if field.default else ""
        kind = _kind(field.annotation, repeats=str(about.metavar).endswith("=VALUE"))
        add(name, kind, on, help=text, metavar=about.metavar, rich_help_panel=group)
        if about.kept and field.default is None:
            add(OFF + name, bool, off, hidden=True)

    def function() -> None:
        pass

    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {own.name: own.annotation for own in parameters}
    holder = Typer(add_completion=False)
    holder.command()(function)
    return list(get_command(holder).params)


def _kind(annotation: Any, repeats: bool) -> Any:
    """The type that the command line parses. Text serves wherever the option also takes words."""
    kinds = get_args(annotation) or (annotation,)
    if repeats or list[str] in kinds:
        return list[str]
    if list[Path] in kinds:
        return list[Path]
    return next(kind for kind in (str, Path, float, int) if kind in kinds)
