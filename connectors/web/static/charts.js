// Charts in percentages of their box, so that they fit any width and their text keeps its size.

import { h, s } from "./dom.js";
import { compact, dateTime, number, timeWithin } from "./format.js";

const rounded = (share) => Math.round(share * 100) / 100;
export const percent = (share) => `${rounded(share)}%`;
export const isNumber = (value) => typeof value === "number" && Number.isFinite(value);

/** Maps `low` to `from` and `high` to `to`, after `bend`. */
export function scale(low, high, from, to, bend = (value) => value) {
  const span = bend(high) - bend(low);
  return (value) => from + (span ? (bend(value) - bend(low)) / span : 0.5) * (to - from);
}

/** Nearly linear where thresholds are, and logarithmic above, where a few incidents tower. */
export function surpriseScale(highest) {
  const bend = (value) => Math.asinh(value / 6);
  const y = scale(0, highest, 100, 0, bend);
  y.invert = (share) => 6 * Math.sinh((1 - share / 100) * bend(highest));
  const rounds = highest > 40 ? [0, 3, 6, 10, 30, 100, 300, 1000] : [0, 2, 4, 6, 8, 10, 15, 20, 30];
  y.ticks = rounds.filter((tick) => tick <= highest);
  return y;
}

function roundTicks(low, high) {
  const rough = (high - low) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= rough);
  const first = Math.ceil(low / step);
  return [0, 1, 2, 3, 4].map((at) => (first + at) * step).filter((tick) => tick <= high);
}

export function pathOf(points) {
  return points.map(([x, y], at) => `${at ? "L" : "M"}${rounded(x)} ${rounded(y)}`).join("");
}

/** Paths cannot take percentages, so they go in a box of 100 by 100 that stretches. */
export function stretched(...paths) {
  return s("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths);
}

export function dot(x, y, kind, title, radius = 3.5) {
  const place = { cx: percent(x), cy: percent(y), r: radius, class: `dot ${kind}` };
  return s("circle", place, title && s("title", null, title));
}

export function level(y, kind) {
  return s("line", { x1: 0, x2: "100%", y1: percent(y), y2: percent(y), class: kind });
}

export function axes(y, ticks, start, end) {
  const seconds = (end - start) / 1000;
  const areDistinct = new Set(ticks.map(compact)).size === ticks.length;
  const spell = areDistinct ? compact : (tick) => String(+tick.toPrecision(12));
  const timeLabel = (share, anchor) =>
    s("text", { x: percent(share * 100), y: "100%", dy: 20, "text-anchor": anchor },
      timeWithin(start + share * (end - start), seconds));
  return s("g", { class: "axes" },
    ticks.map((tick) => [
      level(y(tick), "grid"),
      s("text", { x: -8, y: percent(y(tick)), dy: 4, "text-anchor": "end" }, spell(tick)),
    ]),
    timeLabel(0, "start"), seconds > 0 && [timeLabel(0.5, "middle"), timeLabel(1, "end")]);
}

export function legend(...entries) {
  return h("p.legend", null, entries.filter(Boolean).map(([kind, text]) => h(`span.${kind}`, null, text)));
}

/** `trace` has rows of epoch seconds, surprise and the threshold then; `limit` is the one now. */
export function sparkline(trace, limit) {
  const points = trace.filter(([, value]) => isNumber(value));
  if (!points.length) return h(".spark.blank");
  const highest = Math.max(...points.map(([, value]) => value), (limit ?? 4) * 1.3);
  const x = scale(points[0][0], points.at(-1)[0], 0, 100);
  const y = surpriseScale(highest);
  const line = pathOf(points.map(([time, value]) => [x(time), y(Math.max(value, 0))]));
  // Strokes of no length, with round caps: one element for any number of dots.
  const dots = (chosen) => chosen.map(([time, value]) => `${pathOf([[x(time), y(value)]])}h0`).join("");
  return h(".spark", null,
    s("svg", { role: "img", "aria-label": "Recent surprise against the threshold" },
      isNumber(limit) && level(y(limit), "limit"),
      stretched(
        s("path", { d: `${line}V100H${x(points[0][0])}Z`, class: "under" }),
        s("path", { d: `${line}h0`, class: "line" }),
        s("path", { d: dots(points.filter(([, value, then]) => isNumber(then) && value >= then)), class: "dots" }))));
}

/** A series against the band that was expected of it. */
export function seriesChart(series) {
  const points = series.time.map((time, at) => (
    { time: +new Date(time), actual: series.actual[at], low: series.low[at], high: series.high[at] }));
  const banded = points.filter((point) => isNumber(point.low) && isNumber(point.high));
  const seen = points.filter((point) => isNumber(point.actual));
  if (!seen.length) return null;
  const values = points.flatMap((point) => [point.actual, point.low, point.high]).filter(isNumber);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = (most - least || Math.abs(most) || 1) * 0.06;
  const [low, high] = [least >= 0 ? Math.max(least - margin, 0) : least - margin, most + margin];
  const [start, end] = [points[0].time, points.at(-1).time];
  const [x, y] = [scale(start, end, 0, 100), scale(low, high, 100, 0)];
  const edge = (key) => banded.map((point) => [x(point.time), y(point[key])]);
  const mark = (point) => {
    const isOdd = banded.includes(point) && (point.actual < point.low || point.actual > point.high);
    const title = `${dateTime(point.time)}: ${number(point.actual)}`;
    return dot(x(point.time), y(point.actual), isOdd ? "odd" : "faint", title, isOdd ? 4.5 : 2);
  };
  return h("figure", null,
    h(".chart", null,
      s("svg", { role: "img", "aria-label": "The series and its expected band" },
        axes(y, roundTicks(low, high), start, end),
        stretched(
          banded.length > 0 &&
            s("path", { d: `${pathOf([...edge("high"), ...edge("low").reverse()])}Z`, class: "band" }),
          s("path", { d: pathOf(seen.map((p) => [x(p.time), y(p.actual)])), class: "line" })),
        seen.map(mark))),
    legend(["seen", "seen"], ["usual", "expected"], ["odd", "outside the band"]));
}
