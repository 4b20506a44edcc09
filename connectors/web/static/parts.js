// Pieces that several pages use.

import { Refused, query, route } from "./api.js";
import { h } from "./dom.js";
import { badge, extent } from "./evidence.js";
import { dateTime, surprise } from "./format.js";

const TONES = { watching: "good", learning: "busy", starting: "busy", lagging: "warn", "no data": "warn" };
let toastTimer;

export function toast(message, isProblem = false) {
  const element = document.getElementById("toast");
  element.textContent = message;
  element.className = isProblem ? "shown failed" : "shown";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.className = ""), isProblem ? 8000 : 3500);
}

export function explain(error) {
  return error instanceof Refused ? error.message : "The service cannot be reached.";
}

/** A handler that makes a change, one at a time, and says how it went. */
export function action(change) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      toast(await change(event));
    } catch (error) {
      toast(explain(error), true);
    }
    isBusy = false;
  };
}

export const monitorLink = (name) => h("a", { href: route`#/monitors/${name}` }, name);
export const entityLink = (entity) => h("a", { href: `#/why${query({ entity })}` }, entity);
export const empty = (text) => h("p.empty", null, text);
export const labelled = (text, control) => h("label", null, text, control);

export function section(title, ...children) {
  return h("section", null, h("h2", null, title), children);
}

export function choices(attributes, options, chosen) {
  return h("select", attributes,
    options.map(([value, text = value]) => h("option", { value, selected: value === chosen }, text)));
}

export function monitorChoices(monitors, chosen, anyText) {
  const names = monitors.map(({ name }) => [name]);
  return choices({ name: "monitor" }, anyText ? [["", anyText], ...names] : names, chosen);
}

/** Remembered in this browser, and sent with every change. */
export function nameField() {
  const remember = (event) => (localStorage.name = event.target.value);
  return labelled("Your name", h("input", { value: localStorage.name, maxlength: 200, oninput: remember }));
}

export function stateOf({ state, detail }) {
  const words = state === "learning" ? `${state} ${detail}` : state;
  return h(`span.state.${TONES[state] ?? "bad"}`, null, words);
}

export function incidentRow(incident, note) {
  const others = incident.entity_count > 1 && h("span.muted", null, `+${incident.entity_count - 1}`);
  return h("a.row.incident", { href: route`#/incidents/${incident.incident}` },
    badge(incident),
    h(".what", null,
      h(".who", null,
        incident.entity && h("strong", null, incident.entity), others,
        h("span.tag", null, incident.monitor), note),
      h(".summary", null, incident.summary)),
    h(".when", null, dateTime(incident.opened), h("br"), extent(incident)),
    h("span.score", { title: "Surprise" }, surprise(incident.score)));
}

function changeInWords(entry) {
  const about = entry.entity ? ` for ${entry.entity}` : "";
  const threshold = `${entry.severity === "critical" ? "critical " : ""}threshold${about}`;
  const move = `${entry.before ?? "none"} → ${entry.after ?? "none"}`;
  const incident = h("a", { href: route`#/incidents/${entry.incident}` }, "an incident");
  return {
    set_threshold: `Set ${threshold}: ${move}`,
    undo_threshold: `Undid ${threshold}: ${move}`,
    add_silence: `Added silence ${entry.id}${about}`,
    remove_silence: `Removed silence ${entry.id}`,
    feedback: ["Marked ", incident, ` as ${entry.verdict}`],
  }[entry.do];
}

export function changeRow(entry, showMonitor) {
  return h(".row.entry", null,
    h(".what", null,
      h(".who", null, showMonitor && monitorLink(entry.monitor), h("span", null, changeInWords(entry))),
      entry.why && h(".summary", null, entry.why)),
    h(".when", null, dateTime(entry.at), h("br"), entry.by));
}
