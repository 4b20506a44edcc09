"""One entry of ``sinks``: where alerts go, and which of them."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, create_model, model_validator

from connectors.kafka.settings import KafkaSink
from connectors.sinks import receivers
from connectors.sinks.base import Alert, Target
from stream.settings import Names, Settings

TARGETS: dict[str, type[Target]] = {
    module.name: importlib.import_module(f"{receivers.__name__}.{module.name}").TARGET
    for module in pkgutil.iter_modules(receivers.__path__)
}
_KINDS = ("kafka", *TARGETS)


class _Sink(Settings):
    kafka: KafkaSink | None = None
    name: str | None = Field(None, pattern=r"^[A-Za-z0-9._-]{1,64}$")
    """Names the sink's metrics and its saved position, which then survives a change of address."""
    monitors: Names = Field(default_factory=list)
    severity: Literal["warning", "critical"] = "warning"
    """The lowest that it takes, so that an incident which turns critical still resolves here."""
    labels: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"a sink needs exactly one of {', '.join(_KINDS)}")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def target(self) -> Target | None:
        """None for Kafka, which the worker writes to in its own transaction."""
        return None if self.kafka else getattr(self, self.kind)

    def wants(self, alert: Alert) -> bool:
        """Notices page nobody, so no sink wants them."""
        return (
            "incident" in alert
            and (not self.monitors or alert["monitor"] in self.monitors)
            and self.severity in ("warning", alert.get("severity"))
            and self.labels.items() <= alert.get("labels", {}).items()
        )


if TYPE_CHECKING:
    SinkSettings = _Sink
else:
    _keys: dict[str, Any] = {kind: (target | None, None) for kind, target in TARGETS.items()}
    SinkSettings = create_model("SinkSettings", __base__=_Sink, __module__=__name__, **_keys)
