"""Options of `predict` and `count-leaves`, which are declared once, beside the code that uses them.

The command line, the Python functions and what a folder keeps all follow from the declarations.
"""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict


@dataclass(frozen=True)
class Option:
    """Annotates a field of `Options`."""

    help: str
    metavar: str | None = None  # None for a switch
    group: str = "Also measure or write"  # its heading in `--help`
    kept: bool = True  # whether the folder keeps it for later runs
    needs: str | tuple[str, ...] = ()  # an option that it qualifies and is dropped with, or any of
    flag: str | None = None  # if it is not the field's name with hyphens

    @property
    def needs_one_of(self) -> tuple[str, ...]:
        return (self.needs,) if isinstance(self.needs, str) else self.needs


class Options(BaseModel):
    """Declare each field as `name: Annotated[type, Option(...)] = default`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def about(cls, name: str) -> Option:
        return next(x for x in cls.model_fields[name].metadata if isinstance(x, Option))

    @classmethod
    def flag(cls, name: str, on: bool = True) -> str:
        """The option on the command line, or the one that turns it off."""
        word = cls.about(name).flag or name.replace("_", "-")
        return f"--{word}" if on else f"--no-{word}"
