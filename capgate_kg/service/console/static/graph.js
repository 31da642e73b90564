// The authority graph: a part small enough to read, found by search and focus.

import { announce, fill, h, link } from "./dom.js";
import { counted } from "./format.js";
import { describe } from "./graph-details.js";
import { picture } from "./graph-picture.js";
import { button, debounced, empty, field, form, heading, input, loader } from "./parts.js";

const FIRST_LIMIT = 48;
const MAX_LIMIT = 768;
const LEGEND = {
  solid: "Holds, requires or draws on",
  dashed: "Acts for, is granted or applies to",
  forbids: "Forbids or guards",
};

export function graphPage(api) {
  const search = input("search", { type: "search", oninput: debounced(find) });
  const region = h("div.drawing");
  const panel = h("aside.card.details", { "aria-label": "The chosen node", tabindex: -1 });
  const [load, loadPanel] = [loader(region), loader(panel)];
  let focus, limit, chosen, drawn;

  function find() {
    focus = undefined; // A search covers the whole policy.
    limit = FIRST_LIMIT;
    history.replaceState(null, "", link("graph", { search: search.value.trim() }));
    draw();
  }

  function choose(node, reveal = true) {
    chosen = node;
    drawn?.mark(node?.id);
    if (!node)
      return loadPanel(() =>
        empty(
          "Choose a node",
          "See what it may do, and why. The arrow keys move, and Enter chooses.",
        ),
      );
    return loadPanel(() => describe(api, node, follow)).then(() => {
      if (!reveal) return;
      announce(`Showing ${node.name}`);
      if (panel.getBoundingClientRect().top > innerHeight / 2) panel.scrollIntoView();
    });
  }

  function follow(node) {
    panel.focus({ preventScroll: true });
    choose(node);
  }

  function draw() {
    return load(async (isLatest) => {
      const wanted = search.value.trim();
      const view = await api.get("/v1/graph", { search: wanted, focus, limit });
      if (!isLatest()) return null;
      if (!view.nodes.length)
        return empty(
          "Nothing has that name",
          "Search for part of the name of an agent, a role, a capability or a resource.",
        );
      drawn = picture(view, choose);
      const centre = view.nodes.find((node) => node.id === focus);
      if (centre && centre.id !== chosen?.id) choose(centre, false);
      drawn.mark(chosen?.id);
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
    [focus, limit] = [parameters.focus, FIRST_LIMIT];
    if (!focus) choose(null);
    await draw();
    if (focus || document.activeElement === document.body)
      region.querySelector(".node[tabindex='0']")?.focus();
  }

  const element = h(
    "div.page.wide",
    heading(
      "Authority graph",
      "Who holds what, and through which roles.",
      form("", find, field("Search by name", search)),
    ),
    h("div.graph", region, panel),
  );
  return { element, show };
}
