"""The options of `train` that are no part of a model, but that a config or a resume may supply."""

from typing import Any, Self

from pydantic import ConfigDict, field_serializer, field_validator

from plantseg.settings import Section
from plantseg.training.mixture import DataSource


class RunOptions(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    data: tuple[DataSource, ...] = ()
    max_minutes: float | None = None
    trainer: str | None = None
    precision: str | None = None
    track: tuple[str, ...] = ()

    @classmethod
    def take(cls, chosen: dict[str, Any]) -> Self:
        """Remove them from `chosen`, which then holds only settings."""
        return cls.checked({key: chosen.pop(key) for key in cls.model_fields if key in chosen})

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in self.model_dump().items() if value is not None}

    @field_validator("data", mode="before")
    @classmethod
    def _paths_stand_for_sources(cls, given: Any) -> Any:
        entries = given if isinstance(given, list | tuple) else [given] if given else []
        return [x if isinstance(x, dict | DataSource) else {"path": x} for x in entries]

    @field_validator("data")
    @classmethod
    def _weights_are_all_or_none(cls, sources: tuple[DataSource, ...]) -> tuple[DataSource, ...]:
        if len({source.weight is None for source in sources}) > 1:
            raise ValueError("give every dataset a weight, or none")
        return sources

    @field_serializer("data")
    def _as_typed(self, sources: tuple[DataSource, ...]) -> Any:
        entries = [source.model_dump(mode="json", exclude_none=True) for source in sources]
        if [list(entry) for entry in entries] == [["path"]]:
            return sources[0].path
        return entries or None
