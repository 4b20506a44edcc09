"""The keys of ``kind: graph``."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from stream.settings import MonitorSettings, Names, Period, Settings
from stream.units import MINUTE

if TYPE_CHECKING:
    from stream.monitors.base import Monitor

MAX_STEPS = 10_000
"""Intervals in one window."""
TypeName = Annotated[str, Field(pattern=r"^[^:]{1,64}$")]
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Weight = Annotated[float, Field(gt=0, le=1e6)] | str
"""What one event counts for: a number, or a field that holds one."""


class Relation(Settings):
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    weight: Weight = 1.0

    def fields(self) -> list[str]:
        return [self.source, self.target, *([self.weight] if isinstance(self.weight, str) else [])]


class NodeRecords(Settings):
    """Attributes of nodes, from a topic or a file of their own."""

    id: str = "id"
    fields: Names = Field(min_length=1)
    type: TypeName | None = None
    topic: str | None = None
    file: str | None = None


class TigerGraph(Settings):
    """Read by `connectors.tigergraph`."""

    host: str = Field(pattern=r"^https?://[^/:@\s]+$")
    port: int = Field(14240, ge=1, le=65535)
    graph: Identifier
    vertex: Identifier
    edges: list[Identifier] = Field(default_factory=list)
    score: Identifier | None = None
    token: SecretStr | None = None
    username: str | None = None
    password: SecretStr | None = None


class GraphSettings(MonitorSettings):
    changes_in_place = MonitorSettings.changes_in_place | {"device", "edge_name", "tigergraph"}

    kind: Literal["graph"] = "graph"
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    weight: Weight = 1.0
    relations: list[Relation] = Field(default_factory=list, max_length=32)
    types: dict[str, TypeName] = Field(default_factory=dict)
    fields: Names = Field(default_factory=list)
    nodes: NodeRecords | None = None
    tigergraph: TigerGraph | None = None
    window: Period | None = None
    every: Period | None = None
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    edge_name: str = "event"
    max_nodes: int = Field(2_000_000, ge=2, le=1_000_000_000)
    max_edges: int = Field(10_000_000, ge=1, le=1_000_000_000)

    @property
    def scores_edges(self) -> bool:
        return self.detector.name.lower() == "midas"

    @property
    def step(self) -> int:
        """`every`, or what stands in for it."""
        return self.every or (None if self.scores_edges else self.window) or MINUTE

    def all_relations(self) -> list[Relation]:
        first = {"from": self.source, "to": self.target, "weight": self.weight}
        return [Relation.model_validate(first), *self.relations]

    def type_of(self, field: str) -> str:
        """`from` and `to` share a type, and any other field is its own, unless `types` says."""
        if field in (self.source, self.target):
            return self.types.get(field) or self.types.get(self.source, "node")
        return self.types.get(field) or field.replace(":", "_")

    def end_fields(self) -> list[str]:
        ends = (end for each in self.all_relations() for end in (each.source, each.target))
        return list(dict.fromkeys(ends))

    def type_names(self) -> list[str]:
        """The type of `from` comes first."""
        return list(dict.fromkeys(map(self.type_of, self.end_fields())))

    def edge_fields(self) -> list[str]:
        ends = [name for relation in self.all_relations() for name in relation.fields()]
        return list(dict.fromkeys([*ends, *self.fields]))

    def scored_fields(self) -> list[str]:
        records = [self.nodes.id, *self.nodes.fields] if self.nodes and self.nodes.topic else []
        return list(dict.fromkeys([*self.edge_fields(), *records]))

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.shards > 1:
            raise ValueError("a graph is one lane, so it cannot have shards")
        if any(each.source == each.target for each in self.all_relations()):
            raise ValueError("'from' and 'to' must name different fields")
        if stray := self.types.keys() - self.end_fields():
            raise ValueError(f"'types' names {min(stray)!r}, which is no 'from' or 'to'")
        if self.scores_edges:
            if self.relations or self.nodes or self.tigergraph or self.weight != 1:
                raise ValueError("midas counts plain edges: it takes no relations, nodes or weight")
        elif self.window is None:
            raise ValueError("a graph needs a 'window', such as 1h")
        elif self.window > MAX_STEPS * self.step:
            raise ValueError(f"'window' can be at most {MAX_STEPS:,} times 'every'")
        return self

    @model_validator(mode="after")
    def _check_nodes(self) -> Self:
        if self.nodes is None:
            return self
        if not (self.nodes.topic or self.nodes.file or self.tigergraph):
            raise ValueError("'nodes' needs a 'topic' or a 'file' to read them from")
        if self.nodes.type not in (None, *self.type_names()):
            raise ValueError(f"the type of 'nodes' must be one of {', '.join(self.type_names())}")
        if self.nodes.topic and self.topics and self.nodes.topic not in self.topics:
            raise ValueError(f"add {self.nodes.topic!r}, the topic of 'nodes', to 'topics'")
        return self

    def build(self) -> "Monitor":
        if self.scores_edges:
            from stream.monitors.graph.bursts import BurstMonitor

            return BurstMonitor(self)
        from stream.monitors.graph.monitor import GraphMonitor

        return GraphMonitor(self)
