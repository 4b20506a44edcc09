"""A worker's metrics, read from its statuses at each scrape. No label ever names an entity."""

import re
from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.registry import Collector

from connectors.web.monitor_board import Status, limit_under
from connectors.web.view import View

_HELP = {
    "alive": "Whether this worker is consuming.",
    "ready": "Whether this worker has started and recovered.",
    "monitor_state": "1, with the state that the monitor is in.",
    "threshold": "The surprise that the monitor's threshold stands for now.",
    "threshold_changes": "Threshold changes made while running, undos included.",
    "surprise": "The highest surprise of the last minute of event time.",
    "budget_per_second": "False alerts a second of event time that the threshold allows.",
    "open_incidents": "Incidents that have fired and not resolved.",
    "lag": "Events waiting for the lane.",
    "event_time_seconds": "The event time that the lane has reached.",
    "events": "Events that the lane has taken.",
    "scored": "Events, points or nodes that have a score.",
    "incidents": "Incidents opened.",
    "alerts": "Alerts of every status.",
    "dead_letters": "Events that the monitor could not use.",
    "refit_seconds": "How long the latest turn that held a refit took.",
    "evictions": "What bounded tables have dropped.",
}


class _Families(dict[tuple[str, str], Metric]):
    def add(self, kind: str, name: str, value: float | None, /, **labels: str) -> None:
        if value is None:
            return
        family = self.get((kind, name))
        if family is None:
            text = _HELP.get(name) or name.replace("_", " ").capitalize() + "."
            spelled = re.sub(r"\W", "_", name.removesuffix("_total"), flags=re.ASCII)
            family = self[kind, name] = Metric(f"oddwatch_{spelled}", text, kind)
        family.add_sample(family.name + "_total" * (kind == "counter"), labels, value)


class DeploymentCollector(Collector):
    """A lane is reported only by the worker that runs it, so sums over workers are right."""

    def __init__(self, view: View) -> None:
        self._view = view

    def collect(self) -> Iterable[Metric]:
        families, health = _Families(), self._view.deployment.health()
        for name, value in {"alive": health.alive, "ready": health.ready, **health.gauges}.items():
            families.add("gauge", name, value)
        for name, value in health.counters.items():
            families.add("counter", name, value)
        for monitor, lanes in self._view.monitors.lanes().items():
            self._add_monitor(families, monitor, lanes)
        return families.values()

    def _add_monitor(self, families: _Families, monitor: str, lanes: list[Status]) -> None:
        controls = self._view.controls(monitor)
        current, limit = self._view.monitors.state(monitor, lanes)[0], limit_under(controls, lanes)
        families.add("gauge", "monitor_state", 1, monitor=monitor, state=current)
        families.add("gauge", "threshold", limit, monitor=monitor)
        changes = sum(controls.applied.get(do, 0) for do in ("set_threshold", "undo_threshold"))
        families.add("counter", "threshold_changes", changes, monitor=monitor)
        for lane in lanes:
            if lane["local"]:
                _add_lane(families, lane, limit)


def _add_lane(families: _Families, lane: Status, limit: float | None) -> None:
    labels = {"monitor": lane["monitor"], "shard": str(lane["shard"])}
    gauges = {
        "surprise": lane["surprise"],
        "budget_per_second": lane["pace"] * 10**-limit if lane["pace"] and limit else None,
        "open_incidents": lane["open_incidents"],
        "lag": lane["lag"],
        "event_time_seconds": lane["reached"] and lane["reached"] / 1e6,
        **lane["gauges"],
    }
    for name, value in gauges.items():
        families.add("gauge", name, value, **labels)
    counters = {"scored": lane["scored"], "evicted_recalled": lane["forgotten_entities"]}
    for name, value in (counters | lane["counters"]).items():
        if name.startswith("evicted_"):
            families.add("counter", "evictions", value, **labels, what=name[len("evicted_") :])
        else:
            families.add("counter", name, value, **labels)
