// What is wrong now, and how each monitor is doing.

import { get, route } from "../api.js";
import { sparkline } from "../charts.js";
import { h, patch } from "../dom.js";
import { compact, counted, dateTime, surprise } from "../format.js";
import { empty, incidentRow, monitorLink, section, stateOf } from "../parts.js";

const MOST_GROUPS = 6;
const FILTER_FROM = 10;
const WELL = ["watching", "learning"];

function headline({ monitors, open_incidents: open, alive, problem }) {
  const unwell = monitors.filter(({ state }) => !WELL.includes(state)).length;
  const learning = monitors.filter(({ state }) => state === "learning").length;
  const isQuiet = alive && !unwell && !learning;
  const states = Object.entries(Object.groupBy(monitors, ({ state }) => state));
  return [
    h("h1", null, open ? counted(open, "open incident") : isQuiet ? "All quiet" : "No open incidents"),
    h("p.muted", null,
      `${counted(monitors.length, "monitor")}: `,
      states.map(([state, each]) => `${each.length} ${state}`).join(", "),
      ". Times are in UTC."),
    problem && h("p.banner", { role: "alert" }, `This worker: ${problem}`),
  ];
}

function groupCard({ entity, incidents }) {
  const monitors = new Set(incidents.map(({ monitor }) => monitor)).size;
  return h(".group", null,
    monitors > 1 && h(".shared", null, h("strong", null, entity), ` is flagged by ${monitors} monitors`),
    incidents.map((incident) => incidentRow(incident)));
}

function openIncidents({ groups, open_incidents: open }) {
  const shown = groups.slice(0, MOST_GROUPS);
  const hidden = open - shown.flatMap(({ incidents }) => incidents).filter(({ reason }) => !reason).length;
  return open > 0 && h(".card", null,
    shown.map(groupCard),
    hidden > 0 && h("a.row.more", { href: "#/incidents?status=open" }, `${hidden} more`));
}

function monitorRow(monitor) {
  const isOver = monitor.limit !== null && monitor.surprise >= monitor.limit;
  const notes = [
    monitor.state !== "learning" && monitor.detail,
    monitor.open_incidents > 0 && `${monitor.open_incidents} open`,
    monitor.silences > 0 && counted(monitor.silences, "silence"),
  ];
  const spelling = Number.isNaN(+monitor.threshold) ? `at ${monitor.threshold}` : "threshold";
  return h("a.row.monitor", { href: route`#/monitors/${monitor.name}` },
    h(".name", null, h("strong", null, monitor.name), h("small", null, monitor.kind)),
    h("div", null, stateOf(monitor), h("small", null, notes.filter(Boolean).join(" · "))),
    h(".figure", null, monitor.rate === null ? "–" : compact(monitor.rate), h("small", null, "events/s")),
    sparkline(monitor.trace, monitor.limit),
    h(`.figure.${isOver ? "over" : ""}`, null, surprise(monitor.surprise), h("small", null, "surprise")),
    h(".figure", null, surprise(monitor.limit), h("small", null, spelling)));
}

function noticeRow({ monitor, notice, summary, time }) {
  return h(".row.entry", null,
    h(".what", null,
      h(".who", null, monitor && monitorLink(monitor), h("span.tag", null, notice)),
      h(".summary", null, summary)),
    h(".when", null, time && dateTime(time)));
}

export async function overviewPage() {
  const [head, open, monitors, rest] = [h("header"), h("div"), h(".card"), h(".page")];
  const filter = h("input", { type: "search", "aria-label": "Filter monitors", placeholder: "Filter" });
  let status;

  function showMonitors() {
    const urgency = (each) => (WELL.includes(each.state) ? 0 : 2) + (each.open_incidents > 0);
    const matching = status.monitors.filter(({ name }) => name.includes(filter.value.trim()));
    filter.hidden = status.monitors.length < FILTER_FROM;
    // A short list keeps its order, so that rows do not move under the pointer.
    if (!filter.hidden) matching.sort((one, other) => urgency(other) - urgency(one));
    patch(monitors, matching.length ? matching.map(monitorRow) : empty("No monitor has that name."));
  }

  async function refresh() {
    const [latest, past] = await Promise.all([get("status"), get("incidents?status=resolved&limit=4")]);
    status = latest;
    patch(head, headline(status));
    patch(open, openIncidents(status));
    showMonitors();
    patch(rest,
      past.total > 0 &&
        section("Recently resolved", h(".card", null, past.incidents.map((each) => incidentRow(each)))),
      status.notices.length > 0 &&
        section("Notices", h(".card", null, status.notices.slice(0, 5).map(noticeRow))));
  }

  filter.oninput = showMonitors;
  const list = h("section", null, h(".heading", null, h("h2", null, "Monitors"), filter), monitors);
  return { title: "Overview", content: [head, open, list, rest], refresh };
}
