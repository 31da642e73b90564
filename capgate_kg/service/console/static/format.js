// Amounts, times and counts in words.

import { h } from "./dom.js";

const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

export function counted(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** `digits` is text, and stays so. Thousands are set apart by spacing, which no locale misreads. */
export function amount(digits, unit) {
  const [whole, fraction] = digits.split(".");
  const groups = whole.length > 4 ? whole.split(/(?=(?:\d{3})+$)/) : [whole];
  const spaced = groups.map((group) => h("span.thousand", group));
  return h("span.amount", spaced, fraction && `.${fraction}`, unit && [" ", h("span.unit", unit)]);
}

/** In the browser's time zone. */
export function moment(stamp) {
  const text = MOMENT.format(new Date(stamp)).replace(/\s/g, " ");
  return h("time", { datetime: stamp, title: stamp }, text);
}

export function fromNow(stamp) {
  const seconds = (new Date(stamp) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= 1.5 * size) ?? UNITS.at(-1);
  const span =
    Math.abs(seconds) < 60 ? "under a minute" : counted(Math.round(Math.abs(seconds) / size), unit);
  return seconds < 0 ? `${span} ago` : `in ${span}`;
}
