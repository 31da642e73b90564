// Building elements. Every string passes through visible.js, and none is ever parsed as HTML.

import { plain, visible } from "./visible.js";

function build(spec, create, write, parts) {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, parts, write);
}

/** Replace an element's children. Lists are flattened; null, undefined and false are skipped. */
export function fill(element, children, write = visible) {
  const nodes = document.createDocumentFragment();
  for (const child of [children].flat(Infinity)) {
    if (child instanceof Node) nodes.append(child);
    else if (child != null && child !== false) nodes.append(write(String(child)));
  }
  element.replaceChildren(nodes);
  return element;
}

/** `h("p.note", {id: "a", onclick}, ...children)`. The attributes are optional. */
export function h(spec, ...parts) {
  return build(spec, (tag) => document.createElement(tag), visible, parts);
}

export function svg(spec, ...parts) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  return build(spec, create, plain, parts);
}

let lastId = 0;

export function newId() {
  return `id-${++lastId}`;
}

/** Say something to a screen reader. */
export function announce(text) {
  fill(document.getElementById("announcer"), h("p", text));
}

export function link(page, parameters = {}) {
  const query = String(queryOf(parameters));
  return `#/${page}${query && `?${query}`}`;
}

export function queryOf(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, v]) => v != null && v !== ""));
}

export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Make a change to the inbox, and scroll so that what the reader is at stays where it was. */
export function steadily(change) {
  const top = (element) => element.getBoundingClientRect().top;
  const isInView = (element) =>
    element?.offsetParent && top(element) >= 0 && top(element) < innerHeight;
  const anchor = [
    document.querySelector(".held :is(.actions, header):hover"),
    document.activeElement.closest(".held footer")?.querySelector(".actions"),
    ...(scrollY > 0 ? document.querySelectorAll(".held :is(.actions, header)") : []),
  ].find(isInView);
  const before = anchor && top(anchor);
  change();
  if (anchor && top(anchor) !== before) scrollBy(0, top(anchor) - before);
}
