// The graph as SVG. It is one stop for the Tab key, and the arrow keys move within it.

import { svg } from "./dom.js";
import { capital } from "./format.js";
import { layOut, NODE, pathBetween } from "./graph-layout.js";
import { plain } from "./visible.js";

const STEPS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const TEXT_X = 14;
const ruler = document.createElement("canvas").getContext("2d");

/** Shortened in the middle, since names often differ only at their ends. */
function fitted(name) {
  ruler.font = `600 12.5px ${getComputedStyle(document.body).fontFamily}`;
  const letters = [...plain(name)];
  let text = letters.join("");
  for (
    let kept = Math.min(letters.length, 48);
    ruler.measureText(text).width > NODE.width - TEXT_X - 6;
    kept--
  ) {
    text = `${letters.slice(0, Math.ceil(kept / 2)).join("")}…${letters.slice(letters.length - (kept >> 1)).join("")}`;
  }
  return text;
}

function subtitle({ kind, details }) {
  const level = details
    .map((line) => line.match(/^(?:needs |grants )?level (.{1,14})$/))
    .find(Boolean);
  return level ? `${capital(kind)} · ${level[1]}` : capital(kind);
}

export function picture(view, choose) {
  const { columns, places, width, height } = layOut(view);
  const matches = new Set(view.matches);
  const lines = new Map(
    view.edges.map((edge) => {
      const [from, to] = [places.get(edge.source), places.get(edge.target)];
      const arrow = from.column === to.column && "url(#arrow)";
      const title = svg("title", `${from.node.name} ${edge.label} ${to.node.name}`);
      return [
        edge,
        svg(`path.edge.${edge.kind}`, { d: pathBetween(from, to), "marker-end": arrow }, title),
      ];
    }),
  );

  function makeTabStop(stop) {
    for (const place of places.values())
      place.element.setAttribute("tabindex", place === stop ? 0 : -1);
  }

  function onKey(event, place) {
    if (event.key === "Enter" || event.key === " ") choose(place.node);
    else if (event.key === "Escape") choose(null);
    else if (event.key in STEPS && !event.altKey) {
      const [across, down] = STEPS[event.key];
      const column = columns[place.column + across]?.places;
      const next = column?.[Math.min(place.row + down, column.length - 1)] ?? place;
      makeTabStop(next);
      next.element.focus();
    } else return;
    event.preventDefault();
  }

  for (const place of places.values()) {
    const { node } = place;
    const attributes = {
      transform: `translate(${place.x} ${place.y})`,
      role: "button",
      "aria-label": plain(`${node.name}, ${node.kind}`),
      onclick: () => choose(node),
      onkeydown: (event) => onKey(event, place),
    };
    place.element = svg(
      `g.node.${node.kind}${matches.has(node.id) ? ".match" : ""}`,
      attributes,
      svg("title", node.name),
      svg("rect.ring", { x: -3, y: -3, width: NODE.width + 6, height: NODE.height + 6, rx: 10 }),
      svg("rect.shape", { ...NODE, rx: 7 }),
      svg("rect.stripe", { x: 5, y: 8, width: 3, height: NODE.height - 16, rx: 1.5 }),
      svg("text.label", { x: TEXT_X, y: 18 }, fitted(node.name)),
      svg("text.kind", { x: TEXT_X, y: 33 }, subtitle(node)),
    );
  }
  makeTabStop(places.get(view.matches[0]) ?? columns[0].places[0]);

  const arrow = {
    id: "arrow",
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    markerWidth: 7,
    markerHeight: 7,
    markerUnits: "userSpaceOnUse",
    orient: "auto",
  };
  const frame = {
    viewBox: `0 0 ${width} ${height}`,
    width,
    role: "group",
    "aria-label": "The authority graph",
    "data-columns": columns.length,
  };
  const element = svg(
    "svg",
    frame,
    svg("marker", arrow, svg("path", { d: "M0,0 L8,4 L0,8 Z" })),
    svg("g", { "aria-hidden": "true" }, [...lines.values()]),
    columns.map(({ title, x, places }) =>
      svg(
        "g",
        { role: "group", "aria-label": title },
        svg("text.column", { x, y: 24 }, title),
        places.map((place) => place.element),
      ),
    ),
  );

  /** Light up one node, and those that the service says it bears on. */
  function mark(id, bearing) {
    const [lit, short] = [new Set(bearing?.lit).add(id), new Set(bearing?.short)];
    element.classList.toggle("marked", id !== undefined);
    for (const [{ source, target }, line] of lines)
      line.classList.toggle("lit", lit.has(source) && lit.has(target));
    for (const [each, place] of places) {
      place.element.classList.toggle("lit", lit.has(each));
      place.element.classList.toggle("short", short.has(each));
      place.element.setAttribute("aria-pressed", each === id);
    }
    if (places.has(id)) makeTabStop(places.get(id));
  }

  return { element, mark };
}
