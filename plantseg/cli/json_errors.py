"""With `--json`, an error is JSON on standard output too, so that a script can always parse it."""

import json
from typing import Any

from typer.core import TyperGroup


def print_error(message: str, exit_code: int) -> None:
    print(json.dumps({"schema": 1, "error": message, "exit_code": exit_code}, indent=2))


class JsonErrors(TyperGroup):
    """Covers the errors that the parser finds before any command runs."""

    def invoke(self, ctx: Any) -> Any:
        wanted = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except Exception as error:  # Typer does not export the class of these
            if wanted and hasattr(error, "format_message"):
                print_error(error.format_message(), 2)
            raise
