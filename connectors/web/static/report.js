// The report of a scan. Its script is this file and its imports, joined into one page.

import { h } from "./dom.js";
import { badge, evidencePictures, extent, incidentFacts } from "./evidence.js";
import { dateTime, surprise } from "./format.js";

const OPEN_AT_FIRST = 20;

function entry(alert, at) {
  const details = h("details", { open: at < OPEN_AT_FIRST },
    h("summary.row.incident", null,
      badge({ severity: alert.severity }),
      h(".what", null,
        h(".who", null, alert.entity && h("strong", null, alert.entity), h("span.tag", null, alert.monitor)),
        h("div", null, alert.summary)),
      h(".when", null, dateTime(alert.opened), h("br"), extent(alert)),
      h("span.score", null, surprise(alert.score))));
  const draw = () => details.childElementCount === 1 &&
    details.append(h(".columns.padded", null, evidencePictures(alert), h("div", null, incidentFacts(alert))));
  details.addEventListener("toggle", draw);
  if (details.open) draw();
  return details;
}

const incidents = JSON.parse(document.getElementById("data").textContent);
if (incidents.length) document.getElementById("incidents").replaceChildren(...incidents.map(entry));
