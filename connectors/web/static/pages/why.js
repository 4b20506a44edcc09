// Why an entity did not alert, monitor by monitor.

import { get, query, route } from "../api.js";
import { h, patch } from "../dom.js";
import { dateTime, surprise } from "../format.js";
import { empty, explain, labelled, monitorChoices, monitorLink } from "../parts.js";

const TONES = { alerted: "bad", "below threshold": "good", "warming up": "busy", silenced: "warn", evicted: "warn" };

function scoreRow({ time, score, threshold, outcome }) {
  return h("tr", null,
    h("td", null, dateTime(time)),
    h("td.gauge", null,
      score !== null && h(`progress.${score >= threshold ? "odd" : ""}`, { value: score, max: threshold, "aria-hidden": "true" })),
    h("td", null, surprise(score)), h("td", null, surprise(threshold)), h("td", null, outcome));
}

function standingCard({ monitor, entity, verdict, explanation, threshold, incident, highest, scores }) {
  const columns = ["Time", "", "Surprise", "Threshold", "Outcome"];
  return h(".card.padded.stack", null,
    h(".who", null,
      h("strong", null, monitorLink(monitor)),
      h(`span.state.${TONES[verdict] ?? ""}`, null, verdict),
      incident && h("a", { href: route`#/incidents/${incident}` }, "Open the incident"),
      scores.length > 0 && h("a", { href: route`#/monitors/${monitor}` + query({ entity }) }, `Threshold: ${threshold}`)),
    h("p", null, explanation,
      highest && ` Its peak of the recent past is ${surprise(highest.score)}, at ${dateTime(highest.time)}.`),
    scores.length > 0 &&
      h("table", null,
        h("tr", null, columns.map((name) => h(name ? "th" : "td.gauge", null, name))),
        scores.toReversed().map(scoreRow)));
}

async function standingIn(monitor, entity) {
  try {
    return await get(route`monitors/${monitor}/why` + query({ entity }));
  } catch (error) {
    return { monitor, verdict: "no answer", explanation: explain(error), scores: [] };
  }
}

export async function whyPage(_, asked) {
  const monitors = await get("monitors");
  const results = h(".stack", { "aria-live": "polite" });
  const form = h("form.controls", { onsubmit: search },
    labelled("Entity", h("input", { name: "entity", value: asked.entity, required: true })),
    labelled("Monitor", monitorChoices(monitors, asked.monitor, "All")),
    h("button.primary", null, "Explain"));

  async function answer({ entity, monitor }) {
    const names = monitor ? [monitor] : monitors.map(({ name }) => name);
    const found = await Promise.all(names.map((name) => standingIn(name, entity)));
    found.sort((one, other) => (one.verdict === "not seen") - (other.verdict === "not seen"));
    patch(results, found.map(standingCard));
  }

  function search(event) {
    event.preventDefault();
    const chosen = Object.fromEntries(new FormData(form));
    history.replaceState(null, "", `#/why${query(chosen)}`);
    answer(chosen);
  }

  if (asked.entity) answer(asked);
  else patch(results, empty("Name a host, a customer or a node as alerts would spell it."));
  const head = h("header", null,
    h("h1", null, "Why no alert?"), h("p.muted", null, "An entity's last scores, and what became of them."));
  return { title: "Why no alert?", content: [head, form, results] };
}
