// An incident as the console and the report both show it.

import { h, outsideLink, s } from "./dom.js";
import { dot, isNumber, percent, scale, seriesChart } from "./charts.js";
import { cell, counted, dateTime, duration, number, odds, secondsBetween, surprise } from "./format.js";
import { ringPicture } from "./ring.js";

const MOST_ENTITIES = 24;

function isRange(expected) {
  return Array.isArray(expected) && expected.length === 2 && expected.every(isNumber);
}

/** Far from the range the scale turns logarithmic, so that the range stays visible. */
function rangeBar(actual, [low, high]) {
  const width = high - low || Math.abs(high) || 1;
  const bend = (value) => Math.asinh((value - (low + high) / 2) / width);
  const x = scale(Math.min(low - width / 2, actual), Math.max(high + width / 2, actual), 2, 98, bend);
  return s("svg", { class: "range", "aria-hidden": "true" },
    s("line", { x1: 0, x2: "100%", y1: "50%", y2: "50%", class: "track" }),
    s("line", { x1: percent(x(low)), x2: percent(x(high)), y1: "50%", y2: "50%", class: "usual" }),
    dot(x(actual), 50, actual < low || actual > high ? "odd" : "", null, 6));
}

function fieldRow({ field, actual, expected }) {
  const isMeasured = isRange(expected) && isNumber(actual);
  const hasExpected = expected !== undefined && expected !== null && cell(expected) !== "";
  const usual = isMeasured ? [...new Set(expected.map(number))].join(" to ") : cell(expected);
  return h(".field", null,
    h("span.name", null, field),
    h("strong", null, cell(actual)),
    h(".usually", null,
      isMeasured && rangeBar(actual, expected),
      hasExpected && h("span.muted", null, `usually ${usual}`)));
}

function neighboursPicture({ evidence, neighbours }) {
  return h(".texts", null,
    h("div", null,
      h("h3", null, "This one"),
      h("blockquote.odd", null, cell(evidence[0]?.actual))),
    h("div", null,
      h("h3", null, "Its nearest normal ones"),
      neighbours.map(({ item, distance }) =>
        h("blockquote", null, cell(item), h("small", null, `distance ${number(distance)}`)))));
}

export function evidencePictures(alert) {
  const hasNeighbours = alert.neighbours?.length > 0;
  const fields = alert.evidence.slice(hasNeighbours ? 1 : 0);
  return h(".evidence", null,
    alert.series && seriesChart(alert.series),
    alert.nodes?.length > 0 && ringPicture(alert.nodes, alert.edges ?? []),
    hasNeighbours && neighboursPicture(alert),
    fields.length > 0 && h(".fields", null, fields.map(fieldRow)));
}

export function badge({ status, severity }) {
  const word = status === "resolved" ? "resolved" : severity;
  return h(`span.badge.${word}`, null, word);
}

export function extent({ count, opened, last_seen: lastSeen }) {
  const lasted = secondsBetween(opened, lastSeen);
  return counted(count, "anomaly", "anomalies") + (lasted >= 1 ? ` over ${duration(lasted)}` : "");
}

/** `showEntity` makes a name a link, where there is somewhere to go. */
export function incidentFacts(alert, showEntity = (name) => name) {
  const entities = alert.entities ?? [];
  const pairs = (values) => Object.entries(values ?? {}).map(([key, value]) => [key, String(value)]);
  const more = entities.length > MOST_ENTITIES && `and ${entities.length - MOST_ENTITIES} more`;
  const facts = [
    ["Surprise", [h("strong", null, surprise(alert.score)), ` (${odds(alert.score)})`]],
    ["Threshold", surprise(alert.threshold)],
    ["Opened", `${dateTime(alert.opened)} UTC`],
    ["Extent", extent(alert)],
    alert.reason && ["Resolved", `${dateTime(alert.time)}, ${alert.reason}`],
    entities.length > 1 && ["Entities", h(".chips", null,
      entities.slice(0, MOST_ENTITIES).map((name) => h("span", null, showEntity(name))), more)],
    alert.origin && ["Origin", pairs(alert.origin).map((pair) => pair.join(" ")).join(", ")],
    ...pairs(alert.include),
    ...pairs(alert.labels),
    alert.runbook && ["Runbook", outsideLink(alert.runbook, alert.runbook)],
  ];
  return h("dl.facts", null,
    facts.filter(Boolean).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));
}
