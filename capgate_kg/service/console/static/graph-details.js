// What one node may do, or whom it bears on, and why.

import { h, link } from "./dom.js";
import { capital, counted } from "./format.js";
import { reach } from "./graph-layout.js";
import { badge, button, section, someOf } from "./parts.js";

const MAX_NODES = 5000;
const STATUSES = {
  allowed: ["good", "Allowed"],
  conditional: ["calm", "Conditional"],
  escalates: ["wait", "Escalates"],
  denied: ["bad", "Denied"],
};
// The headings for an edge: at its source, then at its target.
const RELATIONS = {
  reads: ["Reads", "Read by"],
  hasRole: ["Has the roles", "Given to"],
  hasCapability: [null, "Held directly by"],
  actsFor: ["Can do no more than", null],
  grantedResource: ["Is granted", "Granted to"],
  requires: ["Requires", "Required by"],
  budget: ["Draws on", "Drawn on by"],
  appliesTo: ["Applies to", "Bound by"],
  except: ["Does not apply to", "Exempt from"],
  forbids: ["Forbids", "May be forbidden by"],
  guards: ["Guards", "Guarded by"],
};

const isPrincipal = ({ kind }) => kind === "agent" || kind === "human";
const terms = (lines) =>
  lines.length > 0 &&
  h(
    "ul.terms",
    lines.map((line) => h("li", line)),
  );

/** `follow` is called with a node that the reader picks from a list. */
export async function describe(api, node, follow) {
  const [view, powers] = await Promise.all([
    api.get("/v1/graph", { focus: node.id, limit: MAX_NODES }),
    isPrincipal(node) && api.get("/v1/what-can", { agent: node.name }),
  ]);
  const byId = new Map(view.nodes.map((each) => [each.id, each]));
  const pick = (each) => button(each.name, () => follow(each), `.pick.${each.kind}`);
  const listed = (title, nodes) =>
    title && nodes.length > 0 && section(title, someOf(".picks", nodes, pick));
  const reached = (backwards) =>
    [...reach(view.edges, node.id, backwards).ids].slice(1).map((id) => byId.get(id));
  const neighbours = (kind, near, far) =>
    view.edges
      .filter((edge) => edge.kind === kind && edge[near] === node.id)
      .map((edge) => byId.get(edge[far]));
  const holders = ["role", "capability"].includes(node.kind)
    ? reached(true).filter(isPrincipal)
    : [];
  const granted =
    node.kind === "role" ? reached(false).filter(({ kind }) => kind === "capability") : [];

  return [
    h(
      "header",
      h(`p.sort.${node.kind}`, capital(node.kind)),
      h("h2", node.name),
      terms(node.details),
      h(
        "div.buttons",
        h("a.button", { href: link("graph", { focus: node.id }) }, "Focus"),
        powers && h("a.button", { href: link("try", { agent: node.name }) }, "Try a request"),
      ),
    ),
    h(
      "div.body",
      powers && powersOf(powers),
      granted.length > 0 &&
        section(
          "Gives the capabilities",
          someOf(".powers", granted, (each) => [pick(each), terms(each.details)]),
        ),
      Object.entries(RELATIONS).map(([kind, [outward, inward]]) => [
        listed(outward, neighbours(kind, "source", "target")),
        listed(
          inward,
          neighbours(kind, "target", "source").filter(
            (each) => !holders.length || !isPrincipal(each),
          ),
        ),
      ]),
      listed(`Held by ${counted(holders.length, "principal")}`, holders),
      view.left_out > 0 && h("p.hint", `These lists leave out ${counted(view.left_out, "node")}.`),
      h("p.hint", h("code", node.id)),
    ),
  ];
}

function powersOf({ active, capabilities, prohibitions, guardrails }) {
  const rules = (title, all) => all.length > 0 && section(title, someOf(".powers", all, ruleLine));
  return [
    !active && h("p", badge("bad", "Out of date"), " Every call is denied."),
    section(
      "What it may do",
      capabilities.length
        ? someOf(".powers", capabilities, holdingLine)
        : h("p.muted", "Nothing: it holds no capability."),
    ),
    rules("Never", prohibitions),
    rules("Only with approval", guardrails),
  ];
}

function holdingLine(holding) {
  const { capability, names, roles } = holding;
  return [
    h("div.title", h("strong", names.join(", ")), badge(...STATUSES[holding.status])),
    terms([
      `${names.includes(capability) ? "held" : `as ${capability}, held`} ${roles.length ? `through ${roles.join(", ")}` : "directly"}`,
      ...holding.needs.map((need) => `lacks ${need}`),
      ...holding.terms,
      ...holding.restricted_by.map((rule) => `subject to ${rule}`),
      ...holding.delegation,
    ]),
  ];
}

function ruleLine({ name, names, when, message }) {
  return [h("strong", names.join(", ")), terms([`by ${name}`, when, message].filter(Boolean))];
}
