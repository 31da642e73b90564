// Amounts, times and counts in words.

import { h } from "./dom.js";

const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });
const CURRENCIES = new Set(Intl.supportedValuesOf("currency"));
// A time between quotes is a caller's own value, and stays as it was written.
const STAMP = /(?<!")(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)(?!")/;
const MONEY = /(?<=\d)\.\d+(?= (?:asked|spent|left|exceeds|is within|[A-Z]{3})\b)/g;
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

export function counted(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/** A first word such as `refund-agent` is a name, and keeps its case. */
export function capital(text) {
  if (/^\S*[-_\d]/.test(text)) return text;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** `digits` is text, and stays so. Thousands are set apart by spacing, which no locale misreads. */
export function amount(digits, unit, showsUnit = true) {
  const [whole, decimals] = digits.split(".");
  const fraction = decimals?.padEnd(decimalsOf(unit), "0");
  const groups = whole.length > 4 ? whole.split(/(?=(?:\d{3})+$)/) : [whole];
  const spaced = groups.map((group) => h("span.thousand", group));
  return h(
    "span.amount",
    spaced,
    fraction && `.${fraction}`,
    showsUnit && unit ? [" ", h("span.unit", unit)] : null,
  );
}

function decimalsOf(unit) {
  const currency = unit?.toUpperCase();
  if (!CURRENCIES.has(currency)) return 0;
  const format = new Intl.NumberFormat("en", { style: "currency", currency });
  return format.resolvedOptions().maximumFractionDigits;
}

/** The exact sum of decimal texts. */
export function sum(terms) {
  const parts = terms.map((term) => `${term}.`.split("."));
  const places = Math.max(...parts.map(([, fraction]) => fraction.length));
  const total = parts.reduce((all, [a, b]) => all + BigInt(a + b.padEnd(places, "0")), 0n);
  const digits = String(total < 0n ? -total : total).padStart(places + 1, "0");
  const point = digits.length - places;
  const text = `${digits.slice(0, point)}.${digits.slice(point)}`.replace(/\.?0*$/, "");
  return total < 0n ? `-${text}` : text;
}

/** The gate's own words, with times in the browser's zone and money in its usual decimals. */
export function prose(text) {
  const isTime = (part, at) => at % 2 && !Number.isNaN(Date.parse(part));
  const places = decimalsOf(text.match(/\d ([A-Z]{3})\b/)?.[1]);
  const padded = (fraction) => fraction.padEnd(places + 1, "0");
  return text
    .replace(MONEY, padded)
    .split(STAMP)
    .map((part, at) => (isTime(part, at) ? moment(part) : part));
}

export function nameOf(iri) {
  const name = iri.split(/[#/]/.test(iri) ? /[#/]/ : ":").at(-1) || iri;
  try {
    return h("span", { title: iri }, decodeURIComponent(name));
  } catch {
    return h("span", { title: iri }, name); // Its escapes are not UTF-8.
  }
}

export function shortDigest(digest) {
  return digest.replace("sha256:", "").slice(0, 8);
}

export function lengthOf(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return counted(seconds / size, unit);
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
