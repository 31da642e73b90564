// JSON values in full, with every digit of every number.

import { h } from "./dom.js";

const MAX_INDENTS = 5; // Deeper values run on in brackets, or a phone would have no room for them.

class Digits {
  constructor(text) {
    this.text = text;
  }
}

/** Whether this browser gives a reviver the source text of a number. */
export const KEEPS_DIGITS = JSON.parse("1", (key, value, context) => context?.source) === "1";

export function parseExactly(text) {
  return JSON.parse(text, (key, value, context) =>
    typeof value === "number" ? new Digits(context.source) : value,
  );
}

/** A glimpse, for a row of a list. Nothing is approved from it. */
export function inOneLine(value) {
  if (value instanceof Digits) return value.text;
  if (value === null || typeof value !== "object") return String(value);
  const members = Object.entries(value).map(([key, member]) =>
    Array.isArray(value) ? inOneLine(member) : `${key}: ${inOneLine(member)}`,
  );
  return members.join(Array.isArray(value) ? ", " : " · ");
}

/** Quotes are drawn by the style sheet, in a colour that the text itself cannot have. */
export function tree(value, depth = 0) {
  if (typeof value === "string") return h("span.value.text", value);
  if (value instanceof Digits) return h("span.value.number", value.text);
  if (value === null || typeof value !== "object") return h("span.value.number", String(value));
  const isList = Array.isArray(value);
  const members = Object.entries(value);
  if (!members.length) return h("span.value.number", isList ? "[]" : "{}");
  if (depth >= MAX_INDENTS) {
    const inline = members.map(([key, member], at) => [
      at > 0 && ", ",
      !isList && [tree(key), ": "],
      tree(member, depth),
    ]);
    return h("span.value", isList ? "[" : "{", inline, isList ? "]" : "}");
  }
  const rows = members.map(([key, member]) => {
    const name = isList
      ? h("dt.index", `[${key}]`)
      : h(/^[\w-]+$/.test(key) ? "dt" : "dt.text", key);
    const shown = tree(member, depth + 1);
    return h(shown.matches("dl") ? "div.branch" : "div.leaf", name, h("dd", shown));
  });
  return h("dl.tree", rows);
}
