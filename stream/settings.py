"""The settings that every kind of monitor has."""

import hashlib
import json
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from stream.conditions import Condition
from stream.threshold import Threshold
from stream.units import SECOND, format_duration, parse_duration

if TYPE_CHECKING:
    from stream.monitors.base import Monitor


def _names(value: Any) -> Any:
    names = value if isinstance(value, list | tuple) else [value]
    return [str(name) if isinstance(name, int) else name for name in names]


Duration = Annotated[
    int, BeforeValidator(lambda text: parse_duration(str(text))), PlainSerializer(format_duration)
]
"""Written as ``5m``; held in microseconds."""
Period = Annotated[Duration, Field(gt=0)]
Names = Annotated[list[str], BeforeValidator(_names)]
"""One name or a list of them."""
ThresholdText = Annotated[str, BeforeValidator(lambda value: Threshold.parse(value).text)]


class Settings(BaseModel):
    """Refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class DetectorChoice(Settings):
    """``dominant``, ``{name: dominant, epochs: 50}`` or an import path."""

    model_config = ConfigDict(extra="allow")
    name: str = "auto"

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class MonitorSettings(Settings):
    """Each kind adds its own keys, and implements `scored_fields` and `build`."""

    changes_in_place: ClassVar[frozenset[str]] = frozenset(
        {"threshold", "critical", "labels", "runbook", "resolve_after", "new_normal", "lateness"}
        | {"recall"}
    )
    """Keys that shape neither the input nor the model, so editing them keeps the state."""

    kind: str
    detector: DetectorChoice = Field(default_factory=DetectorChoice)
    entity: Names = Field(default_factory=list)
    include: Names = Field(default_factory=list)
    topics: Names = Field(default_factory=list)
    where: Condition | None = None
    shards: int = Field(1, ge=1, le=1024)
    threshold: ThresholdText | None = None
    critical: ThresholdText | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    runbook: str | None = None
    resolve_after: Period | None = None
    new_normal: Literal["never"] | Period | None = None
    lateness: Duration = 10 * SECOND
    recall: int = Field(8192, ge=1, le=2**24)

    def scored_fields(self) -> list[str]:
        """The fields that this kind's own keys name."""
        raise NotImplementedError

    def build(self) -> "Monitor":
        """A new monitor. Heavy libraries are imported here, not before."""
        raise NotImplementedError

    def lane_fields(self) -> list[str]:
        return list(dict.fromkeys([*self.scored_fields(), *self.entity, *self.include]))

    def fingerprint(self) -> str:
        """Changes when the monitor's state can no longer be reused."""
        shaping = self.model_dump(
            mode="json", exclude=set(self.changes_in_place), exclude_defaults=True
        )
        spelled = json.dumps({**shaping, "kind": self.kind}, sort_keys=True)
        return hashlib.sha256(spelled.encode()).hexdigest()[:10]
