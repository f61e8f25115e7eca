"""An option that is given twice must say the same both times, unless it takes several values."""

from collections import defaultdict
from copy import copy
from typing import Any

from typer import BadParameter
from typer.core import TyperCommand

ASSIGNMENTS = ("KEY=VALUE", "NAME=CLASS")  # these may be repeated, but each key has one value


def refuse_repeats(options: list[Any], context: Any, arguments: list[str]) -> None:
    """The parser would keep only the last value, so it first parses every option as a list."""
    options = [option for option in options if option.param_type_name == "option"]
    as_lists = list(map(copy, options))
    for option in as_lists:
        option.multiple = True
    command = TyperCommand(None, params=as_lists, add_help_option=False)
    given = command.make_parser(context).parse_args(list(arguments))[0]
    for option in options:
        if option.multiple and option.metavar not in ASSIGNMENTS:
            continue
        by_key = defaultdict(list)
        for value in dict.fromkeys(given.get(option.name, ())):
            by_key[value.partition("=")[0].strip() if option.multiple else ""].append(value)
        for first, second, *_ in (values for values in by_key.values() if len(values) > 1):
            problem = f"it is given twice, as {first!r} and as {second!r}; give it once"
            if option.secondary_opts:
                problem = f"it cannot go with {option.secondary_opts[0]}"
            raise BadParameter(problem, context, param_hint=option.opts[0])
