// What one node may do, or whom it bears on, and why.

import { h, link } from "./dom.js";
import { capital, counted, prose } from "./format.js";
import { badge, button, field, section, someOf } from "./parts.js";

const STATUSES = {
  allowed: ["good", "Allowed"],
  conditional: ["calm", "Conditional"],
  escalates: ["wait", "Escalates"],
  denied: ["bad", "Denied"],
};
const STANCES = {
  allowed: "Allowed",
  conditional: "Depends on the call",
  escalates: "Must ask a person",
  denied: "Denied, for a call with no arguments",
  has: "Held by",
  lacks: "Needed but lacked by",
  bound: "Binds",
  exempt: "Exempt",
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
    lines.map((line) => h("li", prose(line))),
  );

/** `view` has its focus on `id`. `follow` takes the id, and maybe the tool, that the reader picks. */
export async function describe(api, view, id, follow) {
  const byId = new Map(view.nodes.map((each) => [each.id, each]));
  const [node, { tool, tools, principals, lit }] = [byId.get(id), view.bearing];
  const [powers, stopped] = isPrincipal(node)
    ? await Promise.all([api.get("/v1/what-can", { agent: node.name }), api.get("/v1/suspensions")])
    : [];
  const isSuspended = stopped?.suspensions.some(({ name }) => name === node.name);
  const pick = (each) => button(each.name, () => follow(each.id), `.pick.${each.kind}`);
  const listed = (title, nodes) =>
    title && nodes.length > 0 && section(title, someOf(".picks", nodes, pick));
  const neighbours = (kind, near, far) =>
    view.edges
      .filter((edge) => edge.kind === kind && edge[near] === id)
      .map((edge) => byId.get(edge[far]))
      .filter((each) => isPrincipal(node) || !isPrincipal(each));
  const stance = ([status, title]) => {
    const all = principals.filter((each) => each.status === status);
    const heading = `${title}${/(by|Binds)$/.test(title) ? "" : ":"} ${counted(all.length, "principal")}`;
    if (!all.some((each) => each.reasons.length)) return listed(heading, all);
    return section(
      heading,
      someOf(".powers", all, (each) => [pick(each), terms(each.reasons)]),
    );
  };
  const granted =
    node.kind === "role"
      ? view.nodes.filter((it) => it.kind === "capability" && lit.includes(it.id))
      : [];
  const option = (name) => h("option", { value: name, selected: name === tool }, name);
  const onchange = (event) => follow(id, event.target.value);

  return [
    h(
      "header",
      h(`p.sort.${node.kind}`, capital(node.kind)),
      h("h2", { title: id }, node.name),
      terms(node.details),
      h(
        "div.buttons",
        h("a.button", { href: link("graph", { focus: id, tool }) }, "Focus"),
        powers && h("a.button", { href: link("try", { agent: node.name }) }, "Try a request"),
      ),
    ),
    h(
      "div.body",
      isSuspended && h("p", badge("bad", "Suspended"), " Every call is denied."),
      powers && powersOf(powers),
      tool &&
        field(
          "Who can call",
          h("select", { onchange }, [...new Set([...tools, tool])].map(option)),
        ),
      tool && !principals.length && h("p.muted", "Nobody holds a capability for it."),
      Object.entries(STANCES).map(stance),
      granted.length > 0 &&
        section(
          "Gives the capabilities",
          someOf(".powers", granted, (each) => [pick(each), terms(each.details)]),
        ),
      Object.entries(RELATIONS).map(([kind, [outward, inward]]) => [
        listed(outward, neighbours(kind, "source", "target")),
        listed(inward, neighbours(kind, "target", "source")),
      ]),
      view.left_out > 0 && h("p.hint", `These lists leave out ${counted(view.left_out, "node")}.`),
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
