// The authority graph: a part small enough to read, found by search and focus.

import { announce, h, link } from "./dom.js";
import { counted } from "./format.js";
import { describe } from "./graph-details.js";
import { picture } from "./graph-picture.js";
import { button, debounced, empty, field, form, heading, input, loader } from "./parts.js";

const FIRST_LIMIT = 48;
const MAX_LIMIT = 768;
const MAX_NODES = 5000;
const LEGEND = {
  solid: "Holds, requires or draws on",
  dashed: "Acts for, is granted or applies to",
  forbids: "Forbids or guards",
  short: "Falls short",
};

export function graphPage(api, policy) {
  const search = input("search", { type: "search", oninput: debounced(find) });
  const region = h("div.drawing");
  const panel = h("aside.card.details", { "aria-label": "The chosen node", tabindex: -1 });
  const [load, loadPanel] = [loader(region), loader(panel)];
  let focus, limit, chosen, tool, drawn;

  function remember() {
    const address = link("graph", { search: search.value.trim(), focus, node: chosen, tool });
    if (!element.hidden) history.replaceState(null, "", address);
  }

  function find() {
    focus = chosen = tool = undefined; // A search covers the whole policy.
    limit = FIRST_LIMIT;
    draw();
  }

  /** For a capability, `name` is the tool to ask about. */
  function choose(id, name) {
    [chosen, tool] = [id, name];
    remember();
    drawn?.mark(id);
    return loadPanel(async (isLatest) => {
      if (!id)
        return empty(
          "Choose a node",
          "See what it may do, and why. The arrow keys move, and Enter chooses.",
        );
      const asked = { focus: id, tool: name ?? search.value.trim(), limit: MAX_NODES };
      const view = await api.get("/v1/graph", asked).catch((error) => {
        if (error.status !== 400) throw error;
      });
      if (!view) return empty("That node is gone", "The policy in force does not have it.");
      policy.saw(view.policy);
      if (isLatest()) drawn?.mark(id, view.bearing);
      return describe(api, view, id, follow);
    });
  }

  async function pick(node) {
    await choose(node?.id);
    if (!node) return;
    announce(`Showing ${node.name}`);
    if (panel.getBoundingClientRect().top > innerHeight / 2) panel.scrollIntoView();
  }

  async function follow(id, name) {
    panel.focus({ preventScroll: true });
    if (name === undefined || id !== focus) return choose(id, name);
    tool = name;
    return draw();
  }

  function draw() {
    return load(async (isLatest) => {
      const wanted = search.value.trim();
      const asked = { search: wanted, focus, limit, tool: chosen === focus ? tool : null };
      const view = await api.get("/v1/graph", asked).catch((error) => {
        if (error.status !== 400 || !focus) throw error;
        focus = undefined; // An edit has removed it.
        return api.get("/v1/graph", { search: wanted, limit });
      });
      if (!isLatest()) return null;
      policy.saw(view.policy);
      drawn = view.nodes.length ? picture(view, pick) : null;
      choose(chosen ?? focus ?? view.exact[0], tool);
      if (!drawn)
        return empty(
          "Nothing has that name",
          "Search for a tool, or for part of the name of an agent, a role, a capability or a resource.",
        );
      const centre = view.nodes.find((node) => node.id === focus);
      const shown = view.left_out
        ? `${view.nodes.length} of ${counted(view.nodes.length + view.left_out, "node")}`
        : counted(view.nodes.length, "node");
      const scope = centre ? ` around ${centre.name}` : wanted ? ` for “${wanted}”` : "";
      const words = `${shown}${scope}.${view.left_out ? " Search or focus to see the others." : ""}`;
      announce(words);
      return h(
        "div.card",
        h(
          "div.caption",
          h("p.muted", words),
          view.left_out > 0 && limit < MAX_LIMIT && button("Show more", showMore, ".quiet"),
          (centre || wanted) && h("a", { href: link("graph") }, "Whole policy"),
        ),
        h("div.canvas", drawn.element),
        h(
          "ul.legend",
          Object.entries(LEGEND).map(([style, words]) => h(`li.${style}`, words)),
        ),
      );
    });
  }

  async function showMore() {
    limit *= 2;
    await draw();
    region.querySelector(".node[tabindex='0']")?.focus({ preventScroll: true });
  }

  async function show(parameters) {
    search.value = parameters.search ?? "";
    ({ focus, node: chosen, tool } = parameters);
    limit = FIRST_LIMIT;
    await draw();
    if (focus || document.activeElement === document.body)
      region.querySelector(".node[tabindex='0']")?.focus();
  }

  const element = h(
    "div.page.wide",
    heading(
      "Authority graph",
      "Who holds what, and through which roles.",
      form("", find, field("Search by name or tool", search)),
    ),
    h("div.graph", region, panel),
  );
  return { element, show, onPolicy: draw };
}
