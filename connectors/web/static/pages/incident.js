// One incident: its evidence, what can be done about it, and what moved with it.

import { get, query, route, send } from "../api.js";
import { h, patch } from "../dom.js";
import { badge, evidencePictures, incidentFacts } from "../evidence.js";
import { dateTime, duration, secondsBetween, surprise } from "../format.js";
import { action, empty, entityLink, incidentRow, monitorLink, section } from "../parts.js";

const RELATED_EVERY = 5;
const VERDICTS = {
  normal: ["This was normal", "The baseline learns it, so that its like stops alerting."],
  confirmed: ["Confirmed", "The baseline will never learn it."],
};

function lead(opened, time) {
  const seconds = secondsBetween(opened, time);
  const words = `${duration(Math.abs(seconds))} ${seconds < 0 ? "earlier" : "later"}`;
  return h("span.muted", null, Math.abs(seconds) < 1 ? "at the same time" : words);
}

function movedRow({ monitor, entity, time, score }, opened) {
  const href = entity ? `#/why${query({ monitor, entity })}` : route`#/monitors/${monitor}`;
  return h("a.row.incident", { href },
    h("span.badge", null, "stirred"),
    h(".what", null,
      h(".who", null, entity && h("strong", null, entity), h("span.tag", null, monitor), lead(opened, time)),
      h(".summary", null, "This series moved, but stayed below its threshold.")),
    h(".when", null, dateTime(time)),
    h("span.score", null, surprise(score)));
}

function relatedRows({ incidents, series }, { opened }) {
  const note = (each) => [lead(opened, each.opened), each.shares_entity && h("span.tag.same", null, "same entity")];
  const timed = [
    ...incidents.map((each) => [each.opened, incidentRow(each, note(each))]),
    ...series.map((each) => [each.time, movedRow(each, opened)]),
  ];
  timed.sort(([one], [other]) => secondsBetween(other, one));
  return timed.length ? timed.map(([, row]) => row) : empty("Nothing else moved within five minutes of it.");
}

export async function incidentPage(id) {
  const path = route`incidents/${id}`;
  const [head, pictures, facts, related] = [h("header"), h(".card.padded"), h(".card.padded"), h(".card")];
  let refreshes = 0;

  function verdictButton(verdict, feedback) {
    const [text, effect] = VERDICTS[verdict];
    const give = action(async () => {
      show(await send("POST", `${path}/feedback`, { verdict }));
      return effect;
    });
    const pressed = String(feedback?.verdict === verdict);
    return h("button", { type: "button", title: effect, "aria-pressed": pressed, onclick: give }, text);
  }

  function show({ alert, feedback }) {
    const { monitor, entity } = alert;
    patch(head,
      h("p.who", null, badge(alert), monitorLink(monitor), entity && ["/", entityLink(entity)]),
      h("h1.sentence", null, alert.summary),
      h(".buttons", null,
        Object.keys(VERDICTS).map((verdict) => verdictButton(verdict, feedback)),
        h("a.button", { href: `#/silences${query({ monitor, entity })}` }, "Silence…"),
        h("a.button", { href: route`#/monitors/${monitor}` }, "Threshold…"),
        feedback && h("span.muted", null, `Marked ${feedback.verdict} by ${feedback.by}, ${dateTime(feedback.at)}`)));
    patch(pictures, evidencePictures(alert));
    patch(facts, incidentFacts(alert, entityLink));
  }

  async function refresh() {
    const incident = await get(path);
    show(incident);
    // It asks every series monitor, so the page does not wait for it.
    if (refreshes++ % RELATED_EVERY === 0) {
      get(`${path}/related`).then(
        (found) => patch(related, relatedRows(found, incident.alert)),
        () => (refreshes = 0));
    }
  }

  const body = h(".columns", null, section("Evidence", pictures), section("Details", facts));
  return { title: "Incident", content: [head, body, section("Moved with it", related)], refresh };
}
