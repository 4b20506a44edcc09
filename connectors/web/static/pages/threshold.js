// One monitor: try a threshold against the recent past, apply it, undo it.

import { Refused, get, query, route, send } from "../api.js";
import { h, outsideLink, patch } from "../dom.js";
import { compact, counted, dateTime, duration, surprise } from "../format.js";
import {
  action, changeRow, choices, empty, entityLink, incidentRow, labelled, nameField, section, stateOf,
} from "../parts.js";
import { thresholdChart } from "./threshold_chart.js";

const TYPING_MS = 150;
const LOOK_BACK_EVERY = 3;
const MOST_LISTED = 8;
const PERIODS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const CHANGES = { new: "new", kept: "as now", dropped: "dropped" };

/** Dragging a budget gives a budget, which goes on following the traffic. */
function spelled(limit, { threshold, pace }) {
  const perSecond = pace * 10 ** -limit;
  if (!/\/| per /.test(threshold) || perSecond * 86400 < 0.001) return String(limit);
  const [period, seconds] = PERIODS.find(([, each]) => perSecond * each < 60) ?? PERIODS.at(-1);
  return `${+(perSecond * seconds).toPrecision(2)}/${period}`;
}

function heading(monitor) {
  const rate = monitor.rate !== null && `${compact(monitor.rate)} events/s`;
  return [
    h("h1", null, monitor.name),
    h("p.who", null,
      stateOf(monitor),
      h("span.muted", null,
        [monitor.state !== "learning" && monitor.detail, monitor.kind, rate].filter(Boolean).join(" · ")),
      Object.entries(monitor.labels).map((pair) => h("span.tag", null, pair.join("="))),
      monitor.runbook && outsideLink(monitor.runbook, "Runbook"),
      h("a", { href: `#/silences${query({ monitor: monitor.name })}` }, "Silence…")),
    monitor.notes.map((note) => h("p.banner", null, note)),
  ];
}

function outcome(preview) {
  if (preview.since === null) return h("p.muted", null, "Nothing has been scored yet.");
  const isSame = !preview.new_count && !preview.dropped_count && preview.count === preview.current_count;
  return [
    h("p.tally", null, preview.complete ? "" : "at least ", counted(preview.count, "incident")),
    h("p.muted", null,
      `in the last ${duration(preview.seconds)}, `,
      isSame ? "the same as with the threshold in force" : `against ${preview.current_count} with the threshold in force`),
  ];
}

function previewRows({ incidents, dropped }) {
  const all = [...incidents, ...dropped];
  const isKept = ({ change }) => change === "kept";
  all.sort((one, other) => isKept(one) - isKept(other) || new Date(other.time) - new Date(one.time));
  const rows = all.slice(0, MOST_LISTED).map(({ change, entity, time, count, score }) =>
    h(".row.incident", null,
      h(`span.badge.${change}`, null, CHANGES[change]),
      h(".what", null, h(".who", null,
        entity && entityLink(entity), h("span.muted", null, counted(count, "anomaly", "anomalies")))),
      h(".when", null, dateTime(time)),
      h("span.score", null, surprise(score))));
  const more = all.length > MOST_LISTED && h(".row.more", null, "and earlier ones");
  return all.length ? [rows, more] : empty("None.");
}

export async function thresholdPage(name, asked) {
  const path = route`monitors/${name}`;
  const [head, inForce, result] = [h("header"), h("p.muted"), h(".outcome", { role: "status" })];
  const [wouldBe, overrides, changes, recent] = [h(".card"), h(".card"), h(".card"), h(".card")];
  const value = h("input", { name: "value", required: true, autocomplete: "off", placeholder: "1/hour, 0.01% or 6" });
  const entity = h("input", { name: "entity", value: asked.entity, placeholder: "all" });
  const severity = choices({ name: "severity" }, [["warning"], ["critical"]]);
  const why = h("input", { name: "why", maxlength: 2000 });
  const undo = h("button", { type: "button" }, "Undo");
  const chart = thresholdChart(drag);
  let [thresholds, peaks, proposed, isEdited] = [null, [], null, false];
  let [refreshes, previews, timer] = [0, 0, null];

  const choice = () => ({ value: value.value, entity: entity.value || null, severity: severity.value });
  const draw = () => chart.draw(peaks, thresholds.limit, proposed, value.value);

  function drag(limit) {
    proposed = limit;
    value.value = spelled(limit, thresholds);
    draw();
    edited(true);
  }

  function edited(byDragging) {
    isEdited = true;
    previews += 1;
    clearTimeout(timer);
    timer = setTimeout(() => preview(!byDragging), TYPING_MS);
  }

  async function preview(movesHandle) {
    const mine = ++previews;
    if (!value.value.trim()) return patch(result);
    try {
      const found = await get(`${path}/threshold/preview${query(choice())}`);
      if (mine !== previews) return;
      if (movesHandle) proposed = isEdited ? found.limit : null;
      patch(result, outcome(found));
      patch(wouldBe, previewRows(found));
      draw();
    } catch (error) {
      if (mine === previews && error instanceof Refused) patch(result, h("p.problem", null, error.message));
    }
  }

  async function lookBack() {
    preview(!isEdited);
    peaks = await get(`${path}/peaks`).catch(() => peaks);
    draw();
  }

  function change(method, suffix, body, done) {
    return action(async () => {
      const changed = await send(method, `${path}/threshold${suffix}`, { ...body(), why: why.value });
      [isEdited, proposed, why.value, entity.value, severity.value] = [false, null, "", "", "warning"];
      showThresholds(changed);
      preview(true);
      return done;
    });
  }

  function overrideRow(about, text, scope) {
    const clear = change("PUT", "", () => ({ ...scope, value: null }), "Cleared.");
    return h(".row.entry", null,
      h(".who", null, about, h("strong", null, text), scope.severity === "critical" && h("span.tag", null, "critical")),
      h("button", { type: "button", onclick: clear }, "Clear"));
  }

  function showThresholds(latest) {
    thresholds = latest;
    if (!isEdited) value.value = latest.threshold;
    undo.disabled = !latest.undoable;
    patch(inForce,
      "In force: ", h("strong", null, latest.threshold),
      latest.critical && `, critical at ${latest.critical}`,
      latest.threshold !== latest.configured && ` (configured: ${latest.configured})`);
    const rows = latest.overrides.map((each) =>
      overrideRow(entityLink(each.entity), each.value, { entity: each.entity, severity: each.severity }));
    patch(overrides, rows.length ? rows : empty("None. Name an entity above to give it its own threshold."));
    const entries = latest.changes.slice(0, MOST_LISTED).map((entry) => changeRow(entry));
    patch(changes, entries.length ? entries : empty("None yet."));
    draw();
  }

  async function refresh() {
    const paths = [path, `${path}/threshold`, `incidents${query({ monitor: name, limit: 5 })}`];
    const before = thresholds;
    const [monitor, latest, found] = await Promise.all(paths.map(get));
    patch(head, heading(monitor));
    // A change made meanwhile has already shown something newer.
    if (before === thresholds) showThresholds(latest);
    patch(recent, found.total ? found.incidents.map((each) => incidentRow(each)) : empty("None yet."));
    if (refreshes++ % LOOK_BACK_EVERY === 0) lookBack();
  }

  for (const control of [value, entity, severity]) control.oninput = () => edited(false);
  undo.onclick = change("POST", "/undo", () => ({}), "Undone.");
  const form = h("form.card.padded.stack", { onsubmit: change("PUT", "", choice, "Applied.") },
    inForce,
    labelled("Budget, share or surprise", value),
    h(".pair", null, labelled("Entity", entity), labelled("Severity", severity)),
    result,
    h(".pair", null, labelled("Why", why), nameField()),
    h(".buttons", null, h("button.primary", null, "Apply"), undo));
  const content = [
    head,
    h(".columns", null,
      section("Surprise", h(".card.padded", null, chart.element)), section("Threshold", form)),
    h(".columns", null,
      h(".page", null, section("It would have raised", wouldBe), section("Latest incidents", recent)),
      h(".page", null, section("Overrides", overrides), section("Changes", changes))),
  ];
  return { title: name, content, refresh };
}
