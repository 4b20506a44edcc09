// Silences: those in force, and a form for another.

import { get, route, send } from "../api.js";
import { h, patch } from "../dom.js";
import { dateTime } from "../format.js";
import {
  action, choices, empty, entityLink, labelled, monitorChoices, monitorLink, nameField, section,
} from "../parts.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MODES = [["while", "For a while"], ["between", "Between two times"], ["schedule", "On a schedule"]];

const input = (name, attributes) => h("input", { name, ...attributes });
const checkbox = (name, text, attributes) =>
  h("label.check", null, input(name, { type: "checkbox", ...attributes }), text);

function modeFields() {
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return {
    while: [labelled("Duration", input("duration", { value: "1h", required: true }))],
    between: [
      labelled("From (UTC)", input("start", { type: "datetime-local" })),
      labelled("Until (UTC)", input("until", { type: "datetime-local", required: true })),
    ],
    schedule: [
      h(".buttons", { role: "group", "aria-label": "Days" }, DAYS.map((day) => checkbox("days", day, { value: day }))),
      labelled("And on these dates", input("dates", { placeholder: "12-25, 2027-03-26" })),
      h(".pair", null,
        labelled("From", input("opens", { type: "time", value: "00:00", required: true })),
        labelled("To", input("closes", { type: "time", value: "00:00", required: true }))),
      labelled("Time zone", input("timezone", { value: timezone, required: true })),
    ],
  };
}

function silenceFrom(data) {
  const given = (name) => data.get(name) || null;
  const schedule = data.has("timezone") && {
    days: data.getAll("days"),
    dates: data.get("dates").split(/[\s,]+/).filter(Boolean),
    start: data.get("opens"),
    end: data.get("closes"),
    timezone: data.get("timezone"),
  };
  const texts = ["entity", "duration", "start", "until"].map((name) => [name, given(name)]);
  return { ...Object.fromEntries(texts), schedule: schedule || null, learn: data.has("learn"), why: data.get("why") };
}

function period({ recurs, start, until, learn }) {
  const parts = [recurs, start && `from ${dateTime(start)} UTC`, until && `until ${dateTime(until)} UTC`];
  return [...parts, !learn && "not learned"].filter(Boolean).join(", ");
}

export async function silencesPage(_, asked) {
  const [list, fields] = [h(".card"), h(".stack")];
  const mode = choices({ onchange: showMode }, MODES);
  const learn = checkbox("learn", "Let the baseline learn this period");

  function showMode() {
    fields.replaceChildren(...modeFields()[mode.value]);
    learn.firstChild.checked = mode.value === "while";
  }

  function silenceRow(silence) {
    const remove = action(async () => {
      await send("DELETE", route`silences/${silence.id}`);
      await refresh();
      return "Silence removed.";
    });
    return h(".row.entry", null,
      h(".what", null,
        h(".who", null,
          monitorLink(silence.monitor), "/", silence.entity ? entityLink(silence.entity) : " all entities"),
        h("div", null, period(silence)),
        h(".summary", null, [silence.by, silence.why].filter(Boolean).join(": "))),
      h("button", { type: "button", onclick: remove }, "Remove"));
  }

  async function refresh() {
    const silences = (await get("silences")).filter(({ expired }) => !expired);
    patch(list, silences.length ? silences.map(silenceRow) : empty("Nothing is silenced."));
  }

  const add = action(async () => {
    const data = new FormData(form);
    await send("POST", route`monitors/${data.get("monitor")}/silences`, silenceFrom(data));
    await refresh();
    return "Silenced.";
  });
  const form = h("form.card.padded.stack", { onsubmit: add },
    h(".pair", null,
      labelled("Monitor", monitorChoices(await get("monitors"), asked.monitor)),
      labelled("Entity", input("entity", { value: asked.entity, placeholder: "all" }))),
    labelled("When", mode), fields, learn,
    h(".pair", null, labelled("Why", input("why", { maxlength: 2000 })), nameField()),
    h(".buttons", null, h("button.primary", null, "Silence")));
  showMode();

  const head = h("header", null,
    h("h1", null, "Silences"), h("p.muted", null, "What a silence covers is still scored, but raises no alert."));
  const body = h(".columns", null, section("In force or planned", list), section("New silence", form));
  return { title: "Silences", content: [head, body], refresh };
}
