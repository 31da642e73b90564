// Where each node and edge goes: columns on one grid of rows.

export const NODE = { width: 196, height: 42 };
const COLUMN = 252;
const ROW = 56;
const MARGIN = { x: 34, top: 40 };

const COLUMNS = [
  ["Principals", ["agent", "human"]],
  ["Roles", ["role"]],
  ["Capabilities", ["capability"]],
  ["Resources and rules", ["resource", "budget", "guardrail", "prohibition"]],
  ["What rules read", ["entity", "recall"]],
];

export function layOut({ nodes, edges, exact }) {
  const places = new Map(
    nodes.map((node) => [node.id, { node, neighbours: [], isExact: exact.includes(node.id) }]),
  );
  for (const { source, target } of edges) {
    places.get(source).neighbours.push(places.get(target));
    places.get(target).neighbours.push(places.get(source));
  }
  const columns = COLUMNS.map(([title, kinds]) => ({
    title,
    kinds,
    places: [...places.values()].filter(({ node }) => kinds.includes(node.kind)),
  })).filter((column) => column.places.length);
  columns.forEach((column, index) => {
    column.x = MARGIN.x + index * COLUMN;
    column.places.forEach((place, row) =>
      Object.assign(place, { column: index, row, x: column.x }),
    );
  });

  // Each node moves towards its neighbours in the column beside it, which undoes most crossings.
  const indexes = [...columns.keys()];
  for (const index of indexes.slice(0, -1).reverse()) order(columns[index], index + 1);
  for (const index of indexes.slice(1)) order(columns[index], index - 1);
  if (columns.length === 1) order(columns[0], 0);
  for (const place of places.values()) place.y = MARGIN.top + place.row * ROW;

  return {
    columns,
    places,
    width: 2 * MARGIN.x + (columns.length - 1) * COLUMN + NODE.width,
    height: MARGIN.top + Math.max(...columns.map((column) => column.places.length)) * ROW + 6,
  };
}

function order({ places, kinds }, beside) {
  for (const place of places) {
    const rows = place.neighbours
      .filter((other) => other.column === beside)
      .map((other) => other.row);
    place.pull = rows.length ? rows.reduce((a, b) => a + b) / rows.length : place.row;
  }
  const rank = (place) => kinds.indexOf(place.node.kind);
  places
    .sort((a, b) => b.isExact - a.isExact || rank(a) - rank(b) || a.pull - b.pull)
    .forEach((place, row) => (place.row = row));
}

/** An SVG path from one place to another. */
export function pathBetween(from, to) {
  const middle = (place) => place.y + NODE.height / 2;
  if (from.column === to.column) {
    const bulge = from.x - Math.min(40, 24 + 3 * Math.abs(from.row - to.row));
    const lean = from.row < to.row ? 9 : -9;
    const [start, end] = [middle(from) + lean, middle(to) - lean];
    return `M${from.x},${start} C${bulge},${start} ${bulge},${end} ${to.x},${end}`;
  }
  const [left, right] = from.column < to.column ? [from, to] : [to, from];
  const curve = (x1, y1, x2, y2) => `C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2},${y2}`;
  const [x, y] = [left.x + NODE.width, middle(left)];
  if (right.column === left.column + 1) return `M${x},${y} ${curve(x, y, right.x, middle(right))}`;
  // A longer edge runs between two rows, so that it never seems to touch a node on its way.
  const lane = y + (right.row < left.row ? -ROW : ROW) / 2;
  const [enter, leave] = [left.x + COLUMN, right.x - COLUMN + NODE.width];
  return `M${x},${y} ${curve(x, y, enter, lane)} H${leave} ${curve(leave, lane, right.x, middle(right))}`;
}
