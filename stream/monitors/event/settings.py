"""The keys of ``kind: event``."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from stream.errors import suggestion
from stream.settings import MonitorSettings, Names

if TYPE_CHECKING:
    from stream.monitors.base import Monitor

MAX_FIELDS = 1_000


class EventSettings(MonitorSettings):
    changes_in_place = MonitorSettings.changes_in_place | {"drift"}

    kind: Literal["event"] = "event"
    fields: Names = Field(min_length=1, max_length=MAX_FIELDS)
    types: dict[str, Literal["number", "category"]] = Field(default_factory=dict)
    train: Names = Field(default_factory=list)
    frozen: bool = False
    reference_size: int = Field(4096, ge=256, le=16_384)
    refit_every: int = Field(1_000_000, ge=128)
    max_entities: int | None = Field(None, ge=0, le=10_000_000)
    drift: Literal["auto", "off", "adwin", "page_hinkley", False] = "auto"
    """YAML reads ``off`` as False."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.types.keys() - set(self.fields):
            hint = suggestion(name, self.fields)
            raise ValueError(f"types names {name!r}, which is not in fields{hint}")
        for at, name in enumerate(self.fields):
            if name in self.fields[:at]:
                raise ValueError(f"fields names {name!r} twice")
        return self

    def scored_fields(self) -> list[str]:
        return self.fields

    def build(self) -> "Monitor":
        from stream.monitors.event.monitor import EventMonitor

        return EventMonitor(self)
