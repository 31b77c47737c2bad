// Numbers, times and actions as people read them. Times are microseconds, shown in the browser's time zone.

import { tint } from "./colours.js";
import { h } from "./dom.js";

export const SECOND = 1e6;

const formatter = (options) => {
  let format; // slow to make, and few views need them all
  return (time) => (format ??= new Intl.DateTimeFormat(undefined, options)).format(time / 1000);
};
export const timeOfDay = formatter({ timeStyle: "medium" });
export const minuteOfDay = formatter({ timeStyle: "short" });
export const day = formatter({ dateStyle: "medium" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "medium" });
export const isoDay = (date) => new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);

export const percent = (share) => `${Math.round(share * 100)}%`;
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

export function stopwatch(seconds, digits = 0) {
  const rounded = Number(Math.max(seconds, 0).toFixed(digits));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
}

export function span(seconds, digits = 1) {
  const units = [[86_400, "d"], [3600, "h"], [60, "min"]];
  const [length, unit] = units.find(([least]) => seconds >= 2 * least) ?? [1, "s"];
  return `${(seconds / length).toFixed(length === 1 ? digits : 0)} ${unit}`;
}

export function hoursAndMinutes(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 60) return seconds ? `${Math.ceil(seconds)} s` : "0";
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${String(minutes % 60).padStart(2, "0")}`;
}

/** An event has no end if it is under way, or if its worker stopped first. */
export function duration({ start_us, end_us, known_us, under_way }) {
  if (under_way) return "under way";
  return end_us === null ? `${span((known_us - start_us) / SECOND)} or more` : span((end_us - start_us) / SECOND);
}

/** The time alone if it is today's. */
export const recently = (time) => (day(time) === day(Date.now() * 1000) ? timeOfDay(time) : moment(time));

/** Seconds as people type them: 4.5, 4,5, 4.5 s, 1:05 or 1:00:05. NaN for anything else. */
export function parseSeconds(text) {
  const parts = text.normalize("NFKC").trim().match(/^(?:(?:(\d+):)?(\d+):(?=[0-5]\d(?!\d)))?(\d+[.,]?\d*|[.,]\d+) *s?$/i);
  return parts ? (parts[1] ?? 0) * 3600 + (parts[2] ?? 0) * 60 + Number(parts[3].replace(",", ".")) : NaN;
}

/** A line may break after an underscore, and never within a word. */
export const breakable = (name) => name.split(/(?<=_)/).flatMap((part, at) => (at ? [h("wbr"), part] : part));

export const actionChip = (action) => h("span.action", { style: tint(action) }, breakable(action));

export const meter = (share, style) =>
  h("span.meter", { style: { ...style, "--share": share }, "aria-hidden": "true" }, h("i"));
