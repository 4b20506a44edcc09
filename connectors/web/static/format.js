// Numbers, times and counts, in words.

const SIGNIFICANT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function number(value) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return (size >= 100 ? WHOLE : SIGNIFICANT).format(value);
}

export function compact(value) {
  const size = Math.abs(value);
  return size >= 1e4 && size < 1e15 ? COMPACT.format(value) : number(value);
}

export function surprise(value) {
  if (value === null || value === undefined) return "–";
  return value >= 1000 ? compact(value) : value.toFixed(1);
}

export function odds(score) {
  return score > 12 ? "rarer than 1 in a trillion" : `about 1 in ${compact(Math.round(10 ** score))}`;
}

export function cell(value) {
  if (typeof value === "number") return number(value);
  if (value === null || value === undefined) return "missing";
  if (Array.isArray(value)) return value.map(cell).join(", ");
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${WHOLE.format(count)} ${count === 1 ? noun : plural}`;
}

/** All times are in UTC, as in alerts and logs. */
export function dateTime(instant) {
  return new Date(instant).toISOString().slice(0, 19).replace("T", " ");
}

/** As much of a time as tells it from the others in a span of so many seconds. */
export function timeWithin(instant, seconds) {
  const whole = dateTime(instant);
  if (seconds > 20 * 86400) return whole.slice(0, 10);
  return seconds > 86400 ? whole.slice(5, 16) : whole.slice(11, seconds > 1200 ? 16 : 19);
}

export function secondsBetween(start, end) {
  return (new Date(end) - new Date(start)) / 1000;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

export function shorten(text, limit) {
  return text.length <= limit ? text : `${text.slice(0, limit - 1)}…`;
}
