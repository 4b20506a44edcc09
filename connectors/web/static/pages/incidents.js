// Every recent incident, with filters.

import { get, query } from "../api.js";
import { h, patch } from "../dom.js";
import { counted } from "../format.js";
import { choices, empty, incidentRow, labelled, monitorChoices } from "../parts.js";

const PAGE_SIZE = 50;

export async function incidentsPage(_, asked) {
  const [total, list, pages] = [h("p.muted"), h(".card"), h(".buttons")];
  const offset = Number(asked.offset) || 0;
  const form = h("form.controls", { onsubmit: search },
    labelled("Monitor", monitorChoices(await get("monitors"), asked.monitor, "All")),
    labelled("Status", choices({ name: "status" }, [["", "All"], ["open"], ["resolved"]], asked.status)),
    labelled("Entity", h("input", { name: "entity", value: asked.entity })),
    h("button", null, "Filter"));

  function search(event) {
    event.preventDefault();
    location.hash = `#/incidents${query(Object.fromEntries(new FormData(form)))}`;
  }

  function pageLink(text, start) {
    return h("a.button", { href: `#/incidents${query({ ...asked, offset: start })}` }, text);
  }

  async function refresh() {
    const found = await get(`incidents${query({ ...asked, limit: PAGE_SIZE })}`);
    patch(total, `${counted(found.total, "incident")}, the newest first.`);
    patch(list, found.total ? found.incidents.map((each) => incidentRow(each)) : empty("None."));
    patch(pages,
      offset > 0 && pageLink("Newer", Math.max(offset - PAGE_SIZE, 0)),
      offset + PAGE_SIZE < found.total && pageLink("Older", offset + PAGE_SIZE));
  }

  const head = h("header", null, h("h1", null, "Incidents"), total);
  return { title: "Incidents", content: [head, form, list, pages], refresh };
}
