"""The options of `train` that are no part of a model, but that a config or a resume may supply."""

from typing import Any, Self

from pydantic import ConfigDict

from plantseg.settings import Section


class RunOptions(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    data: str | None = None  # as the user typed it
    max_minutes: float | None = None
    trainer: str | None = None
    precision: str | None = None
    track: tuple[str, ...] = ()

    @classmethod
    def take(cls, chosen: dict[str, Any]) -> Self:
        """Remove them from `chosen`, which then holds only settings."""
        return cls.checked({key: chosen.pop(key) for key in cls.model_fields if key in chosen})
