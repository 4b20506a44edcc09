// A monitor's highest recent scores, with a threshold that can be dragged or moved by arrow keys.

import { axes, dot, isNumber, legend, level, percent, scale, surpriseScale } from "../charts.js";
import { h, patch, s } from "../dom.js";
import { dateTime, surprise } from "../format.js";

const LOWEST = 1;
const STEPS = { ArrowUp: 0.1, ArrowRight: 0.1, ArrowDown: -0.1, ArrowLeft: -0.1, PageUp: 1, PageDown: -1 };

/** Calls `onMove` with a surprise. `draw` takes the peaks, and the current and proposed limits. */
export function thresholdChart(onMove) {
  const plot = s("g");
  const handle = s("g", {
    class: "handle", tabindex: 0, role: "slider", "aria-label": "Threshold",
    "aria-orientation": "vertical", "aria-valuemin": LOWEST,
  });
  const svg = s("svg", null, plot, handle);
  let [y, highest, position, isDragging] = [null, 10, LOWEST, false];

  function move(value) {
    onMove(Math.round(Math.min(Math.max(value, LOWEST), highest) * 10) / 10);
  }

  handle.addEventListener("pointerdown", (event) => {
    isDragging = true;
    handle.setPointerCapture(event.pointerId);
  });
  handle.addEventListener("lostpointercapture", () => (isDragging = false));
  handle.addEventListener("pointermove", (event) => {
    const box = svg.getBoundingClientRect();
    if (isDragging) move(y.invert((100 * (event.clientY - box.top)) / box.height));
  });
  handle.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    move(position + STEPS[event.key]);
  });

  function drawHandle(limit, words) {
    position = limit;
    handle.setAttribute("aria-valuemax", highest.toFixed(1));
    handle.setAttribute("aria-valuenow", limit.toFixed(1));
    handle.setAttribute("aria-valuetext", `${words}, surprise ${surprise(limit)}`);
    patch(handle,
      level(y(limit), "reach"),
      level(y(limit), "proposed"),
      s("svg", { x: "100%", y: percent(y(limit)) },
        s("rect", { x: -58, y: -13, width: 64, height: 26, rx: 13 }),
        s("text", { x: -26, y: 4.5, "text-anchor": "middle" }, `↕ ${surprise(limit)}`)));
  }

  function draw(peaks, current, proposed, words) {
    const limit = proposed ?? current;
    // The scale holds still under the pointer.
    if (!isDragging) highest = Math.max(8, (limit ?? 0) + 2, (current ?? 0) + 2, (peaks[0]?.score ?? 0) * 1.1);
    y = surpriseScale(highest);
    const times = peaks.map(({ time }) => +new Date(time));
    const [start, end] = peaks.length ? [Math.min(...times), Math.max(...times)] : [Date.now(), Date.now()];
    const x = scale(start, end, 0, 100);
    const mark = ({ time, entity, score }, at) => {
      const title = `${dateTime(time)} ${entity ?? ""}: ${surprise(score)}`;
      const isOver = isNumber(limit) && score >= limit;
      return dot(x(times[at]), y(score), isOver ? "odd" : "faint", title, isOver ? 3.5 : 2.5);
    };
    patch(plot, axes(y, y.ticks, start, end), isNumber(current) && level(y(current), "limit"), peaks.map(mark));
    handle.setAttribute("display", isNumber(limit) ? "inline" : "none");
    if (isNumber(limit)) drawHandle(limit, words);
  }

  const key = legend(["odd", "would alert"], ["seen", "highest other scores"], ["limit", "threshold in force"]);
  return { element: h("figure", null, h(".chart.tall", null, svg), key), draw };
}
