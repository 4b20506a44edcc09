// The audit trail.

import { get } from "../api.js";
import { h, patch } from "../dom.js";
import { changeRow, empty } from "../parts.js";

export async function changesPage() {
  const list = h(".card");
  const head = h("header", null, h("h1", null, "Changes"), h("p.muted", null, "Who changed what, when and why."));

  async function refresh() {
    const entries = await get("audit");
    patch(list, entries.length ? entries.map((entry) => changeRow(entry, true)) : empty("None yet."));
  }

  return { title: "Changes", content: [head, list], refresh };
}
