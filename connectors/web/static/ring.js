// A flagged group drawn as a graph: its nodes on a circle, and their other neighbours around it.

import { h, s } from "./dom.js";
import { legend } from "./charts.js";
import { counted, shorten } from "./format.js";

const MOST_FLAGGED = 40;
const MOST_AROUND = 36;
const TURN = 2 * Math.PI;

/** Follows edges depth first, so that a cycle comes out as a circle. */
function inWalkingOrder(nodes, edges) {
  const heaviest = edges.toSorted((one, other) => other.count - one.count);
  const order = new Set();
  const visit = (node) => {
    if (order.has(node) || !nodes.includes(node)) return;
    order.add(node);
    heaviest.filter((edge) => edge.from === node).forEach((edge) => visit(edge.to));
  };
  nodes.forEach(visit);
  return [...order];
}

function layOut(flagged, edges) {
  const places = new Map();
  const put = (name, angle, radius, isFlagged) =>
    places.set(name, { x: radius * Math.sin(angle), y: -radius * Math.cos(angle), angle, isFlagged });
  const around = new Set();
  for (const node of flagged) {
    for (const { from, to } of edges) {
      const other = from === node ? to : to === node ? from : node;
      if (!flagged.includes(other) && around.size < MOST_AROUND) around.add(other);
    }
  }
  const radius = flagged.length === 1 ? 0 : around.size ? Math.min(50 + 6 * flagged.length, 95) : 125;
  flagged.forEach((name, at) => put(name, (TURN * at) / flagged.length, radius, true));
  const shift = flagged.length > 1 ? Math.PI / flagged.length : 0;
  [...around].forEach((name, at) => put(name, (TURN * (at + 0.5)) / around.size - shift, 160, false));
  return places;
}

function arrow(edge, back, from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const reach = 1 - (to.isFlagged ? 12 : 7) / Math.hypot(dx, dy);
  const count = edge.count + (back?.count ?? 0);
  const kind = from.isFlagged && to.isFlagged ? "odd" : "other";
  return s("path", {
    d: `M${from.x} ${from.y}L${from.x + dx * reach} ${from.y + dy * reach}`,
    class: `edge ${kind}`,
    "stroke-width": Math.min(1 + Math.log10(count || 1), 3.5),
    "marker-end": !back && `url(#head-${kind})`,
  }, s("title", null, `${edge.from} ${back ? "↔" : "→"} ${edge.to}: ${counted(count, "event")}`));
}

function drawNode([name, { x, y, angle, isFlagged }], isLabelled) {
  const side = Math.sin(angle);
  const anchor = side > 0.25 ? "start" : side < -0.25 ? "end" : "middle";
  const gap = isFlagged ? 15 : 10;
  return s("g", { class: isFlagged ? "node odd" : "node" },
    s("circle", { cx: x, cy: y, r: isFlagged ? 9 : 4.5 }, s("title", null, name)),
    isLabelled &&
      s("text", { x: x + gap * side, y: y - (gap + 3) * Math.cos(angle) + 4, "text-anchor": anchor },
        shorten(name, 15)));
}

function arrowhead(kind) {
  const size = { markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
  return s("marker", { id: `head-${kind}`, viewBox: "0 0 8 8", refX: 6, refY: 4, orient: "auto", ...size },
    s("path", { d: "M0 0L8 4L0 8Z", class: `head ${kind}` }));
}

export function ringPicture(nodes, allEdges) {
  const edges = allEdges.map((edge) => ({ ...edge, from: String(edge.from), to: String(edge.to) }));
  const places = layOut(inWalkingOrder(nodes.slice(0, MOST_FLAGGED).map(String), edges), edges);
  const drawn = edges.filter(({ from, to }) => from !== to && places.has(from) && places.has(to));
  const label = `${counted(nodes.length, "flagged node")} and ${counted(drawn.length, "edge")}`;
  const isLabelled = ({ isFlagged }) => (isFlagged ? nodes.length <= 24 : places.size <= 28);
  // Traffic both ways is one line without arrowheads.
  const line = (edge) => {
    const back = drawn.find(({ from, to }) => from === edge.to && to === edge.from);
    return (!back || edge.from < edge.to) && arrow(edge, back, places.get(edge.from), places.get(edge.to));
  };
  return h("figure", null,
    s("svg", { viewBox: "-250 -190 500 380", class: "ring", role: "img", "aria-label": label },
      s("defs", null, arrowhead("odd"), arrowhead("other")),
      drawn.map(line),
      [...places].map((entry) => drawNode(entry, isLabelled(entry[1])))),
    legend(
      ["odd", nodes.length > MOST_FLAGGED ? `${MOST_FLAGGED} of ${nodes.length} flagged` : "flagged"],
      places.size > nodes.length && ["other", "their neighbours"]));
}
