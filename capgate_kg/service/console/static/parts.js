// Pieces that several pages use.

import { fill, h, newId } from "./dom.js";
import { capital } from "./format.js";

/** A click this soon after a button appears, or moves, was not meant for it. */
export const SETTLING_MS = 700;

/** `tone` is good, wait, bad or plain. */
export function badge(tone, text) {
  return h(`span.badge.${tone}`, text);
}

export function button(text, onclick, style = "") {
  return h(`button${style}`, { type: "button", onclick }, text);
}

export function heading(title, summary, ...tools) {
  const words = h("div", h("h1", { tabindex: -1 }, title), h("p.muted", summary));
  return h("header.heading", words, h("div.tools", tools));
}

export function field(label, control, hint) {
  control.id = newId();
  const note = hint && h("p.hint", { id: newId() }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

export function input(name, attributes = {}) {
  const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { name, type: "text", ...verbatim, ...attributes });
}

export function form(style, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(`form${style}`, { onsubmit }, children);
}

export function empty(title, ...words) {
  return h("div.empty", h("h2", title), h("p.muted", words));
}

export function problem(message, retry) {
  return h(
    "div.problem",
    { role: "alert" },
    h("p", capital(message)),
    retry && button("Try again", retry),
  );
}

export function section(title, ...children) {
  return h("section.part", h("h3", title), children);
}

/** Pairs of a label and a value. A pair without a value is left out. */
export function facts(...pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== false);
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

/** A list that starts with a few items, and says how many more there are. */
export function someOf(style, items, render, first = 8) {
  const list = h(`ul${style}`);
  const more = button("", () => extend(200).focus(), ".quiet.more");
  function extend(step) {
    const start = list.children.length;
    list.append(
      ...items.slice(start, start + step).map((item) => h("li", { tabindex: -1 }, render(item))),
    );
    const left = items.length - list.children.length;
    fill(more, `Show more (${left.toLocaleString("en")} left)`).hidden = !left;
    return list.children[start];
  }
  extend(first);
  return [list, more];
}

export function people(approvers) {
  return someOf(".chips", approvers, ({ name, level }) => [name, " ", h("span.muted", level)]);
}

/** Gives a function that fills `region` with what some work returns. The latest work wins. */
export function loader(region) {
  let latest = 0;
  return async function load(work) {
    const turn = ++latest;
    const isLatest = () => turn === latest;
    region.setAttribute("aria-busy", "true");
    let content;
    try {
      content = await work(isLatest);
    } catch (error) {
      const passing = error.status === 0 || error.status >= 500;
      content = problem(error.message, passing && (() => load(work)));
    }
    if (isLatest()) fill(region, content).removeAttribute("aria-busy");
  };
}

export function debounced(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 200);
  };
}
