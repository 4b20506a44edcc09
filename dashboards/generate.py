"""Writes Grafana's dashboards to ``dashboards/grafana``: ``python -m dashboards.generate``."""

import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as models

FOLDER = Path(__file__).with_name("grafana")
PROMETHEUS = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")
GRAFANA = kinds.DataSourceRef(type_val="grafana", uid="-- Grafana --")
CONSOLE = "http://127.0.0.1:8470"
ALL = 'job=~"$job"'
ONE = 'job=~"$job", monitor="$monitor"'
Query = tuple[str, str]
"""An expression and its legend."""


def rate(counter: str, among: str = ALL) -> str:
    return f"rate(oddwatch_{counter}_total{{{among}}}[$__rate_interval])"


def gauge(name: str, among: str = ALL) -> str:
    return f"oddwatch_{name}{{{among}}}"


def link(title: str, url: str) -> dashboard.DashboardLink:
    return dashboard.DashboardLink(title).type(models.DashboardLinkType.LINK).url(url)


def threshold_link(monitor: str) -> dashboard.DashboardLink:
    return link("Change its threshold", f"${{console:raw}}/#/monitors/{monitor}").target_blank(True)


def monitor_links() -> list[dashboard.DashboardLink]:
    monitor = "${__field.labels.monitor}"
    details = f"/d/oddwatch-monitor?var-monitor={monitor}&${{__url_time_range}}"
    return [threshold_link(monitor), link("Its dashboard", details)]


def with_queries(panel: Any, title: str, queries: tuple[Query, ...], instant: bool) -> Any:
    for letter, (expression, legend) in zip("ABCDEF", queries, strict=False):
        query = prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(letter)
        panel.with_target((query.instant() if instant else query.range()).datasource(PROMETHEUS))
    return panel.title(title).datasource(PROMETHEUS)


def graph(title: str, *queries: Query, unit: str = "short", span: int = 12) -> Any:
    legend = common.VizLegendOptions().show_legend(True).placement(kinds.LegendPlacement.BOTTOM)
    panel = timeseries.Panel().unit(unit).min(0).fill_opacity(8).span(span).height(8)
    panel.legend(legend.display_mode(kinds.LegendDisplayMode.LIST))
    panel.tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI))
    return with_queries(panel, title, queries, instant=False)


def by_monitor(title: str, expression: str, unit: str = "short") -> Any:
    return graph(title, (expression, "{{monitor}}"), unit=unit).data_links(monitor_links())


def figure(title: str, query: Query, span: int = 6, alarming: float | None = None) -> Any:
    steps = [models.Threshold(value=None, color="green")]
    steps += [] if alarming is None else [models.Threshold(value=alarming, color="orange")]
    colours = dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)
    panel = stat.Panel().unit("short").span(span).height(4).thresholds(colours)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return with_queries(panel, title, (query,), instant=True)


def dashed(panel: Any, series: str) -> Any:
    style = models.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [8, 6]})
    return panel.override_by_name(
        series, [style, models.DynamicConfigValue("custom.fillOpacity", 0)]
    )


def label_variable(label: str, selector: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(label).datasource(PROMETHEUS)
    variable.query(f"label_values({selector}, {label})").sort(models.VariableSort.ALPHABETICAL_ASC)
    return variable.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)


def marks(name: str, colour: str, tags: list[str]) -> dashboard.AnnotationQuery:
    target: Any = dashboard.AnnotationTarget().type("tags").tags(["oddwatch", *tags]).limit(200)
    query = dashboard.AnnotationQuery().name(name).datasource(GRAFANA)
    return query.icon_color(colour).enable(True).target(target)


def board(name: str, title: str, panels: list[Any], tags: list[str]) -> dashboard.Dashboard:
    siblings = dashboard.DashboardLink("oddwatch").type(models.DashboardLinkType.DASHBOARDS)
    console = dashboard.TextBoxVariable("console").default_value(CONSOLE)
    built = (
        dashboard.Dashboard(f"oddwatch: {title}")
        .uid(f"oddwatch-{name}")
        .tags(["oddwatch"])
        .time("now-1h", "now")
        .refresh("10s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(label_variable("job", "oddwatch_alive"))
        .with_variable(console.current(models.VariableOption(text=CONSOLE, value=CONSOLE)))
        .annotation(marks("Incidents", "red", ["incident", *tags]))
        .annotation(marks("Threshold changes", "blue", ["threshold", *tags]))
        .link(siblings.tags(["oddwatch"]).keep_time(True).include_vars(True))
    )
    for number, panel in enumerate(panels, start=1):
        built.with_panel(panel.id(number))
    return built


def overview() -> dashboard.Dashboard:
    unwell = gauge("monitor_state", f'{ALL}, state=~"no data|starting|stalled|lagging"')
    surprise, threshold = (
        f"max by (monitor) ({gauge(name)})" for name in ("surprise", "threshold")
    )
    open_by_monitor = f"sum by (monitor) ({gauge('open_incidents')})"
    opened = f"sum by (monitor) (increase(oddwatch_incidents_total{{{ALL}}}[1h]))"
    panels = [
        figure("Open incidents", (f"sum({gauge('open_incidents')})", ""), alarming=1),
        figure(
            "Monitors needing attention",
            (f"sum(max by (monitor) ({unwell})) or vector(0)", ""),
            alarming=1,
        ),
        figure("Events a second", (f"sum({rate('consumed_events')})", "")),
        figure("Workers consuming", (f"sum({gauge('alive')})", "")),
        figure("Open incidents by monitor", (open_by_monitor, "{{monitor}}"), span=24, alarming=1)
        .text_mode(kinds.BigValueTextMode.VALUE_AND_NAME)
        .data_links(monitor_links()),
        by_monitor(
            "Surprise as a share of the threshold", f"{surprise} / {threshold}", "percentunit"
        ),
        by_monitor("Incidents in the last hour", opened),
        by_monitor("Events a second by monitor", f"sum by (monitor) ({rate('events')})"),
        by_monitor("Events waiting", f"sum by (monitor) ({gauge('lag')})"),
    ]
    return board("overview", "overview", panels, [])


def monitor() -> dashboard.Dashboard:
    def highest(name: str, legend: str) -> Query:
        return f"max({gauge(name, ONE)})", legend

    opened = f"sum(increase(oddwatch_incidents_total{{{ONE}}}[1h]))", "incidents in the last hour"
    budget = f"3600 * sum({gauge('budget_per_second', ONE)})", "budget"
    against = highest("surprise", "surprise"), highest("threshold", "threshold")
    state = f"max by (state) ({gauge('monitor_state', ONE)})", "{{state}}"
    changes = f"max(oddwatch_threshold_changes_total{{{ONE}}})", ""
    panels = [
        figure("State", state).text_mode(kinds.BigValueTextMode.NAME),
        figure("Open incidents", (f"sum({gauge('open_incidents', ONE)})", ""), alarming=1),
        figure("Threshold", highest("threshold", "")).data_links([threshold_link("$monitor")]),
        figure("Threshold changes", changes),
        dashed(graph("Surprise against the threshold", *against), "threshold").description(
            "6 is one in a million. Each point is the highest of a minute of event time."
        ),
        dashed(graph("Incidents an hour against the budget", opened, budget), "budget").description(
            "The budget is for false alerts. Real incidents come on top of it."
        ),
        graph(
            "Throughput a second",
            (f"sum({rate('events', ONE)})", "events"),
            (f"sum({rate('scored', ONE)})", "scores"),
        ),
        graph("Drift", highest("drift", "drift")).description(
            "How far the input has moved from what the monitor learned."
        ),
        graph(
            "Graph size", highest("graph_nodes", "nodes"), highest("graph_edges", "edges")
        ).no_value("Graph monitors only"),
        graph("Refit time", highest("refit_seconds", "latest refit"), unit="s").no_value(
            "No refit"
        ),
    ]
    built = board("monitor", "monitor", panels, ["monitor:$monitor"])
    return built.with_variable(label_variable("monitor", gauge("monitor_state"))).link(
        threshold_link("$monitor")
    )


def pipeline() -> dashboard.Dashboard:
    worker, lane = "{{instance}}", "{{monitor}}"
    panels = [
        graph("Workers consuming", (gauge("alive"), worker), span=8),
        graph("Events consumed a second", (rate("consumed_events"), worker), span=8),
        graph("Latency", (gauge("latency_seconds"), worker), unit="s", span=8),
        graph(
            "Lag in events",
            (f"sum({gauge('source_lag')})", "source"),
            (f"sum by (monitor) ({gauge('lag')})", lane),
        ),
        graph(
            "Dead letters a second",
            (f"sum({rate('undecodable_events')})", "undecodable"),
            (f"sum by (monitor) ({rate('dead_letters')})", lane),
        ),
        graph("Checkpoints a second", (rate("checkpoints"), worker), span=8),
        graph("Oldest checkpoint", (gauge("checkpoint_age_seconds"), worker), unit="s", span=8),
        graph("Checkpoint size", (gauge("checkpoint_bytes"), worker), unit="bytes", span=8),
        graph(
            "Evictions a second",
            (f"sum by (monitor, what) ({rate('evictions')})", "{{monitor}} {{what}}"),
        ),
        graph(
            "Events out of time, a second",
            (f"sum by (monitor) ({rate('late_events')})", "{{monitor}} late"),
            (f"sum by (monitor) ({rate('future_events')})", "{{monitor}} from the future"),
        ),
        graph(
            "Deliveries a second",
            (f"sum by (sink) ({rate('sink_delivered')})", "{{sink}} delivered"),
            (f"sum by (sink) ({rate('sink_retries')})", "{{sink}} retried"),
        ).no_value("No sink but Kafka"),
        graph("Memory", (f"process_resident_memory_bytes{{{ALL}}}", worker), unit="bytes"),
    ]
    return board("pipeline", "pipeline health", panels, [])


def in_plain_view(keys: dict[str, Any]) -> dict[str, Any]:
    """The SDK would tuck every link and annotation away in a menu."""
    return {key: value for key, value in keys.items() if value != "inControlsMenu"}


def rendered() -> dict[str, str]:
    """The text of each file, by its name."""
    texts = {}
    for build in (overview, monitor, pipeline):
        model = json.loads(JSONEncoder().encode(build().build()), object_hook=in_plain_view)
        texts[f"{build.__name__}.json"] = json.dumps(model, indent=1) + "\n"
    return texts


if __name__ == "__main__":
    for name, text in rendered().items():
        (FOLDER / name).write_text(text)
